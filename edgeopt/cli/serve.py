"""`run` and `check`."""

import gc
import signal
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from edgeopt.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, print_json

if TYPE_CHECKING:
    from edgeopt.config.loader import Config
    from edgeopt.service.service import Service


def run(config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Run the service: telemetry in, recommendations out."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # by default it would end a slow start

    from edgeopt.service.service import Service
    from edgeopt.service.systemd import log_for_service

    log_for_service()
    sys.setswitchinterval(0.001)  # our threads hand work to each other many times an answer
    service = Service(_load_for_service(config))
    signal.signal(signal.SIGHUP, lambda *_: service.reload())
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: service.stop())
    with _web(service):
        # Else each burst of messages sets off collections that walk the whole fleet.
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        service.run()


def _web(service: "Service") -> AbstractContextManager[object]:
    if not (listen := service.config.file.web.listen):
        return nullcontext()
    from edgeopt.web.server import serving

    return serving(listen, service.config.store, service.vitals)


def check(config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False) -> None:
    """Check the configuration, models and device, without connecting."""
    from edgeopt.decision.planner import Planner

    loaded = _load_for_service(config)
    used = {r.name: r for machine in loaded.machines.values() for r in machine.tools.values()}
    with Planner(loaded.machines.values(), loaded.models, loaded.device_choice) as planner:
        device = planner.pool.label
        recipes = {
            name: {
                "engine": planner.loaded(recipe).engine,
                "why": planner.loaded(recipe).why,
                "model": recipe.model.digest,
                "needs": [value for value in recipe.required if value not in recipe.given],
            }
            for name, recipe in used.items()
        }
    if as_json:
        print_json(
            {"ok": True, "device": device, "machines": list(loaded.machines), "recipes": recipes}
        )
        return
    print(f"{config} is good. Machines: {', '.join(loaded.machines)}.\nDevice: {device}")
    for name, report in recipes.items():
        print(f"Recipe {name}: engine {report['engine']}, because {report['why']}.")
        if report["needs"]:
            print(f"  Telemetry or context must give {', '.join(report['needs'])}.")


def _load_for_service(path: Path) -> "Config":
    from edgeopt.config.loader import load_config, require_coverage
    from edgeopt.mqtt.broker import broker_of

    config = load_config(path)
    require_coverage(config)
    broker_of(config.file.mqtt, path)
    return config
