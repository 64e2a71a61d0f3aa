"""`run` and `check`."""

import json
import signal
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from edgeopt.cli.common import ConfigOption, JsonOption, print_json, start_device_early, units_in
from edgeopt.errors import about
from edgeopt.resources import DEFAULT_CONFIG

if TYPE_CHECKING:
    from edgeopt.cutting.tools import Tool
    from edgeopt.models.runtime import Model
    from edgeopt.service.preflight import Cleared
    from edgeopt.service.service import Service
    from edgeopt.web.views.units import Units

_PAGE_APART_FROM = 30  # machines. With fewer, the loop has the time, and a small box saves memory


def run(context: typer.Context, config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Run the service: telemetry in, recommendations out."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # by default it would end a slow start
    start_device_early(context)

    from edgeopt.service.service import Service
    from edgeopt.service.systemd import log_for_service
    from edgeopt.service.tuning import tune_process

    log_for_service()
    cleared = _load_for_service(config)
    cleared.log_cautions()
    service = Service(cleared.config)
    signal.signal(signal.SIGHUP, lambda *_: service.reload())
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: service.stop())
    with _web(service):
        tune_process()
        service.run()


def _web(service: "Service") -> AbstractContextManager[object]:
    if not (listen := service.config.file.web.listen):
        return nullcontext()
    if len(service.config.machines) >= _PAGE_APART_FROM:
        from edgeopt.web.apart import serving_apart

        return serving_apart(listen, service.vitals, service)
    from edgeopt.web.server import serving
    from edgeopt.web.site import shop_units

    store, vitals = service.config.store, service.vitals
    return serving(listen, store, vitals, lambda: shop_units(service), service)


def check(
    context: typer.Context, config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False
) -> None:
    """Check the configuration, models and device, without connecting."""
    start_device_early(context)

    from edgeopt.search.planner import Planner

    loaded, cautions = _load_for_service(config)
    used = {r.name: r for machine in loaded.machines.values() for r in machine.tools.values()}
    with Planner(loaded.machines.values(), loaded.models, loaded.device_choice) as planner:
        device = planner.pool.label
        recipes = {
            name: {
                "engine": planner.loaded(recipe).engine,
                "why": planner.loaded(recipe).why,
                "model": recipe.model.digest,
                "needs": [value for value in recipe.required if value not in recipe.given],
                **_wiring(loaded.models[recipe.model]),
                **({"assumed": _assumed(recipe.cutter.tool)} if recipe.cutter else {}),
            }
            for name, recipe in used.items()
        }
    if as_json:
        summary = {"ok": True, "device": device, "machines": list(loaded.machines)}
        print_json(summary | {"recipes": recipes, "cautions": cautions})
        return
    verdict = "can run, but read the cautions below" if cautions else "is good"
    print(f"{config} {verdict}. Machines: {', '.join(loaded.machines)}.\nDevice: {device}")
    units = units_in(config)
    for name, report in recipes.items():
        kind = "Tool" if used[name].is_tool else "Recipe"
        print(f"{kind} {name}: engine {report['engine']}, because {report['why']}.")
        if assumed := report.get("assumed"):
            print(f"  Assumed: {', '.join(_as_toml(k, v, units) for k, v in assumed.items())}.")
        if report["needs"]:
            print(f"  Telemetry or context must give {', '.join(report['needs'])}.")
        for side in ("inputs", "outputs"):
            if side in report:
                pairs = (f'"{tensor}" is {", ".join(c)}' for tensor, c in report[side].items())
                print(f"  The model's {side}: {'; '.join(pairs)}.")
    for name, machine in loaded.machines.items():
        tools = [recipe for recipe in machine.tools.values() if recipe.is_tool]
        if not machine.spindle_curve and any("power_kw" not in tool.limits for tool in tools):
            print(f"Machine {name} has no spindle_curve, so its spindle is taken as strong enough.")
    for caution in cautions:
        print(f"Caution: {caution}")


def _as_toml(key: str, value: object, units: "Units") -> str:
    shown = float(f"{units.value(key, value):.4g}") if isinstance(value, float) else value
    return f"{units.name(key)} = {json.dumps(shown)}"


def _assumed(tool: "Tool") -> dict[str, Any]:
    return {key: getattr(tool, key) for key in tool.assumed}


def _wiring(model: "Model") -> dict[str, Any]:
    """Which tensor carries which columns, where a model has several and they could be mixed up."""
    wiring, facts = {}, model.facts
    if len(model.feeds) > 1:
        wiring["inputs"] = {f.name: [facts.inputs[i] for i in f.columns] for f in model.feeds}
    if len(model.heads) > 1 and not facts.has_bounds:
        names = iter(facts.outputs)
        wiring["outputs"] = {head: list(islice(names, n)) for head, n in model.heads.items()}
    return wiring


def _load_for_service(path: Path) -> "Cleared":
    from edgeopt.connect.login import LoginKeys
    from edgeopt.connect.mqtt.broker import broker_of
    from edgeopt.service.config.reading import read_config_file
    from edgeopt.service.preflight import preflight

    cleared = preflight(path, read_config_file(path))
    broker_of(cleared.config.file.mqtt, path)  # a reload leaves [mqtt] as it is
    for name, machine in cleared.config.file.machines.items():
        if isinstance(machine.connect, LoginKeys):
            with about(f"{path}: [machines.{name}] connect"):
                machine.connect.password(path.parent)
    return cleared
