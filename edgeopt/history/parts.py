"""Cycle time and savings of each part and each program. A part counts where it was started."""

from collections import defaultdict
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, case, func, select

from edgeopt.history.accounts import Account, in_number_order, listed
from edgeopt.history.periods import END_OF_TIME, Period
from edgeopt.history.store import tables

_RUNS, _TOOLS = tables.program_runs, tables.run_tools


class Part(NamedTuple):
    """One run of a program."""

    machine: str
    program: str
    started: str
    ended: str
    cycle_s: float
    whole: bool
    account: Account

    @property
    def programmed_cycle_s(self) -> float:
        return self.cycle_s + self.account.saved.cutting_s

    def as_json(self) -> dict[str, Any]:
        facts = {name: value for name, value in self._asdict().items() if name != "account"}
        return facts | {"programmed_cycle_s": self.programmed_cycle_s} | self.account.as_json()


class Program(NamedTuple):
    """The times are those of its whole runs, or None. The accounts cover all of its runs."""

    machine: str
    program: str
    runs: int
    parts: int
    mean_cycle_s: float | None
    shortest_cycle_s: float | None
    longest_cycle_s: float | None
    saved_per_part_s: float | None
    account: Account
    tools: dict[str, Account]

    def as_json(self) -> dict[str, Any]:
        facts = dict(zip(self._fields[:-2], self, strict=False))
        return facts | self.account.as_json() | {"tools": listed("tool", self.tools)}


def read_parts(connection: Connection, period: Period, most: int) -> list[Part]:
    """The newest first."""
    columns = (_RUNS.c[name] for name in (*Part._fields[:-1], *tables.SAVINGS))
    query = select(*columns).where(*started_in(period))
    rows = connection.execute(query.order_by(_RUNS.c.started.desc(), _RUNS.c.machine).limit(most))
    return [Part._make((*row[:6], Account.of(row[6:]))) for row in rows]


def read_programs(connection: Connection, period: Period) -> list[Program]:
    chosen, keys = started_in(period), (_RUNS.c.machine, _RUNS.c.program)
    is_its_run = (_TOOLS.c.machine == _RUNS.c.machine) & (_TOOLS.c.started == _RUNS.c.started)
    by_tool = select(*keys, _TOOLS.c.tool, *_sums(_TOOLS)).join_from(_RUNS, _TOOLS, is_its_run)
    rows = connection.execute(by_tool.where(*chosen).group_by(*keys, _TOOLS.c.tool))
    tools: dict[tuple[str, ...], dict[str, Account]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: in_number_order(row.tool)):
        tools[row.machine, row.program][row.tool] = Account.of(row[3:])
    cycle_s, saved_s = (case((_RUNS.c.whole, c)) for c in _RUNS.c["cycle_s", "saved_cutting_s"])
    counts = func.count(), func.count(cycle_s)
    times = func.avg(cycle_s), func.min(cycle_s), func.max(cycle_s), func.avg(saved_s)
    query = select(*keys, *counts, *times, *_sums(_RUNS)).where(*chosen).group_by(*keys)
    return [
        Program._make((*row[:8], Account.of(row[8:]), tools[row[:2]]))
        for row in sorted(map(tuple, connection.execute(query)))
    ]


def _sums(table: Table) -> list[ColumnElement[float]]:
    return [func.sum(table.c[name]) for name in tables.SAVINGS]


def started_in(period: Period) -> list[ColumnElement[bool]]:
    return [
        _RUNS.c.started >= (period.since or ""),
        _RUNS.c.started < (period.until or END_OF_TIME),
    ]
