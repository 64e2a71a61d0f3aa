"""The space that the nets see: logarithms where they exist, so that a plane is a power law."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgeopt.models.builder import GraphBuilder
from edgeopt.models.runtime import Floats
from edgeopt.models.training.table import Table


@dataclass(frozen=True)
class Features:
    """Standardised logged inputs, plain inputs, and one flag for each (input, label)."""

    logged: list[int]
    plain: list[int]
    flags: list[tuple[int, int]]
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, table: Table, *, take_logs: bool) -> Self:
        logged, plain, flags = [], [], []
        for i, (name, values) in enumerate(zip(table.input_names, table.inputs.T, strict=True)):
            if np.ptp(values) <= 1e-9 * np.abs(values).max():
                continue
            if name in table.categories:
                codes = np.unique(values).astype(int)
                flags += [(i, code) for code in codes[int(len(codes) == 2) :]]
            elif take_logs and values.min() > 0 and name != "wear_mm":  # a new edge has none
                logged.append(i)
            else:
                plain.append(i)
        raw = cls(logged, plain, flags, np.array(0.0), np.array(1.0)).apply(table.inputs)
        return cls(logged, plain, flags, raw.mean(axis=0), raw.std(axis=0))

    def apply(self, inputs: Floats) -> Floats:
        flags = [inputs[:, i] == code for i, code in self.flags]
        raw = np.column_stack([np.log(inputs[:, self.logged]), inputs[:, self.plain], *flags])
        return np.asarray((raw - self.centre) / self.spread)

    def export(self, graph: GraphBuilder) -> str:
        parts = []
        if self.logged:
            parts.append(graph.apply("Log", graph.columns(graph.input, self.logged)))
        if self.plain:
            parts.append(graph.columns(graph.input, self.plain))
        if self.flags:
            columns, codes = np.transpose(self.flags)
            off = graph.apply("Sub", graph.columns(graph.input, columns), codes.astype(float))
            parts.append(graph.apply("Relu", graph.apply("Sub", 1.0, graph.apply("Abs", off))))
        raw = graph.apply("Concat", *parts, axis=1)
        return graph.apply("Div", graph.apply("Sub", raw, self.centre), self.spread)


def second_order(points: Floats) -> Floats:
    """1, each feature, and each product of two."""
    first, second = np.triu_indices(points.shape[1])
    return np.column_stack([np.ones(len(points)), points, points[:, first] * points[:, second]])


def export_second_order(graph: GraphBuilder, points: str, count: int) -> str:
    """`second_order` without its 1. A product is made of squares, which any net can hold."""
    first, second = np.triu_indices(count)
    unit, terms = np.eye(count), np.eye(len(first))
    halves = graph.apply("MatMul", points, (unit[:, first] + unit[:, second]) / 2)
    own = terms[:, first == second]  # a b = 2 ((a + b) / 2)^2 - (a^2 + b^2) / 2
    to_products = 2 * terms - (own[:, first] + own[:, second]) / 2
    products = graph.apply("MatMul", graph.apply("Mul", halves, halves), to_products)
    return graph.apply("Concat", points, products, axis=1)
