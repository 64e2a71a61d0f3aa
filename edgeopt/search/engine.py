"""Gives each model the fastest engine that is right for it, as checked against onnxruntime."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from edgeopt.cutting.quantities import Range
from edgeopt.errors import ModelError
from edgeopt.models.lowered import lowered
from edgeopt.models.net import PackedNet
from edgeopt.models.runtime import Floats, Model
from edgeopt.search.job import as_rows, model_inputs, new_jobs

AGREEMENT = 1e-4
_PROBE_JOBS = 16

AddNet = Callable[[PackedNet, Floats], Floats | str]
AddModel = Callable[[Model, Floats], None]


class Loaded(NamedTuple):
    """How a model runs. For each result column: its usual size, and the device's largest error."""

    engine: Literal["fused", "onnxruntime"]
    why: str
    typical: Sequence[float]
    error: Sequence[float]


class Solved(NamedTuple):
    """For each model, a row of (speed, feed, allowed, generations) for each job."""

    answers: dict[str, Floats | ModelError]
    kernel_s: float


def choose_engine(
    model: Model,
    probe_ranges: Sequence[Range],
    add_net: AddNet,
    add_model: AddModel,
    unfused_why: str | None = None,
) -> Loaded:
    """Puts a model on a device, with the two methods of its `Runners`.

    `probe_ranges` say where each input is worth checking. With `unfused_why`, the fused kernel
    is not tried.
    """
    probes = _probe_jobs(probe_ranges, model.facts.width)
    fused = unfused_why or _try_fused(model, probes, add_net)
    if isinstance(fused, Loaded):
        return fused
    add_model(model, probes)
    corners = np.full((len(probes), 1, 2), 1000.0)
    typical = _typical(model.predict(model_inputs(model.facts, probes, corners)))
    return Loaded("onnxruntime", fused, typical.tolist(), [0.0] * len(typical))


def _try_fused(model: Model, probes: Floats, add_net: AddNet) -> Loaded | str:
    """A text says why not."""
    if isinstance(net := lowered(model), str):
        return net
    if isinstance(trace := add_net(net, probes), str):
        return trace
    computed = trace[..., 2:].reshape(-1, net.shape.outputs)
    expected = model.predict(model_inputs(model.facts, probes, trace))
    typical = _typical(expected)
    # A row with any NaN is never chosen, so only the others need to agree.
    sound = np.isfinite(expected).all(axis=1)
    errors = np.abs(computed[sound] - expected[sound])
    worst = (errors / np.maximum(np.abs(expected[sound]), typical)).max(initial=0)
    if not worst <= AGREEMENT or np.isfinite(computed[~sound]).all(axis=1).any():
        return f"its lowered net differs from onnxruntime by {worst:.1e}"
    why = f"it is a net of {net.shape.weights} weights, within {worst:.0e} of onnxruntime"
    return Loaded("fused", why, typical.tolist(), errors.max(axis=0, initial=0).tolist())


def _probe_jobs(ranges: Sequence[Range], width: int) -> Floats:
    """Small boxes around random points: n and f stay near 1, and the factors place the box."""
    lows, highs = np.transpose(ranges)
    points = np.random.default_rng(0).uniform(lows, highs, (_PROBE_JOBS, len(ranges)))
    box = {"speed_low": 990, "speed_high": 1000, "feed_low": 990, "feed_high": 1000}
    fields = box | {"n_tick": 1e-3, "f_tick": 1e-3, "a": 1, "factors": points}
    return as_rows(new_jobs(_PROBE_JOBS, len(ranges), width, **fields))


def _typical(results: Floats) -> Floats:
    sizes = [np.abs(column[np.isfinite(column) & (column != 0)]) for column in results.T]
    return np.array([np.median(column) if len(column) else 1.0 for column in sizes])
