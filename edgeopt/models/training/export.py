"""Writes fitted surfaces as one ONNX graph of standard operators."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from edgeopt.models.builder import GraphBuilder
from edgeopt.models.metadata import EXTRAPOLATION_TENSOR
from edgeopt.models.runtime import Floats
from edgeopt.models.training.coverage import Coverage
from edgeopt.models.training.features import Features, export_second_order
from edgeopt.models.training.surface import Surface


class FittedOutput(NamedTuple):
    """Bounds lie `below` and `above` times sqrt(1 + leverage) from the surface."""

    surface: Surface
    is_logged: bool
    below: float
    above: float


def export(
    inputs: int,
    features: Features,
    plain: Features,
    coverage: Coverage,
    outputs: Sequence[FittedOutput],
) -> onnx.ModelProto:
    graph = GraphBuilder(inputs)
    results, extrapolation = add_fitted(graph, features, plain, coverage, outputs)
    return finish(graph, results, np.arange(3 * len(outputs)).reshape(3, -1), extrapolation)


def add_fitted(
    graph: GraphBuilder,
    features: Features,
    plain: Features,
    coverage: Coverage,
    outputs: Sequence[FittedOutput],
) -> tuple[str, str]:
    """The tensor of means, lower and upper bounds, and that of the extrapolation."""
    surfaces = [output.surface for output in outputs]
    centre = surfaces_tensor(graph, polynomials(graph, features), surfaces)
    whitened = polynomials(graph, plain)(coverage.whiten)
    ones = np.ones((coverage.whiten.shape[1], 1))
    leverage = graph.apply("MatMul", graph.apply("Mul", whitened, whitened), ones)
    widening = graph.apply("Sqrt", graph.apply("Add", leverage, [1.0]))
    margins = [[0.0] * len(outputs), [-o.below for o in outputs], [o.above for o in outputs]]
    # One tensor for means and bounds, so that the kernel sums the hidden units only once.
    thrice = graph.columns(centre, np.tile(np.arange(len(outputs)), 3))
    results = graph.apply(
        "Add", thrice, graph.apply("MatMul", widening, np.reshape(margins, (1, -1)))
    )
    results = _unlog(graph, results, np.tile([output.is_logged for output in outputs], 3))
    return results, graph.apply("Div", leverage, [coverage.limit])


def finish(
    graph: GraphBuilder, results: str, places: NDArray[np.intp], extrapolation: str
) -> onnx.ModelProto:
    """The rows of `places` are the columns of the means, the lower and the upper bounds."""
    graph.name(extrapolation, EXTRAPOLATION_TENSOR)
    named = zip(("mean", "lower", "upper"), places, strict=True)
    return graph.finish({name: graph.columns(results, at) for name, at in named}, places.shape[1])


def surfaces_tensor(
    graph: GraphBuilder, from_terms: Callable[[Floats], str], surfaces: Sequence[Surface]
) -> str:
    """A column for each surface. Units that several share are computed once."""
    centre = from_terms(np.column_stack([surface.polynomial for surface in surfaces]))
    for activation in ("Tanh", "Exp"):
        layers: dict[int, tuple[Floats, Floats]] = {}
        for surface, selector in zip(surfaces, np.eye(len(surfaces)), strict=True):
            for units in surface.units:
                if units.activation == activation and len(units.outgoing):
                    _, so_far = layers.get(id(units.incoming), (None, 0.0))
                    weights = so_far + np.outer(units.outgoing, selector)
                    layers[id(units.incoming)] = units.incoming, weights
        if layers:
            incoming, outgoing = zip(*layers.values(), strict=True)
            hidden = graph.apply(activation, from_terms(np.hstack(incoming)))
            centre = graph.apply("Add", centre, graph.apply("MatMul", hidden, np.vstack(outgoing)))
    return centre


def polynomials(graph: GraphBuilder, features: Features) -> Callable[[Floats], str]:
    """Gives a function from coefficients of the `second_order` terms to their tensor."""
    count, points = len(features.centre), features.export(graph)
    terms = export_second_order(graph, points, count)

    def from_terms(coefficients: Floats) -> str:
        if coefficients[count + 1 :].any():
            return graph.apply("Gemm", terms, coefficients[1:], coefficients[0])
        return graph.apply("Gemm", points, coefficients[1 : count + 1], coefficients[0])

    return from_terms


def _unlog(graph: GraphBuilder, results: str, is_logged: Floats) -> str:
    logged, plain = np.flatnonzero(is_logged), np.flatnonzero(is_logged == 0)
    if not len(logged):
        return results
    raised = graph.apply("Exp", graph.columns(results, logged))
    if not len(plain):
        return raised
    both = graph.apply("Concat", raised, graph.columns(results, plain), axis=1)
    return graph.columns(both, np.argsort(np.r_[logged, plain]))
