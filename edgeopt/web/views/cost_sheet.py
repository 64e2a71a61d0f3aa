"""A cost sheet as rows of words, for the terminal and the report alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgeopt.gcode.reading import Program
from edgeopt.plan.blocks import ToolTotal
from edgeopt.plan.followed import feed_times
from edgeopt.plan.setup import Setup
from edgeopt.plan.sheet import Row, Sheet
from edgeopt.plan.sheet.cycle import KNOB_PERCENT, Uses
from edgeopt.plan.sheet.operations import Figures, Operation
from edgeopt.service.questions import Question
from edgeopt.web.views.suggestions import sentence
from edgeopt.web.views.summary import forces, shape_of, speed_words, speeds
from edgeopt.web.views.units import Units
from edgeopt.web.views.wording import figure, minutes

COLUMNS = "before", "after", f"knob at {KNOB_PERCENT} %"
_ALL_PERCENT, _SAME_COST = 99, 0.005
_USES = {"air": "feeds in air", "tool_changes": "tool changes"}


class OperationRow(NamedTuple):
    """`after` is empty where it is as before."""

    line: int
    label: str
    before: list[str]
    after: list[str]
    speed_held_by: str  # empty where it tells nothing of this operation


class Advice(NamedTuple):
    line: int
    label: str
    sentence: str
    seconds: float


def clock(seconds: float) -> str:
    """Minutes and seconds, short enough for a table."""
    whole = round(seconds)
    return f"{whole // 60}:{whole % 60:02}" if whole >= 60 else minutes(seconds)


def money(cost: float | None) -> str:
    return "" if cost is None else f"{cost:,.{2 if cost >= 0.1 else 3}f}"


def label(operation: Operation, program: Program, setup: Setup) -> str:
    """The tool's number, and the operation's name or else the tool's."""
    _, name, place, *_ = operation
    if place < 0:
        return name or "no known tool"
    number, mounted = program.tools[place].number, setup.tools[place]
    if mounted and not name:
        name = mounted.recipe.name
        if name == f"T{number}":  # it is known only from the program
            name = shape_of(mounted.tool, Units(program.is_inch))
    return " ".join(filter(None, (f"T{number}" * bool(number), name))) or "the tool"


def totals(sheet: Sheet, units: Units) -> list[list[str]]:
    """For one part. A row of which nothing is known is left out."""
    cycles = sheet.before, sheet.after, sheet.knob
    peaks = [figure(units.value("peak_force_n", each.peak_force_n), 2) for each in cycles]
    rows = [
        ["cycle", *(clock(each.time_s) for each in cycles)],
        ["cost", *(money(each.cost) for each in cycles)],
        ["edges used", *(figure(each.edges, 2) for each in cycles)],
        [f"peak force, {units.unit('peak_force_n')}", *peaks],
    ]
    return [row for row in rows if any(row[1:])]


def uses(sheet: Sheet) -> list[list[str]]:
    names = {name: _USES.get(name, name) for name in Uses._fields}
    names["tool_changes"] = f"{sheet.changes.number} {names['tool_changes']}"
    times = zip(sheet.before.uses_s, sheet.after.uses_s, sheet.knob.uses_s, strict=True)
    rows = zip(names.values(), times, strict=True)
    return [[name, *map(clock, its)] for name, its in rows if max(its) >= 0.05]


