"""`optimize`: one recommendation, with no broker."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeopt.cli.common import (
    ConfigOption,
    JsonOption,
    SetOption,
    parse_pairs,
    parse_values,
    print_json,
    print_table,
    require_machine,
    say,
    start_device_early,
)
from edgeopt.errors import DeviceError, InputError, NoSuchDevice, suggest
from edgeopt.files import write_whole
from edgeopt.inches import as_written
from edgeopt.resources import DEFAULT_CONFIG
from edgeopt.service.config.outputs import check_plot
from edgeopt.web.views.units import Units, units_named

if TYPE_CHECKING:
    from edgeopt.control.machine_state import MachineState
    from edgeopt.cutting.hold import Hold
    from edgeopt.cutting.problem import Problem, ProtectiveOverride
    from edgeopt.cutting.shop import Machine
    from edgeopt.service.config.loader import Config


def optimize(
    context: typer.Context,
    machine: Annotated[str, typer.Option(help="A name under [machines].")],
    tool: Annotated[str, typer.Option(help="One of its tools.")],
    config: ConfigOption = DEFAULT_CONFIG,
    values: SetOption = None,
    with_sweep: Annotated[bool, typer.Option("--sweep", help="Also move each limit.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the process window: PNG, SVG or PDF.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Give one recommendation, with no broker. --set takes any telemetry field."""
    start_device_early(context)

    from edgeopt.control.loads import correct_by_loads
    from edgeopt.cutting.hold import Hold
    from edgeopt.cutting.problem import Problem, ProtectiveOverride
    from edgeopt.cutting.recommendation import Answer, recommendation, timestamp
    from edgeopt.search.planner import Planner
    from edgeopt.search.sweep import sweep
    from edgeopt.service.config.loader import load_config
    from edgeopt.web.views.reasons import why

    check_plot(plot, config)
    loaded = load_config(config)
    require_machine(config, machine, loaded.machines)
    chosen, units = loaded.machines[machine], units_named(loaded.file.units)
    state = _state_of(chosen, tool, values)
    problem = state.problem(0)
    if isinstance(problem, Problem):
        [problem] = correct_by_loads([problem], loaded.models)
    answer: Answer | ProtectiveOverride
    swept = []
    if not isinstance(problem, Problem):
        answer = problem
    else:
        try:
            with Planner([chosen], loaded.models, loaded.device_choice) as planner:
                [answer] = planner.answer([problem])
                swept = sweep(planner, problem, answer) if with_sweep else []
        except NoSuchDevice:
            raise
        except DeviceError as error:
            answer = Hold("device_error", str(error))
    now = time.time()
    cut = problem.given if isinstance(problem, Problem) else None
    message = recommendation(
        chosen, tool, answer, timestamp(now), timestamp(now + chosen.stale_after_s), cut
    )
    if recipe := chosen.tools.get(state.tool or ""):
        message["given"] = state.given.report(state.tool or "", recipe, 0)
        for given in message["given"].values():
            given["age_s"] = None  # --set has no age
        _compare_with_service(loaded, state, message["given"])
    if plot:
        _draw(plot, loaded, problem, message)
    if as_json:
        print_json(message | {"sweep": swept} if with_sweep else message)
        return
    describe(message, units, why(message, problem if isinstance(problem, Problem) else None, units))
    if swept:
        print()
        _print_sweep(swept, units)


def _print_sweep(rows: list[dict[str, Any]], units: Units) -> None:
    def cells(row: dict[str, Any]) -> list[object]:
        value = units.value(row["limit"].split(".")[1], row["value"])
        shown = row | {"limit": units.name(row["limit"]), "value": value}
        return [units.value(name, each) for name, each in shown.items()]

    print_table(list(map(units.name, rows[0])), map(cells, rows))


def _state_of(machine: "Machine", tool: str, pairs: list[str] | None) -> "MachineState":
    from edgeopt.connect.messages import Telemetry, signals_of, validate
    from edgeopt.control.machine_state import MachineState
    from edgeopt.cutting.measured import LOADS

    known = [*Telemetry.model_fields]
    if recipe := machine.tools.get(machine.tool_key(tool)):
        signals = {*(LOADS.keys() & recipe.model.columns), *(t[0] for t in recipe.thresholds)}
        known += [*recipe.accepted, *signals]
    fields = parse_values(pairs, known)
    for name in fields.keys() - known if recipe else ():
        say(f"--set {name} has no effect on this recipe. {suggest(name, known)}")
    state = MachineState(machine)
    try:
        message = validate(Telemetry, {**fields, "tool": tool}, signals_of(machine))
        reading = message.reading()
        if not fields.keys() & {"n_rpm", "f_mm_min", "f_mm_rev"}:
            reading = reading._replace(state=message.state or "cutting", motion=None)
        elif message.n_rpm is None or message.feed_mm_min is None:
            raise InputError("a current point needs n_rpm, and f_mm_min or f_mm_rev")
        state.on_telemetry(reading, 0, time.time() - message.ts.timestamp() if message.ts else 0)
    except InputError as error:
        written = dict.fromkeys(parse_pairs(pairs))
        raise InputError(f"--set: {as_written(f'{error}.', written)}") from error
    return state


