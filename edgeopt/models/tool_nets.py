"""The mechanics as an ONNX net. One net serves every tool of a kind, in every material.

What depends on the tool, the material and the engagement comes in as `Terms`. The net holds what
depends on n and f: a layer of logarithms, one of squares that multiply, and one of exponentials.
One rectifier among them caps the feed of the tooth that stands out, as `peak_share` does.
A tool that has learned from its parts has a net of its own, with the layers of `fit_layers.py` too.
"""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgeopt.cutting import laws
from edgeopt.cutting.load_fit import AXES, LoadFit, switch_names
from edgeopt.cutting.mechanics import PEAK_LOADS
from edgeopt.cutting.shop import ModelFacts
from edgeopt.cutting.tools import ToolType
from edgeopt.models.cache import Entry
from edgeopt.models.fit_layers import load_shifts
from edgeopt.models.loading import with_extrapolation
from edgeopt.models.metadata import EXTRAPOLATION_TENSOR
from edgeopt.models.runtime import Floats, Model

if TYPE_CHECKING:
    from onnx import ModelProto

INPUTS = ("n_rpm", "f_mm_rev", *laws.Terms._fields, "wear_mm")
_LOGGED = INPUTS.index("surface_um")  # all before it, and the runout with the feed added
_MEANS = ("power_kw", "torque_nm", "force_n")
_BENDING = ("peak_force_n", "chip_mm", "deflection_mm", "stress_mpa")
_DOUBTS = {
    "chip_mm": 1.0,
    "ra_um": laws.SURFACE_DOUBT,
    "scallop_um": 1.0,
    "tool_life_min": laws.LIFE_DOUBT,
}
# Where the kernel is compared with onnxruntime.
_USUAL = {
    "n_rpm": (500, 5000),
    "f_mm_rev": (0.05, 0.4),
    "unit_force_n": (100, 4000),
    "unit_torque_nm": (0.1, 10),
    "unit_peak_force_n": (100, 2000),
    "unit_deflection_mm": (0.01, 0.1),
    "unit_stress_mpa": (100, 3000),
    "unit_chip_mm": (0.05, 0.5),
    "unit_marks_um": (1, 40),
    "unit_minute_rpm": (2000, 6000),
    "sharing_teeth": (1, 6),
    "runout_mm_rev": (0, 0.3),
    "surface_um": (0, 1),
    "mc": (0.1, 0.3),
    "life_exponent": (2, 5),
    "wear_mm": (0, 0.3),
    **dict(zip(AXES, [(-3, -1), (-4, -2), (0, 2.5), (0, 2.5)], strict=True)),
}


def tool_model(kind: ToolType) -> Model:
    if kind in ("drill", "tap"):
        return _model((*_MEANS, "thrust_n", "chip_mm", "stress_mpa", "tool_life_min"))
    surface = "scallop_um" if kind in ("ball", "bull") else "ra_um"
    return _model((*_MEANS, *_BENDING, surface, "tool_life_min"))


@cache
def _model(outputs: tuple[str, ...]) -> Model:
    entry = Entry("tools", outputs, PEAK_LOADS, Path(laws.__file__).read_bytes())
    if not (graph := entry.read()):  # importing onnx takes a second
        entry.write(graph := tool_graph(outputs).SerializeToString())
    return as_model(graph, INPUTS, outputs)


