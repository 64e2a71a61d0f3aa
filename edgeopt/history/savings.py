"""Adds up what cutting took over a period, by machine, tool, day, shift, program and part."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.accounts import Account, in_number_order, listed, total_of
from edgeopt.history.answers import epoch_s
from edgeopt.history.parts import Part, Program, read_parts, read_programs
from edgeopt.history.periods import END_OF_TIME, Period
from edgeopt.history.shop_time import Shift, ShopTime
from edgeopt.history.store import tables
from edgeopt.history.store.rows import minute_at

MOST_PARTS = 1000
SAVINGS_TABLES = tables.cut_minutes, tables.program_runs, tables.run_tools

_CUTS = tables.cut_minutes.c
_IS_WITHIN = _CUTS.minute >= bindparam("start"), _CUTS.minute < bindparam("end")


class Savings(NamedTuple):
    """`shifts` has None for the time between them. `parts` are the newest, up to `MOST_PARTS`."""

    period: Period
    shop: ShopTime
    total: Account
    machines: dict[str, Account]
    tools: dict[str, dict[str, Account]]  # by machine
    days: dict[str, Account]
    shifts: dict[str | None, Account]
    worked: dict[Shift, Account]  # each shift on each day
    programs: list[Program]
    parts: list[Part]

    def as_json(self) -> dict[str, Any]:
        worked = defaultdict(list)
        for (name, day, start_s, end_s), account in self.worked.items():
            when = {"day": str(day), "since": timestamp(start_s), "until": timestamp(end_s)}
            worked[name].append(when | account.as_json())
        return self.period._asdict() | {
            "time_zone": self.shop.zone_name,
            "total": self.total.as_json(),
            "machines": [
                machine | {"tools": listed("tool", self.tools[machine["machine"]])}
                for machine in listed("machine", self.machines)
            ],
            "days": listed("day", self.days),
            "shifts": [s | {"days": worked[s["shift"]]} for s in listed("shift", self.shifts)],
            "programs": [program.as_json() for program in self.programs],
            "parts": [part.as_json() for part in self.parts],
        }


def read_savings(connection: Connection, period: Period, shop: ShopTime | None = None) -> Savings:
    """Days are those of `shop`, by default UTC's."""
    shop = shop or ShopTime()
    keys = _CUTS.machine, _CUTS.tool
    query = select(*keys, *(func.sum(_CUTS[n]) for n in tables.SAVINGS)).group_by(*keys)
    query = query.where(*_IS_WITHIN)
    by_tool: dict[str, dict[str, list[Account]]] = defaultdict(lambda: defaultdict(list))
    by_day, by_shift = defaultdict(list), defaultdict(list)
    for day, shift, minutes in _pieces(connection, period, shop):
        for name, tool, *sums in connection.execute(query, minutes):
            by_tool[name][tool].append(account := Account.of(sums))
            by_day[day].append(account)
            by_shift[shift].append(account)
    tools = {
        name: {tool: total_of(each[tool]) for tool in sorted(each, key=in_number_order)}
        for name, each in sorted(by_tool.items())
    }
    machines = {name: total_of(each.values()) for name, each in tools.items()}
    worked = {shift: total_of(each) for shift, each in by_shift.items() if shift}
    shifts: dict[str | None, Account] = {
        name: total_of(each for shift, each in worked.items() if shift.name == name)
        for name in shop.shifts
    }
    if shop.shifts and None in by_shift:
        shifts[None] = total_of(by_shift[None])
    return Savings(
        period,
        shop,
        total_of(machines.values()),
        machines,
        tools,
        {day: total_of(each) for day, each in by_day.items()},
        shifts,
        worked,
        read_programs(connection, period),
        read_parts(connection, period, MOST_PARTS),
    )


def _pieces(
    connection: Connection, period: Period, shop: ShopTime
) -> Iterator[tuple[str, Shift | None, dict[str, str]]]:
    """Spans of minutes that lie in one day and one shift. Time with no cutting is leapt over."""
    first = select(func.min(_CUTS.minute)).where(*_IS_WITHIN)
    end, until = max(period.since or "", "0002"), min(period.until or END_OF_TIME, END_OF_TIME)
    while start := connection.scalar(first, {"start": end, "end": until}):
        shift, end_s = shop.stretch_from(start_s := epoch_s(f"{start}Z"))
        end = min(minute_at(end_s), until)
        yield str(shop.local(start_s).date()), shift, {"start": start, "end": end}