def _compare_with_service(config: "Config", state: "MachineState", ours: dict[str, Any]) -> None:
    """Values from earlier messages stand in the history, and only the service uses them."""
    if isinstance(config.store, Path) and not config.store.exists():
        return
    from edgeopt.history.store.database import reading
    from edgeopt.service.fleet import STORED_TABLES, Fleet, read_stored
    from edgeopt.web.views.wording import given_sentence

    machine, tool = state.machine, state.tool or ""
    fleet = Fleet([machine], config.models)
    try:
        with reading(config.store, STORED_TABLES) as connection:
            fleet.restore(read_stored(connection))
    except InputError as error:
        say(f"The service may use other given values, but the history does not tell. {error}")
        return
    theirs = fleet.states[machine.name].given.report(tool, machine.tools[tool], time.time())
    for name, given in theirs.items():
        if given["source"] != "recipe" and given["value"] != ours.get(name, {}).get("value"):
            sentence = given_sentence(name, given, units_named(config.file.units))
            say(f"The service would use {sentence}. This answer does not.")


def _draw(
    path: Path,
    config: "Config",
    problem: "Problem | ProtectiveOverride | Hold",
    message: dict[str, Any],
) -> None:
    from edgeopt.cutting.problem import Problem
    from edgeopt.web.drawing.render import render
    from edgeopt.web.views.reasons import why
    from edgeopt.web.views.window import map_window

    if not isinstance(problem, Problem) or message["reason"] == "model_error":
        kind = f"{message['reason']} hold" if message["reason"] else "protective override"
        say(f"{path} is not written: a {kind} has no process window.")
        return
    model, units = config.models[problem.recipe.model], units_named(config.file.units)
    write_whole(path, render(map_window(problem, model, message, units), path.suffix.lower()[1:]))
    reason = why(message, problem, units) if message["target"] else ""
    say(f"Wrote {path}. {reason}".strip())


def describe(message: dict[str, Any], units: Units, reason: str | None) -> None:
    """With no `reason`, what binds the answer is left out too."""
    from edgeopt.web.views.wording import given_sentence, speeds_and_feeds, with_unit

    def setting(values: dict[str, Any], joint: str) -> str:
        feed = with_unit("f_mm_min", values["f_mm_min"], units)
        return f"n = {values['n_rpm']:g} rpm{joint} f = {feed}"

    for name, given in message.get("given", {}).items():
        if given["source"] != "recipe" and given["age_s"] is not None:
            print(f"Given: {given_sentence(name, given, units)}")
    if message["status"] == "hold":
        print(f"Hold ({message['reason']}): {reason or units.detail(message['detail'])}")
        return
    print(f"Set {setting(message, ' and')}")
    if shown := speeds_and_feeds(message):
        words = " and ".join(units.text(name, value, 3) for name, value in shown.items())
        material = f", in {message['material']}" if message.get("material") else ""
        print(f"That is {words}{material}")
    if message["spindle_override_percent"] is not None:
        print(
            "Overrides: spindle {spindle_override_percent:g} %, "
            "feed {feed_override_percent:g} %".format(**message)
        )
        print(f"Target: {setting(message['target'], ',')}")
    if message["detail"] and (detail := units.detail(message["detail"])) != reason:
        print(detail)
    if reason:
        print(reason)
    if message["engine"] is None:  # a protective override
        return
    if message["gain_percent"] is not None:
        print(f"Gain over the programmed values: {message['gain_percent']:g} %")
    if reason:
        print(f"Held back by: {units.names(message['binding']) or 'nothing: this is the optimum'}")
    print(f"Engine: {message['engine']}, on {message['device']}\n")
    predicted = message["predicted"]
    rows = [[units.name(k), *units.value(k, tuple(v.values()))] for k, v in predicted.items()]
    print_table(["predicted", "mean", "lower", "upper"], rows)
    if "force_n" in predicted and message.get("material"):  # a shop's own may be anything
        print(f"{units.name('force_n')} is a mean over a revolution, not the peak.")
