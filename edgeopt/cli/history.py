"""`sql` and `report`. Neither loads a model, or writes to the history."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from edgeopt.cli.common import ConfigOption, JsonOption, print_json, shop_time_in, store_in
from edgeopt.errors import InputError
from edgeopt.files import write_whole
from edgeopt.resources import DEFAULT_CONFIG
from edgeopt.service.config.outputs import check_output


def sql(
    query: Annotated[str, typer.Argument(help='One SELECT, or "-" to read standard input.')],
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Ask the history a question in SQL. Read-only."""
    from edgeopt.history.formats import write_csv, write_json, write_table
    from edgeopt.history.query import querying

    if as_json and as_csv:
        raise InputError("Choose --json or --csv, not both.")
    write = write_json if as_json else write_csv if as_csv else write_table
    with querying(store_in(config), sys.stdin.read() if query == "-" else query) as result:
        write(result, sys.stdout)


def report(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html")],
    config: ConfigOption = DEFAULT_CONFIG,
    since: Annotated[
        str | None,
        typer.Option(help="A day, a time, today, yesterday or a shift. Default: the start."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(help="The last day or shift, or the time to stop at.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write the time, cost and energy saved in a period as one HTML file."""
    from edgeopt.history.periods import is_date, period_of
    from edgeopt.history.savings import SAVINGS_TABLES, read_savings
    from edgeopt.history.store.database import reading
    from edgeopt.web.figures import duration
    from edgeopt.web.report import render_report

    shop = shop_time_in(config)
    period, store = period_of(since, until, shop), store_in(config)
    if all(is_date(text) for text in (since, until) if text):
        shop = shop.for_dates
    check_output(output, config)
    with reading(store, SAVINGS_TABLES) as connection:
        savings = read_savings(connection, period, shop)
    write_whole(output, render_report(savings))
    if as_json:
        print_json({"file": str(output)} | savings.as_json())
        return
    spent, saved, could_save = (duration(each.cutting_s) for each in savings.total)
    summary = f"{spent} of cutting, {saved} saved, and advice not taken was worth {could_save}."
    summary = summary.replace("\N{NO-BREAK SPACE}", " ")
    print(f"Wrote {output}: {summary if savings.days else 'no cutting in this period.'}")
