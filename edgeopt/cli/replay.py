"""`replay`: what would have been advised for a recorded log."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from edgeopt.cli.common import (
    ConfigOption,
    DecimalOption,
    EncodingOption,
    JsonOption,
    SetOption,
    parse_pairs,
    parse_values,
    print_json,
    say,
    shop_time_in,
)
from edgeopt.errors import InputError, suggest
from edgeopt.files import replacing
from edgeopt.resources import DEFAULT_CONFIG
from edgeopt.service.config.outputs import check_output

if TYPE_CHECKING:
    from edgeopt.service.config.loader import Config
    from edgeopt.service.replay.events import Event

Logs = Iterable[Iterable["Event"]]


def replay(
    logs: Annotated[
        list[Path] | None,
        typer.Argument(help="CSV logs, workbooks or archived files. With none, our own history."),
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    machine: Annotated[str | None, typer.Option(help="Needed if there are several.")] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option("--column", metavar="NAME=COLUMN[:UNIT]", help="Repeat a name for axes."),
    ] = None,
    states: Annotated[
        list[str] | None, typer.Option("--state", metavar="TEXT=STATE", help="* is a wildcard.")
    ] = None,
    values: SetOption = None,
    period: Annotated[
        float | None, typer.Option(min=1e-6, max=3600, help="Seconds a row, if there is no time.")
    ] = None,
    changes_only: Annotated[
        bool, typer.Option("--changes-only", help="Each row holds until the next.")
    ] = False,
    decimal: DecimalOption = None,
    encoding: EncodingOption = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 04.03.2026.")
    ] = None,
    since: Annotated[str | None, typer.Option(help="Start of the history's period.")] = None,
    until: Annotated[str | None, typer.Option(help="Its end.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write each answer, as JSON lines.")
    ] = None,
    publish: Annotated[
        bool, typer.Option("--publish", help="Send the log to the broker instead.")
    ] = False,
    speed: Annotated[float, typer.Option(min=0.01, help="For --publish: times real time.")] = 1,
    as_json: JsonOption = False,
) -> None:
    """Run a recorded log through the decision code, and say what it would have saved."""
    from edgeopt.connect.sources.router import field_names
    from edgeopt.history.periods import period_of
    from edgeopt.history.store import archive
    from edgeopt.history.store.database import reading
    from edgeopt.importers.tables.columns import Column
    from edgeopt.service.config.loader import load_config
    from edgeopt.service.replay.events import with_echoes
    from edgeopt.service.replay.from_history import read_files, read_history
    from edgeopt.service.replay.from_table import ColumnMap, read_log

    check_output(output, config, logs or ())
    loaded = load_config(config)
    name = _machine_name(loaded, machine)
    files = [archive.file_at(path) for path in logs or () if path.name.endswith(archive.ENDING)]
    if files and len(files) < len(logs or ()):
        raise InputError("Give either logs or files of the archive, not both.")
    if logs and not files and (since or until):
        raise InputError("--since and --until choose from our own history. Give no log with them.")
    with ExitStack() as stack:
        runs: Logs
        if logs and not files:
            mapped = [Column.parse(column) for column in columns or ()]
            fixed = parse_values(values, field_names(loaded.machines[name]))
            how = ColumnMap(mapped, _states(states), fixed, period, decimal, encoding, day_first)
            runs = [read_log(path, loaded.machines[name], how, say) for path in logs]
        else:
            source = loaded.file.machines[name].source
            changes_only |= bool(source and source.format != "json")
            span = period_of(since, until, shop_time_in(config))
            if files:
                runs = [read_files(files, name, span)]
            else:
                runs = [read_history(stack.enter_context(reading(loaded.store)), name, span)]
        if changes_only:
            runs = map(with_echoes, runs)
        summary = (
            _publish(loaded, name, runs, speed) if publish else _run(loaded, name, runs, output)
        )
    if as_json:
        print_json(summary)
    else:
        print(*_describe(summary), sep="\n")


def _machine_name(config: "Config", name: str | None) -> str:
    if name is None and len(config.machines) == 1:
        [name] = config.machines
    if name is None or name not in config.machines:
        hint = suggest(name or "", config.machines)
        raise InputError(f"--machine must name a machine of {config.path}. {hint}")
    return name


def _states(pairs: list[str] | None) -> dict[str, str]:
    from edgeopt.cutting.problem import State

    states = {text: state.lower() for text, state in parse_pairs(pairs, "--state").items()}
    for state in set(states.values()) - set(get_args(State)):
        raise InputError(f'--state: "{state}" is no state. {suggest(state, get_args(State))}')
    return states


def _run(config: "Config", machine: str, runs: Logs, output: Path | None) -> dict[str, Any]:
    from edgeopt.connect.messages import to_text
    from edgeopt.search.planner import Planner
    from edgeopt.service.replay.run import Replay
    from edgeopt.service.tuning import tune_process

    with ExitStack() as stack:
        planner = Planner([config.machines[machine]], config.models, config.device_choice)
        run, started_s = Replay(config, stack.enter_context(planner).answer), time.monotonic()
        draft = stack.enter_context(replacing(output)) if output else None
        file = stack.enter_context(draft.open("w", encoding="utf-8")) if draft else None
        tune_process()
        for number, events in enumerate(runs, 1):
            for answer in run.run(machine, events):
                if file:
                    print(to_text(answer | {"log": number}), file=file)
        summary = run.summary() | {"took_s": round(time.monotonic() - started_s, 1)}
        if not summary["rows"]:
            raise InputError(f"The history has no telemetry of {machine} in that period.")
    return summary


def _publish(config: "Config", machine: str, runs: Logs, speed: float) -> dict[str, Any]:
    from edgeopt.connect.mqtt.broker import broker_of
    from edgeopt.connect.mqtt.topics import Topics
    from edgeopt.service.replay.publish import publish

    if config.machines[machine].applies:
        raise InputError(
            f'[machines.{machine}] has mode = "auto": a real machine would apply advice that was '
            'meant for the log. Publish to a machine with mode = "advise".'
        )
    broker, topics = broker_of(config.file.mqtt, config.path), Topics(config.file.mqtt.prefix)
    return {"published": sum(publish(broker, topics, machine, events, speed) for events in runs)}


def _describe(summary: dict[str, Any]) -> Iterator[str]:
    if "published" in summary:
        yield f"Published {summary['published']} messages."
        return
    yield "Replayed {rows} rows, {log_s:g} s of log, in {took_s:g} s.".format(**summary)
    yield from (f"Refused {count} rows: {why}" for why, count in summary["refused"].items())
    yield from (f"No advice for {n} rows. {why}" for why, n in summary["incomplete"].items())
    holds = ", ".join(f"{count} {reason}" for reason, count in summary["holds"].items())
    yield f"Recommendations: {summary['recommendations']}. Holds: {holds or 'none'}."
    if summary["sources"].keys() - {"given"}:
        sources = ", ".join(f"{count} {source}" for source, count in summary["sources"].items())
        yield f"The sources of their cuts: {sources}."
    yield from summary["not_followed"]
    saved = summary["saved"]
    yield (
        f"Of {summary['cutting_s']:g} s of cutting, the advice would save {saved['total_s']:.1f} s "
        f"({summary['time_saved_percent']:g} %), tool changes included."
    )
    if saved["cost"] or saved["energy_kwh"]:
        yield f"That is {saved['cost']:.2f} in cost, and {saved['energy_kwh']:.3f} kWh."
