"""Optimises an uploaded program as `edgeopt program` does, and tells of before and after."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from edgeopt.files import write_whole
from edgeopt.gcode.moves import Notice
from edgeopt.gcode.writing import rewrite_by_line
from edgeopt.plan.setup import Freedom
from edgeopt.service.jobs import Job
from edgeopt.service.rewriting import Rewritten, rewritten, time_if_learned_s
from edgeopt.stock import StockDevice
from edgeopt.web.sheet import open_questions, sheet_values
from edgeopt.web.standalone import standalone_page
from edgeopt.web.views import cost_sheet
from edgeopt.web.views.summary import GRAVE
from edgeopt.web.views.units import Units, units_named
from edgeopt.web.views.wording import minutes
from edgeopt.web.workbench.lines import Comparison, line_of
from edgeopt.web.workbench.paths import before_and_after
from edgeopt.web.workbench.prefill import ProgramOnMachine, feeding_tools
from edgeopt.web.workbench.program_wording import about_a_program
from edgeopt.web.workbench.worker import Tell

_MOST_WARNINGS = 500
_WORTH_OFFERING = 0.005  # of the cycle


@dataclass(frozen=True)
class Optimising:
    given: ProgramOnMachine
    job: Job
    freedom: Freedom
    learned: bool = False

    @property
    def output(self) -> Path:
        return self.given.path.with_name("optimised")

    @property
    def comparison(self) -> Comparison:
        return Comparison(self.given.path, self.output)

    def __call__(self, tell: Tell) -> dict[str, Any]:
        with StockDevice(self.given.file.optimizer.device[0]) as device:
            shop = self.given.shop().under(self.job)
            result = rewritten(
                self.given.read, self.job, shop, self.freedom, device, tell, learned=self.learned
            )
        outcome, setup, program = result.outcome, result.setup, result.outcome.found.program
        learned_s = None
        if not self.learned:
            learned_s = time_if_learned_s(result, shop, self.freedom, device, tell)
        tell("Writing the program", 0.9)
        written = rewrite_by_line(program, *outcome.changes(), outcome.stamp)
        write_whole(self.output, written.data)
        self.comparison.prepare(program.source, written)
        units = units_named(shop.config.file.units)
        before_s, after_s = float(outcome.before.time_s.sum()), float(outcome.after.time_s.sum())
        return {
            "time_before_s": before_s,
            "time_after_s": after_s,
            "time_if_learned_s": learned_s,
            "offer": learned_s and _offer(after_s, learned_s, self.given.machine),
            "material": setup.workpiece and setup.workpiece.material,
            "tool_numbers": [program.tools[place].number for place in feeding_tools(program)],
            "is_lathe": program.is_lathe,
            **_told(result, units),
            **before_and_after(outcome, units),
        }


def _offer(after_s: float, learned_s: float, machine: str) -> str | None:
    """A slower program is the better one where the material has proved harder."""
    if abs(learned_s - after_s) <= _WORTH_OFFERING * after_s:
        return None
    measured, by = f"The parts that {machine} has measured", minutes(abs(learned_s - after_s))
    if learned_s < after_s:
        return f"{measured} allow a faster program. It would save {by} more on each part."
    return (
        f"{measured} call for a slower program, as this one may pass a limit on the load in that "
        f"material. One that keeps the limits takes {by} longer for each part."
    )


def _told(result: Rewritten, units: Units) -> dict[str, Any]:
    worded = partial(about_a_program, units=units)
    source, notices = result.outcome.found.program.source, _some_of(result.notices)
    filters: dict[str, Callable[..., Any]] = {
        "minutes": minutes,
        "printable": str,
        "worded": worded,
    }
    values = sheet_values(result, notices, units)
    values |= {"is_on_page": True, "pictures": {}, "line_of": line_of}
    return {
        "sheet": {
            part: standalone_page(f"sheet/{part}.html", filters, **values)
            for part in ("head", "body")
        },
        "questions": [
            {
                "name": each.missing.name,
                "fact": each.missing.fact,
                "seconds": each.seconds,
                "words": f"{worded(each.question)} The answer may gain {cost_sheet.gain(each)}.",
            }
            for each in open_questions(result)
        ],
        "warnings": [
            {
                "line": int(line),
                "kind": kind,
                "is_grave": kind in GRAVE,
                "detail": worded(detail),
                "text": line_of(source, line),
            }
            for line, kind, detail in notices
        ],
        "warning_count": len(result.notices),
    }


def _some_of(notices: Sequence[Notice]) -> list[Notice]:
    """The grave ones come first. Where there are too many, each kind is still among them."""

    def order(notice: Notice) -> tuple[bool, Notice]:
        return notice.kind not in GRAVE, notice

    firsts = {notice.kind: notice for notice in reversed(notices)}
    shown = {*sorted(notices, key=order)[:_MOST_WARNINGS], *firsts.values()}
    return sorted(shown, key=order)