def as_model(graph: bytes, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Model:
    digest = "sha256:" + hashlib.sha256(graph).hexdigest()
    usual = {name: _USUAL.get(name, (0.9, 1)) for name in inputs}  # any other is a switch
    facts = ModelFacts(digest, inputs, outputs, {}, has_bounds=True, usual=usual)
    return Model(facts, with_extrapolation(graph), np.zeros(len(inputs)), np.ones(len(inputs)))


def inputs_for(fits: Sequence[LoadFit]) -> tuple[str, ...]:
    return (*INPUTS, *AXES, *switch_names(len(fits))) if fits else INPUTS


def tool_graph(outputs: tuple[str, ...], fits: Sequence[LoadFit] = ()) -> "ModelProto":
    from edgeopt.models.builder import GraphBuilder

    inputs = inputs_for(fits)
    graph, count = GraphBuilder(len(inputs)), len(outputs)
    unit = dict(zip(inputs, np.eye(len(inputs)), strict=True))
    logged = np.eye(len(inputs), _LOGGED)
    logged[:, INPUTS.index("runout_mm_rev")] += unit["f_mm_rev"]
    logs = graph.apply("Log", graph.apply("MatMul", graph.input, logged))
    plain = graph.columns(graph.input, range(_LOGGED, len(inputs)))
    features = graph.apply("Concat", logs, plain, axis=1)

    # The runout's column becomes the logarithm of the feed at the peak: min(a, b) = a - relu(a - b)
    peak_feed = unit["runout_mm_rev"]
    over = peak_feed - unit["f_mm_rev"] - unit["sharing_teeth"]
    excess = graph.apply("Relu", graph.apply("MatMul", features, over[:, None]))
    features = graph.apply("Sub", features, graph.apply("MatMul", excess, peak_feed[None]))

    slowness = unit["unit_minute_rpm"] - unit["n_rpm"] - laws.LIFE_FEED_EXPONENT * unit["f_mm_rev"]
    pairs = (
        (unit["mc"], unit["f_mm_rev"]),
        (unit["mc"], peak_feed),
        (unit["life_exponent"], slowness),
    )
    halves = np.column_stack([(a + sign * b) / 2 for a, b in pairs for sign in (1, -1)])
    sums = graph.apply("MatMul", features, halves)
    # a b = ((a + b) / 2)^2 - ((a - b) / 2)^2
    products = graph.apply(
        "MatMul", graph.apply("Mul", sums, sums), np.kron(np.eye(len(pairs)), [[1], [-1]])
    )
    exponents, offsets = _exponents(inputs, outputs)
    terms = graph.apply("Concat", features, products, axis=1)
    logs = graph.apply("Gemm", terms, exponents, offsets)

    def results(logs: str) -> tuple[str, str]:
        """All of them, and the life alone."""
        values, is_surface = graph.apply("Exp", logs), [name.endswith("_um") for name in outputs]
        # From the input, as the kernel's last layers would otherwise read every logarithm too.
        floors = graph.apply("MatMul", graph.input, np.outer(unit["surface_um"], is_surface))
        values = graph.apply("Add", values, floors)
        per_minute = graph.columns(values, [count - 1])
        per_minute = graph.apply("Add", per_minute, [1 / laws.LONGEST_LIFE_MIN])
        life_min = graph.apply("Reciprocal", per_minute)
        others = graph.columns(values, range(count - 1))
        return graph.apply("Concat", others, life_min, axis=1), life_min

    if fits:
        shifts = load_shifts(graph, features, unit, fits, outputs)
        (means, life_min), (highs, _) = (results(graph.apply("Add", logs, by)) for by in shifts)
    else:
        means, life_min = results(logs)
        highs = means
    doubts = np.array([_DOUBTS.get(name, laws.FORCE_DOUBT) for name in outputs])
    graph.name(graph.apply("MatMul", life_min, [[0.0]]), EXTRAPOLATION_TENSOR)
    bounds = {
        "lower": graph.apply("Div", means, doubts),
        "upper": graph.apply("Mul", highs, doubts),
    }
    return graph.finish({"mean": means, **bounds}, count)


def _exponents(inputs: tuple[str, ...], outputs: tuple[str, ...]) -> tuple[Floats, Floats]:
    """Each output's logarithm, from the features and the products. For life, that of 1 / T."""
    names = (*inputs, "mc_log_feed", "mc_log_peak_feed", "log_life")
    unit = dict(zip(names, np.eye(len(names)), strict=True))
    wear = laws.WEAR_PER_MM * unit["wear_mm"]
    kienzle = unit["f_mm_rev"] - unit["mc_log_feed"] + wear
    peak = unit["runout_mm_rev"] - unit["mc_log_peak_feed"] + wear
    marks = unit["unit_marks_um"] + 2 * unit["f_mm_rev"]
    special = {
        **{name: unit[f"unit_{name}"] + peak for name in PEAK_LOADS},
        "power_kw": unit["unit_torque_nm"] + kienzle + unit["n_rpm"],
        "thrust_n": unit["unit_peak_force_n"] + kienzle,
        "chip_mm": unit["unit_chip_mm"] + unit["f_mm_rev"],
        "ra_um": marks,
        "scallop_um": marks,
        "tool_life_min": -unit["log_life"],
    }
    columns = [special[n] if n in special else unit[f"unit_{n}"] + kienzle for n in outputs]
    # kW = Nm * rpm * 2 pi / 60,000
    offsets = [np.log(np.pi / 30_000) * (name == "power_kw") for name in outputs]
    return np.column_stack(columns), np.array(offsets)