def operations(
    sheet: Sheet, program: Program, setup: Setup, units: Units, most: int | None = None
) -> tuple[list[str], list[OperationRow]]:
    """The heads of the figures, and the rows of the `most` longest, in the program's order."""
    longest = np.argsort([-row.before.time_s for row in sheet.rows], kind="stable")[:most]
    rows = [sheet.rows[place] for place in sorted(longest)]
    heads = {
        "n_rpm": "rpm",
        "vc_m_min": units.unit("vc_m_min"),
        "fz_mm": units.unit("fz_mm"),
        "f_mm_rev": units.unit("f_mm_rev"),
        "peak_force_n": f"force, {units.unit('peak_force_n')}",
        "time_s": "time",
        "tool_life_min": "life, min",
        "edges": "edges",
        "cost": "cost",
    }
    cells = [[_cells(each, units) for each in (row.before, row.after)] for row in rows]
    names = [name for name in heads if any(its[name] for both in cells for its in both)]

    def worded(row: Row, before: dict[str, str], after: dict[str, str]) -> OperationRow:
        changed = [after[name] if after[name] != before[name] else "" for name in names]
        words = label(row.operation, program, setup)
        key, was = row.speed_binding, [before[it] for it in names]
        held_by = speed_words(key) if key and key != "spindle" and row.before.edges else ""
        return OperationRow(row.operation.first_line, words, was, changed, held_by)

    return [heads[it] for it in names], [
        worded(row, *its) for row, its in zip(rows, cells, strict=True)
    ]


def _cells(figures: Figures, units: Units) -> dict[str, str]:
    """A mill has its chip by the tooth, and any other tool by the revolution."""
    digits = {"peak_force_n": 2, "tool_life_min": 2, "edges": 2}
    cells = {
        name: figure(units.value(name, value), digits.get(name, 3))
        for name, value in figures._asdict().items()
    }
    cells |= {"time_s": clock(figures.time_s), "cost": money(figures.cost)}
    return cells | {"f_mm_rev": ""} if figures.fz_mm else cells


def tool_cells(total: ToolTotal, units: Units) -> list[str]:
    times = map(minutes, (total.time_before_s, total.time_after_s))
    removed = f"{units.value('volume_mm3', total.volume_mm3):.{3 * units.is_inch}f}"
    return [*times, forces(total, units), speeds(total), removed]


def gain(question: Question) -> str:
    return "about " * (question.basis == "estimated") + minutes(question.seconds)


def advice(sheet: Sheet, program: Program, setup: Setup) -> list[Advice]:
    return [
        Advice(
            each.line,
            label(each.operation, program, setup),
            sentence(each, program, setup),
            each.seconds,
        )
        for each in sheet.suggestions
    ]


def cost_verdict(sheet: Sheet) -> str | None:
    if (before := sheet.before.cost) is None or (after := sheet.after.cost) is None:
        return None
    if abs(after - before) <= _SAME_COST * before:
        return f"A part's cost stays at {money(after)}."
    how = f"{abs(after / before - 1) * 100:.0f} % {'more' if after > before else 'less'}"
    return f"A part's cost goes from {money(before)} to {money(after)}: {how}."


def cautions(sheet: Sheet, program: Program, setup: Setup) -> Iterator[str]:
    """What the figures leave out or assume."""
    if (percent := feed_times(program).percent()) < _ALL_PERCENT:
        yield f"About {percent:.0f} % of the feed time is followed, so the cycle may be longer."
    if (sheet.after.cost or 0) > (sheet.before.cost or 0) * (1 + _SAME_COST):
        yield "The part is dearer, as a limit slows it or a tool has another objective."
    if sheet.is_estimate:
        which = "A set-up has no stated stock" if setup.stocks else "No stock is stated"
        yield f"{which}, so forces, edges and costs are estimates from the path."
    if sheet.changes.number and setup.machine.tool_change_s is None:
        each_s = sheet.changes.each_s
        yield f"A tool change is taken as {each_s:g} s, unless --tool-change-s states it."
    if sheet.before.cost is None:
        yield "For the cost of a part, give --machine-rate-per-h and --edge-price."
    elif sheet.unpriced:
        tools = _tools(sheet.unpriced, program)
        yield f"The cost leaves out the edges of {tools}. Give --edge-price."
    unworn = {row.operation.place for row in sheet.rows}
    unworn -= {row.operation.place for row in sheet.rows if row.before.edges}
    if unworn and sheet.before.cost is not None:
        yield f"No wear is known for {_tools(sorted(unworn), program)}, so only the time is priced."


def _tools(places: list[int], program: Program) -> str:
    numbers = [program.tools[place].number if place >= 0 else "" for place in places]
    return ", ".join(dict.fromkeys(f"T{it}" if it else "a tool with no number" for it in numbers))
