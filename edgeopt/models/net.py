"""A feed-forward net in the form that the kernel runs: layers that read earlier layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeopt.cutting.quantities import Basis
from edgeopt.models.runtime import Floats

MODEL_INPUT = -1
IDENTITY = "z"
TANH = "net_tanh(z)"
_PLAIN = {1.0: "1.0f", -1.0: "-1.0f"}  # weights that need not be read
_MAX_CHAIN_UNITS = 64  # a chain keeps all its sums in registers


@dataclass(frozen=True, eq=False)
class Affine:
    """bias + the sum of source @ matrix. A source is a layer's index, or MODEL_INPUT."""

    matrices: dict[int, Floats]
    bias: Floats

    def times(self, matrix: Floats) -> "Affine":
        return Affine({s: m @ matrix for s, m in self.matrices.items()}, self.bias @ matrix)

    def scaled(self, scale: Floats, shift: Floats) -> "Affine":
        return Affine({s: m * scale for s, m in self.matrices.items()}, self.bias * scale + shift)

    def plus(self, other: "Affine") -> "Affine":
        matrices = dict(self.matrices)
        for source, matrix in other.matrices.items():
            matrices[source] = matrices[source] + matrix if source in matrices else matrix
        return Affine(matrices, self.bias + other.bias)


class Layer(NamedTuple):
    """`formula` is OpenCL C in z, applied to each unit. A net's last layer is its output."""

    sums: Affine
    formula: str


class NetShape(NamedTuple):
    """All that a kernel's build fixes about a net. See kernels/net.cl."""

    inputs: int
    outputs: int
    weights: int
    values: int
    folds: tuple[str, ...]
    steps: tuple[str, ...]


class PackedNet(NamedTuple):
    shape: NetShape
    weights: NDArray[np.float32]


class _Dense(NamedTuple):
    """The arguments of DENSE in kernels/net.cl."""

    source: int
    rows: int
    target: int
    width: int
    matrix_at: int
    bias_at: int | str
    formula: str


def pack(layers: Sequence[Layer], bases: Sequence[Basis], skips_zeros: bool = False) -> PackedNet:
    """Lays out the weights as one buffer, and lists the steps that read it."""
    chunks: list[Floats] = []

    def store(matrix: Floats) -> int:
        at, width = sum(chunk.size for chunk in chunks), matrix.shape[1]
        rows = np.pad(matrix, [(0, 0), (0, -width % 4 if width > 2 else 0)])
        chunks.append(np.pad(rows.ravel(), (0, -rows.size % 4)))
        return at

    fixed = np.array([basis is Basis.FIXED for basis in bases])
    varying = np.flatnonzero(~fixed).tolist()
    folds, products = list[str](), list[_Dense | str]()
    first_value, values = {MODEL_INPUT: 0}, len(varying)
    for index, (sums, formula) in enumerate(layers):
        width, bias_at = len(sums.bias), store(sums.bias[None])
        first_value[index], from_fixed = values, np.zeros(width, bool)
        own, terms = list[_Dense](), [list[str]() for _ in range(width)]
        for source, matrix in sorted(sums.matrices.items()):
            if source == MODEL_INPUT:
                folds.append(_call("FOLD", width, store(matrix * fixed[:, None]), bias_at))
                matrix, from_fixed = matrix[varying], matrix[fixed].any(axis=0)
            rows, matrix_at = len(matrix), store(matrix)
            if source != MODEL_INPUT and layers[source].formula == TANH:
                folds.append(_call("FROM_TANH", rows, width, matrix_at, bias_at))
            for row, unit in np.argwhere(matrix).tolist() if skips_zeros else ():
                weight = _PLAIN.get(matrix[row, unit]) or _call("AT", matrix_at, width, row, unit)
                terms[unit].append(f"values[{first_value[source] + row}] * {weight}")
            bias = "ACCUMULATE" if own else bias_at
            own.append(_Dense(first_value[source], rows, values, width, matrix_at, bias, IDENTITY))
        if formula == TANH:
            folds.append(_call("INTO_TANH", 1, width, bias_at))
            folds += [_call("INTO_TANH", part.rows, width, part.matrix_at) for part in own]
            formula = "bare_tanh(z)"
        # The folds of a tanh change the weights on both its sides.
        skips = TANH not in [layers[at].formula for at in (index, *sums.matrices) if at >= 0]
        skips &= skips_zeros and 3 * sum(map(len, terms)) <= width * sum(it.rows for it in own)
        for unit, its in enumerate(terms) if skips else ():
            if not its:
                folds.append(_call("FOLD_UNIT", unit, bias_at, formula))
            has_bias = not its or sums.bias[unit] or from_fixed[unit]
            total = " + ".join([f"weights[{bias_at + unit}]"] * bool(has_bias) + its)
            products.append(_call("UNIT", values + unit, total, formula if its else IDENTITY))
        products += [] if skips else [*own[:-1], own[-1]._replace(formula=formula)]
        values += width

    steps = [_call("INPUT", i, column, bases[column].value) for i, column in enumerate(varying)]
    chained = None
    if varying and _starts_with_chain(layers):
        first, second, *products = products
        assert isinstance(first, _Dense) and isinstance(second, _Dense)
        steps.append(_call("CHAIN", *first[1:6], *second[2:6]))
        chained = second.target
    steps += [
        it
        if isinstance(it, str)
        else _call("AFTER_CHAIN" if it.source == chained else "DENSE", *it)
        for it in products
    ]
    weights = np.concatenate(chunks).astype(np.float32)
    outputs = len(layers[-1].sums.bias)
    shape = NetShape(len(bases), outputs, len(weights), values, tuple(folds), tuple(steps))
    return PackedNet(shape, weights)


def _starts_with_chain(layers: Sequence[Layer]) -> bool:
    """Whether two hidden tanh layers fill whole tiles, and the second alone reads the first."""
    sources = [set(layer.sums.matrices) for layer in layers]
    widths = [len(layer.sums.bias) for layer in layers[:2]]
    return (
        [layer.formula for layer in layers[:-1][:2]] == [TANH, TANH]
        and sources[:2] == [{MODEL_INPUT}, {0}]
        and not any(0 in later for later in sources[2:])
        and all(width % 8 == 0 and width <= _MAX_CHAIN_UNITS for width in widths)
    )


def _call(macro: str, *arguments: object) -> str:
    return f"{macro}({', '.join(map(str, arguments))})"
