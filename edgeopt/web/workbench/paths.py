"""A program's path as the page draws it, with the line and the set-up of each stroke."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from edgeopt.cutting.batch import Numbers
from edgeopt.gcode.moves import Motion
from edgeopt.gcode.reading import Program
from edgeopt.plan.engagements import Kind
from edgeopt.plan.optimise import Outcome
from edgeopt.plan.segments import Segments
from edgeopt.web.views.toolpath import toolpath_of
from edgeopt.web.views.units import Units


def path_of(
    program: Program, segments: Segments, columns: Mapping[str, Numbers] | None = None
) -> dict[str, Any]:
    moves = program.moves
    to_drawn = (2 if program.is_lathe else 1, 1, 1)  # the page takes x as a diameter
    is_feed = moves["motion"][segments.move] != Motion.RAPID
    path = toolpath_of(segments.start * to_drawn, segments.end * to_drawn, is_feed, columns)
    its = segments.move[path["piece"]]
    return path | {"line": moves["line"][its].tolist(), "set_up": moves["frame"][its].tolist()}


def before_and_after(outcome: Outcome, units: Units) -> dict[str, Any]:
    """Both share scales, which reach every value. That of the feeds goes by ratios, or fast moves
    in air would leave all cuts in one colour."""
    found, columns, scales = outcome.found, {}, {}
    is_feed = found.kind != Kind.RAPID
    for name, words in (("f_mm_min", "Feed"), ("peak_force_n", "Peak force")):
        both = np.array([getattr(state, name) for state in (outcome.before, outcome.after)])
        columns[f"before_{name}"], columns[f"after_{name}"] = np.where(is_feed, both, np.nan)
        known = both[is_feed & np.isfinite(both) & (both > 0)]
        high, is_log = float(known.max(initial=0)), name == "f_mm_min"
        scales[name] = {
            "label": f"{words}, {units.unit(name)}",
            "factor": units.value(name, 1.0),
            "low": float(known.min(initial=high)) if is_log else 0.0,
            "high": high,
            "is_log": is_log,
        }
    return {"toolpath": path_of(found.program, found.segments, columns), "scales": scales}
