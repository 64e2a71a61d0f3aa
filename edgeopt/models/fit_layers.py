"""A tool's fits as layers of rectifiers: one at each knot, and three that cap the upper bounds.

The bounds keep the handbook's factor, which is for a batch that nobody has measured. A machine
that has measured it keeps only a few percent of that, which cover `LEAST_MARGIN` of the fit's own
margin. Away from what was seen, that grows to the handbook's, over the mechanics' load at least.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from edgeopt.cutting.cutter import STRESS
from edgeopt.cutting.laws import FORCE_DOUBT
from edgeopt.cutting.load_fit import AXES, LoadFit, switch_names
from edgeopt.cutting.measured import FORCE_BOUND
from edgeopt.cutting.mechanics import PEAK_LOADS
from edgeopt.models.runtime import Floats

if TYPE_CHECKING:
    from edgeopt.models.builder import GraphBuilder

LEAST_MARGIN = math.log(1.02)
# By axis. The handbook's margin is back at twice or half the chip or the speed that was seen. The
# depth and the width are geometry, which the mechanics know better.
DOUBT_EXPONENTS = 0.3, 0.3, 0.1, 0.1
_OFF = 32.0  # silences the rectifiers of another material


def load_shifts(
    graph: "GraphBuilder",
    features: str,
    unit: Mapping[str, Floats],
    fits: Sequence[LoadFit],
    outputs: Sequence[str],
) -> tuple[str, str]:
    """What to add to the logarithms of the means, and of the upper bounds."""
    axes = np.array([unit[name] for name in AXES])
    axes[:2] += unit["f_mm_rev"], unit["n_rpm"]
    switches = np.array([unit[name] for name in switch_names(len(fits))])
    weights, biases, bends, beyond = [], [], [], []
    for fit, switch in zip(fits, switches, strict=True):
        lines = zip(axes, fit.knots, fit.heights, DOUBT_EXPONENTS, strict=True)
        for axis, knots, heights, exponent in lines:
            sides = np.append(-1, np.ones(len(knots)))  # the first looks below the lowest knot
            weights += [side * axis + _OFF * switch for side in sides]
            biases += list(-sides * [knots[0], *knots] - _OFF)
            bends += [0, *np.diff([0, *np.diff(heights) / np.diff(knots), 0])]
            beyond += [exponent, *np.zeros(len(knots) - 1), exponent]
    hinges = graph.apply("Relu", graph.apply("Gemm", features, np.transpose(weights), biases))

    def times(tensor: str, matrix: object) -> str:
        return graph.apply("MatMul", tensor, matrix)

    def by_material(rows: object) -> str:
        return times(graph.input, switches.T @ np.asarray(rows))

    starts = [[fit.hardness + sum(heights[0] for heights in fit.heights)] for fit in fits]
    shift = graph.apply("Add", times(hinges, np.transpose([bends])), by_material(starts))
    # From here on, a column for the other loads, and one for the stress, whose margin stays whole.
    margins = np.array([[max(fit.margin - LEAST_MARGIN, 0), 0] for fit in fits])
    softness = graph.apply("Relu", graph.apply("Neg", shift))
    widest = np.maximum(margins, [math.log(FORCE_DOUBT) - LEAST_MARGIN, 0])
    cap = graph.apply("Add", times(softness, [[1, 1]]), by_material(widest))
    doubt = graph.apply("Add", times(hinges, np.transpose([beyond] * 2)), by_material(margins))
    doubt = graph.apply("Sub", doubt, graph.apply("Relu", graph.apply("Sub", doubt, cap)))

    is_load, is_stress = np.isin(outputs, FORCE_BOUND), np.isin(outputs, STRESS)
    rises = np.outer([fit.peak_rise for fit in fits], np.isin(outputs, PEAK_LOADS))
    means = graph.apply("Add", times(shift, [is_load]), by_material(rises))
    return means, graph.apply("Add", means, times(doubt, [is_load & ~is_stress, is_stress]))
