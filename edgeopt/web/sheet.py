"""What the templates of a cost sheet take, for the report and the workbench alike."""

from collections.abc import Sequence
from typing import Any

from edgeopt.gcode.moves import Notice
from edgeopt.plan.blocks import binds, tool_totals
from edgeopt.plan.sheet import sheet_of
from edgeopt.service.questions import Question
from edgeopt.service.rewriting import Rewritten
from edgeopt.web.views import cost_sheet, summary
from edgeopt.web.views.units import Units


def sheet_values(result: Rewritten, notices: Sequence[Notice], units: Units) -> dict[str, Any]:
    """`notices` are those to be shown. The templates also need the filters `minutes`,
    `printable` for a user's own text, and `worded` for our messages."""
    outcome, setup = result.outcome, result.setup
    totals = tool_totals(outcome)
    return {
        "outcome": outcome,
        "setup": setup,
        "program": outcome.found.program,
        "sheet": sheet_of(outcome, setup),
        "questions": open_questions(result),
        "totals": totals,
        "binds": {total.place: binds(outcome, total.place) for total in totals},
        "grave": [each for each in notices if each.kind in summary.GRAVE],
        "notes": [each for each in notices if each.kind not in summary.GRAVE],
        "left_out": len(result.notices) - len(notices),
        "words": cost_sheet,
        "summary": summary,
        "units": units,
    }


def open_questions(result: Rewritten) -> list[Question]:
    cycle_s = float(result.outcome.before.time_s.sum())
    return [each for each in result.questions if each.is_worth_showing(cycle_s)]
