"""The open questions of a program, as JSON and in the summary."""

import shlex
from collections.abc import Sequence
from typing import Any

from edgeopt.cli.common import print_table
from edgeopt.cli.programs.reading import printable
from edgeopt.service.questions import Question
from edgeopt.web.views.cost_sheet import gain

_MOST_SHOWN = 12


def documents(questions: Sequence[Question]) -> list[dict[str, Any]]:
    return [
        {
            "fact": each.missing.fact,
            "question": each.question,
            "option": each.option,
            "likely": each.missing.answer,
            "seconds": each.seconds,
            "basis": each.basis,
        }
        for each in questions
    ]


def print_questions(questions: Sequence[Question], cycle_s: float) -> None:
    gaining = [each for each in questions if each.is_worth_showing(cycle_s)]
    rows = [
        [
            gain(each),
            printable(each.question),
            printable(f"{each.option} {shlex.quote(each.missing.answer)}"),
        ]
        for each in gaining[:_MOST_SHOWN]
    ]
    if rows:
        print("\nThese facts are missing. Each gain counts on the others being answered too.")
        print_table(["may gain", "question", "state it as in"], rows)
    if (more := len(gaining) - _MOST_SHOWN) > 0:
        print(f"{more} more are in --json.")
    if idle := dict.fromkeys(each.option for each in questions[len(gaining) :]):
        print(f"Other facts are missing, but seem to gain little or nothing: {', '.join(idle)}.")
