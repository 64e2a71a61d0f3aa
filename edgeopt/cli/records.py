"""`explain`, `backup` and `schema`."""

from pathlib import Path
from typing import Annotated

import typer

from edgeopt.cli.common import ConfigOption, JsonOption, print_json, store_in, units_in
from edgeopt.errors import InputError, suggest
from edgeopt.resources import DEFAULT_CONFIG
from edgeopt.service.config.outputs import check_output


def explain(
    id_: Annotated[str, typer.Argument(metavar="ID", help="A recommendation's id.")],
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Show a stored recommendation's inputs, and rerun it with the model that it had."""
    from edgeopt.cli.optimize import describe
    from edgeopt.history.store.database import reading
    from edgeopt.service.cases import load_case
    from edgeopt.service.rerun import differences, rerun
    from edgeopt.web.views.reasons import why

    with reading(store_in(config)) as connection:
        case = load_case(connection, id_)
    stored, again = case.message, rerun(case)
    differing = differences(stored, again) if again else []
    units = units_in(config)
    reason = why(stored, case.problem, units)
    if as_json:
        found = {"stored": stored, "why": reason, "rerun": again, "inputs": case.inputs}
        print_json({"same": again and not differing} | found)
        return
    print("{machine}, tool {tool}, at {ts}. Model: {model}".format(**stored))
    if units.is_inch and any(case.inputs.values()):
        print("Its inputs, in metric units as they are stored:")
    for name, value in case.inputs.items():
        if value:
            print(f"  {name}: {value}")
    describe(stored, units, reason)
    if not case.inputs:
        print("\nIt cannot be rerun: the release that gave it stored no inputs.")
    elif again is None:
        print("\nNo search was run for this answer, so there is none to repeat.")
    elif differing:
        print(f"\nThe rerun differs in {', '.join(differing)}:")
        describe(again, units, None)  # a search does not know what the plan knew
    else:
        print("\nThe rerun gives the same answer.")


def backup(
    target: Annotated[Path | None, typer.Argument(metavar="[FILE]", show_default=False)] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The same as FILE.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Copy the history to a new file, while the service runs."""
    from edgeopt.history.store.backup import back_up
    from edgeopt.history.store.database import reading_as_stored

    store = store_in(config)
    if (target := target or output) is None:
        raise InputError("Name the file to write: edgeopt backup FILE.")
    if target.exists():
        raise InputError(f"{target} exists, and a backup never replaces a file.")
    check_output(target, config)
    check_output(Path(f"{target}.partial"), config)
    with reading_as_stored(store):
        back_up(store, target)
    if as_json:
        print_json({"path": str(target), "bytes": target.stat().st_size})
    else:
        print(f"Wrote {target}: {target.stat().st_size / 1e6:.1f} MB.")


def schema(
    name: Annotated[str, typer.Argument(help="config, or a message such as telemetry.")],
) -> None:
    """Print a JSON Schema."""
    from edgeopt.service.schemas import SCHEMAS, json_schema

    if name not in SCHEMAS:
        raise InputError(f'There is no schema "{name}". {suggest(name, SCHEMAS)}')
    print_json(json_schema(name))
