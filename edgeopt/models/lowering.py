"""Turns an ONNX graph into layers for the kernel, or says which operator prevents it.

The graph is run on symbols. Linear operators fold into the next layer's weights, and a
chain of element-wise operators on one tensor becomes that layer's activation formula.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from edgeopt.cutting.quantities import basis_of
from edgeopt.models.formulas import COMBINING, UNARY, Attributes, literal
from edgeopt.models.net import IDENTITY, MODEL_INPUT, Affine, Layer, PackedNet, pack
from edgeopt.models.runtime import Floats, Model

MAX_LAYER_WIDTH = 1024
MAX_FORMULA_LENGTH = 2000
_RESHAPING = ("Identity", "Dropout", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "CastLike")
_SELECTING = ("Gather", "Slice", "Split", "ArrayFeatureExtractor")


class NotLowerable(Exception):
    """The graph is not a feed-forward net that the kernel can run. The text says why."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """For each row of the batch: formula(sums) * scale + shift."""

    sums: Affine
    formula: str = IDENTITY
    scale: Floats = field(default_factory=lambda: np.array(1.0))
    shift: Floats = field(default_factory=lambda: np.array(0.0))

    @property
    def width(self) -> int:
        return len(self.sums.bias)

    def scaled(self, scale: Any = 1, shift: Any = 0) -> "Tensor":
        scale, shift = self._per_unit(scale), self._per_unit(shift)
        return replace(self, scale=self.scale * scale, shift=self.shift * scale + shift)

    def _per_unit(self, constant: Any) -> Floats:
        values: Floats = np.asarray(constant, np.float64).squeeze()
        if values.shape not in ((), (self.width,)):
            raise NotLowerable(f"spreads {self.width} values over a shape of {values.shape}")
        return values

    def inline(self) -> str | None:
        """The whole tensor as a formula, if its scale and shift are the same for all units."""
        if self.scale.ndim or self.shift.ndim:
            return None
        if self.scale == 1 and self.shift == 0:
            return self.formula
        return f"({self.formula} * {literal(float(self.scale))} + {literal(float(self.shift))})"


def lower(model: Model) -> PackedNet:
    # A tool's net is mostly zeros, which no training moves, so its kernel skips them. Any other
    # net keeps its zeros as data, so that a retrained one needs no new kernel.
    bases, skips_zeros = [basis_of(name) for name in model.facts.inputs], bool(model.facts.usual)
    return pack(layers_of(model), bases, skips_zeros)


def layers_of(model: Model) -> list[Layer]:
    proto = onnx.load_model_from_string(model.graph)
    tracer = _Tracer(proto)
    fed = Affine({MODEL_INPUT: np.diag(model.input_scale)}, -model.input_offset * model.input_scale)
    for feed in model.feeds:
        if feed.is_whole:
            raise NotLowerable(f'its input "{feed.name}" takes whole numbers')
        tracer.values[feed.name] = Tensor(fed.times(np.eye(len(fed.bias))[:, feed.columns]))
    for node in proto.graph.node:
        try:
            tracer.visit(node)
        except NotLowerable as cause:
            raise NotLowerable(f"its {node.op_type} operator {cause}") from None
        except (ValueError, IndexError, TypeError, AttributeError, RuntimeError) as error:
            raise NotLowerable(f"its {node.op_type} operator has an unusual form") from error
    outputs = [tracer.values[name] for name in model.heads]
    if not all(isinstance(output, Tensor) for output in outputs):
        raise NotLowerable("its output does not depend on its input")
    result = tracer.joined(outputs)
    if len(result.bias) != model.facts.width:
        raise NotLowerable("its output is not one row for each row of input")
    return [*tracer.layers, Layer(result, IDENTITY)]


class _Tracer:
    """Values are Tensors, or arrays for whatever does not depend on the input."""

    def __init__(self, proto: onnx.ModelProto) -> None:
        self.opsets = {entry.domain: entry.version for entry in proto.opset_import}
        self.values: dict[str, Any] = {
            tensor.name: numpy_helper.to_array(tensor) for tensor in proto.graph.initializer
        }
        self.layers: list[Layer] = []

    def visit(self, node: onnx.NodeProto) -> None:
        arguments: list[Any] = [self.values.get(name) for name in node.input]
        if node.op_type == "CastLike" and not isinstance(arguments[0], Tensor):
            results = arguments[:1]
        elif not any(isinstance(argument, Tensor) for argument in arguments):
            results = self._evaluate(node, arguments)
        elif node.op_type == "Shape":
            results = self._evaluate(node, [np.zeros((1, arguments[0].width))])
        elif node.op_type in _SELECTING:
            results = self._select(node, *arguments)
        else:
            attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
            results = [self._apply(node.op_type, arguments, attributes)]
        self.values.update(zip(node.output, results, strict=False))

    def linear(self, tensor: Tensor) -> Affine:
        """The tensor as a sum over layers. A pending formula becomes a layer here."""
        sums = tensor.sums
        if tensor.formula != IDENTITY:
            if tensor.width > MAX_LAYER_WIDTH:
                raise NotLowerable(f"reads a layer of more than {MAX_LAYER_WIDTH} units")
            layer = Layer(sums, tensor.formula)
            if layer not in self.layers:
                self.layers.append(layer)
            sums = Affine({self.layers.index(layer): np.eye(tensor.width)}, np.zeros(tensor.width))
        return sums.scaled(tensor.scale, tensor.shift)

    def joined(self, tensors: Sequence[Tensor]) -> Affine:
        total = sum(tensor.width for tensor in tensors)
        result, first = Affine({}, np.zeros(total)), 0
        for tensor in tensors:
            result = result.plus(self.linear(tensor).times(np.eye(tensor.width, total, first)))
            first += tensor.width
        return result

    def _evaluate(self, node: onnx.NodeProto, arguments: Sequence[Any]) -> list[Any]:
        feeds = dict(zip(node.input, arguments, strict=True))
        return list(ReferenceEvaluator(node, opsets=self.opsets).run(None, feeds))

    def _select(self, node: onnx.NodeProto, *arguments: Any) -> list[Tensor]:
        """Runs the operator on two rows of column numbers, to see which columns it picks."""
        tensor = arguments[0]
        numbers = np.arange(2.0 * tensor.width).reshape(2, -1)
        results = []
        for picked in self._evaluate(node, [numbers, *arguments[1:]]):
            if len(picked) != 2 or not np.all(picked[1] == picked[0] + tensor.width):
                raise NotLowerable("picks rows, not columns")
            columns = np.ravel(picked[0]).astype(int)
            results.append(Tensor(self.linear(tensor).times(np.eye(tensor.width)[:, columns])))
        return results

    def _apply(self, operator: str, arguments: list[Any], attributes: Attributes) -> Tensor:
        x: Tensor = arguments[0]
        if operator in _RESHAPING:
            return x
        if operator == "Cast":
            if attributes["to"] not in (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE):
                raise NotLowerable("leaves float32 and float64")
            return x
        if operator in UNARY:
            x = self._activated(x)
            return self._with_formula(x, UNARY[operator](x.formula, attributes))
        if operator in COMBINING:
            return self._combine(operator, arguments)
        if operator == "Clip":
            low, high = [*arguments[1:], None, None][:2]
            low = attributes.get("min", -np.inf) if low is None else low.item()
            high = attributes.get("max", np.inf) if high is None else high.item()
            x = self._activated(x)
            return self._with_formula(x, f"within({x.formula}, {literal(low)}, {literal(high)})")
        if operator == "Pow" and np.size(arguments[1]) == 1 and arguments[1].item() in (2, 3):
            x = self._activated(x)
            return self._with_formula(x, f"({' * '.join([x.formula] * int(arguments[1].item()))})")
        if operator == "PRelu":
            # (1 - slope) * relu(x) + slope * x keeps the learnt slopes as data.
            positive = self._apply("Relu", [x], {})
            rest = self.linear(positive.scaled(1 - arguments[1]))
            return Tensor(rest.plus(self.linear(x.scaled(arguments[1]))))
        return self._apply_linear(operator, arguments, attributes)

    def _apply_linear(self, operator: str, arguments: list[Any], attributes: Attributes) -> Tensor:
        x: Tensor = arguments[0]
        if operator == "Neg":
            return x.scaled(-1)
        if operator == "Concat":
            return Tensor(self.joined(arguments))
        if operator == "Sum":
            return self._sum(arguments)
        if operator == "Scaler":
            return x.scaled(shift=-np.array(attributes.get("offset", 0))).scaled(
                attributes.get("scale", 1)
            )
        if operator == "BatchNormalization":
            gain, bias, mean, variance = arguments[1:]
            spread = np.sqrt(variance + attributes.get("epsilon", 1e-5))
            return x.scaled(shift=-mean).scaled(gain / spread, bias)
        if operator == "LinearRegressor" and attributes.get("post_transform", b"NONE") == b"NONE":
            matrix = np.reshape(attributes["coefficients"], (-1, x.width)).T
            return self._product(x, matrix, attributes.get("intercepts", 0))
        if operator == "MatMul":
            return self._product(x, arguments[1], 0)
        if operator == "Gemm" and not attributes.get("transA"):
            matrix = arguments[1].T if attributes.get("transB") else arguments[1]
            bias = 0 if len(arguments) < 3 or arguments[2] is None else arguments[2]
            alpha, beta = attributes.get("alpha", 1.0), attributes.get("beta", 1.0)
            return self._product(x, matrix * alpha, bias * beta)
        raise NotLowerable("is not one that the fused kernel has")

    def _product(self, x: Tensor, matrix: Any, bias: Any) -> Tensor:
        product = Tensor(self.linear(x).times(np.asarray(matrix, np.float64).reshape(x.width, -1)))
        return Tensor(self.linear(product.scaled(shift=bias)))

    def _sum(self, tensors: Sequence[Tensor]) -> Tensor:
        if len({tensor.width for tensor in tensors}) > 1:
            raise NotLowerable("adds tensors of different widths")
        total = self.linear(tensors[0])
        for tensor in tensors[1:]:
            total = total.plus(self.linear(tensor))
        return Tensor(total)

    def _activated(self, x: Tensor) -> Tensor:
        """The same values with no scale or shift left, ready for one more function."""
        formula = x.inline()
        return Tensor(self.linear(x)) if formula is None else Tensor(x.sums, formula)

    def _with_formula(self, x: Tensor, formula: str) -> Tensor:
        if len(formula) > MAX_FORMULA_LENGTH:
            raise NotLowerable("ends too long a chain of element-wise operators")
        return Tensor(x.sums, formula)

    def _combine(self, operator: str, arguments: list[Any]) -> Tensor:
        tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
        if len(tensors) == 1 and operator in ("Add", "Sub", "Mul", "Div"):
            x, leads = tensors[0], isinstance(arguments[0], Tensor)
            constant = np.asarray(arguments[1 if leads else 0], np.float64)
            if operator == "Div" and not leads:
                return self._apply("Reciprocal", [x], {}).scaled(constant)
            if operator in ("Mul", "Div"):
                result = x.scaled(constant if operator == "Mul" else 1 / constant)
            elif operator == "Sub":
                result = x.scaled(1, -constant) if leads else x.scaled(-1, constant)
            else:
                result = x.scaled(1, constant)
            # A bias or a per-unit scale belongs to the sums, which later operators then share.
            is_weights = result.formula == IDENTITY and constant.ndim > 0
            return Tensor(self.linear(result)) if is_weights else result
        if operator in ("Add", "Sub") and not _share_sums(tensors):
            return self._sum([tensors[0], tensors[1].scaled(1 if operator == "Add" else -1)])
        return self._combine_inline(operator, arguments)

    def _combine_inline(self, operator: str, arguments: list[Any]) -> Tensor:
        tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
        if all(tensor is tensors[0] for tensor in tensors):
            ready = self._activated(tensors[0])
            arguments = [ready if argument is tensors[0] else argument for argument in arguments]
            tensors = [ready]
        if not _share_sums(tensors):
            raise NotLowerable("combines two different tensors")
        operands = []
        for argument in arguments:
            if isinstance(argument, Tensor):
                operands.append(argument.inline())
            elif len(distinct := np.unique(argument)) == 1:
                operands.append(f"(floats){literal(distinct[0])}")
            else:
                raise NotLowerable("has another constant for each unit")
        if len(operands) != COMBINING[operator].count("{}"):
            raise NotLowerable("has too many operands")
        return self._with_formula(tensors[0], COMBINING[operator].format(*operands))


def _share_sums(tensors: Sequence[Tensor]) -> bool:
    return all(tensor.sums is tensors[0].sums and tensor.inline() for tensor in tensors)
