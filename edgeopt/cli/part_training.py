"""The part of `train` that learns from the parts that tools have cut, and says what came of it."""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edgeopt.cli.common import print_json
from edgeopt.errors import InputError
from edgeopt.models.learned_nets import net_path
from edgeopt.models.training.part_fit import LEAST_PARTS
from edgeopt.service.config.loader import load_config
from edgeopt.service.part_training import Lesson, learn_from_parts

_VERDICTS = {
    "no_loads": "No usable load was measured along a program. That needs the program's file with "
    "its stock, and a working meter's power_kw, torque_nm or force_n in telemetry.",
    "too_few_parts": f"A net needs {LEAST_PARTS} parts with measured loads, as it is tested on the "
    "later ones. Cut more, and train again.",
    "one_cut": "Its later parts each have one single cut, which shows only how hard the material "
    "is, and the service corrects for that already. A net needs parts whose cuts differ.",
    "nothing_new": "No part with two different cuts has come since its net was learned, so that "
    "stays.",
    "no_better": "The net is not clearly better, so the mechanics stay.",
    "kept": "The new net is no better, so the one in use stays.",
    "withdrawn": "The net in use is now worse than the mechanics, so they take its place.",
    "taken_up": "The net is taken up.",
}


def train_from_parts(config: Path, tool: str | None, material: str | None, as_json: bool) -> None:
    lessons = learn_from_parts(load_config(config), tool, material)
    used = [each for each in lessons if each.material or each.skipped]
    told = ["\n  ".join(_sentences(config, each)) for each in used]
    if idle := [each.tool for each in lessons if each not in used]:
        told.append(f"{', '.join(idle)}:\n  {_VERDICTS['no_loads']}")
    if not any(each.errors or each.fit for each in lessons):
        raise InputError(
            "\n".join([f"Nothing can be learned for the tools of {config} yet.", *told])
        )
    if as_json:
        print_json({"tools": [_document(config, each) for each in lessons]})
    else:
        print("\n".join(told))


def _sentences(config: Path, lesson: Lesson) -> Iterator[str]:
    yield f"{' in '.join(filter(None, lesson[:2]))}, from {_parts(lesson.parts)}:"
    yield from (f"{what} are left out: {count:,}." for what, count in lesson.skipped.items())
    if errors := lesson.errors:
        yield f"The last {_parts(lesson.held_out_parts)} had to be predicted from earlier ones."
        yield (
            f"The mechanics were off by {errors.handbook:.1f} %, and by {errors.mechanics:.1f} % "
            "once told each part's hardness."
        )
        old = (
            ""
            if errors.net_in_use is None
            else f", and the one in use by {errors.net_in_use:.1f} %"
        )
        yield f"Told the same, the net was off by {errors.net:.1f} %{old}."
    yield _VERDICTS[lesson.verdict]
    if lesson.verdict == "taken_up" and (fit := lesson.fit):
        yield (
            f"Its loads are {math.exp(fit.hardness):.0%} of the handbook's, with a margin of "
            f"{math.expm1(fit.margin):.1%} in a measured batch."
        ).replace("%", " %")
    if lesson.verdict in ("taken_up", "withdrawn"):
        path = shlex.quote(str(net_path(config, lesson.tool)))
        yield f"A running service follows by itself. To undo this: edgeopt rollback {path}"


def _parts(count: int) -> str:
    return f"{count} part{'s' * (count != 1)}"


def _document(config: Path, lesson: Lesson) -> dict[str, Any]:
    fields, fit = lesson._asdict(), lesson.fit
    del fields["errors"], fields["fit"]
    return fields | {
        "error_percent": lesson.errors and lesson.errors._asdict(),
        "margin_percent": fit and round(100 * math.expm1(fit.margin), 1),
        "model": fit and str(net_path(config, lesson.tool)),
    }
