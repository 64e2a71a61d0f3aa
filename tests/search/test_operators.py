"""Every ONNX operator that we lower, on every device and layout, against onnxruntime."""

import ast
import inspect

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support import solving

from edgeopt.models import formulas, lowering
from edgeopt.models.builder import GraphBuilder
from edgeopt.models.loading import Description, describe_model
from edgeopt.models.runtime import open_session
from edgeopt.search.job import as_rows, model_inputs, new_jobs
from edgeopt.search.tasks import Worker

RANGES = {"n_rpm": (1000, 8000), "f_mm_min": (100, 2000)}
ML = {"domain": "ai.onnx.ml"}


def whole(*numbers):
    return np.array(numbers, np.int64)


def cases(graph):
    """For each name, a tensor of one column."""
    op, pair = graph.apply, graph.input
    x = op("Gemm", pair, [[9.0], [3.0]], [-6.0])
    positive = op("Gemm", pair, [[9.0], [3.0]], [0.05])
    found = {
        name: op(name, positive if name in ("Log", "Sqrt", "Reciprocal") else x)
        for name in formulas.UNARY
    }
    for name in ("Add", "Sub", "Mul", "Div", "Max", "Min"):
        found[name] = op(name, op("Tanh", x), op("Add", op("Softsign", x), 1.1))
        found[f"{name} of a constant"] = op(name, 0.7, positive)
    step = op("Relu", x)  # exactly 0 for half of the points, which tells > from >=
    for name in ("Greater", "GreaterOrEqual", "Less", "LessOrEqual"):
        found[name] = op("Where", op(name, step, 0.0), x, 2.0)
    above = op("Greater", step, 0.0)
    gain = op("Cast", op("Shape", pair, start=1), to=TensorProto.FLOAT)
    return found | {
        "Sqrt of the large": op("Sqrt", op("Exp", op("Mul", x, 3.0))),
        "Sqrt of zero": op("Sqrt", step),
        "Gelu by tanh": op("Gelu", x, approximate="tanh"),
        "Elu with alpha": op("Elu", x, alpha=0.3),
        "Celu with alpha": op("Celu", x, alpha=2.0),
        "Not": op("Where", op("Not", above), x, 2.0),
        "Cast of a comparison": op("Cast", above, to=TensorProto.FLOAT),
        "CastLike of a comparison": op("Mul", op("CastLike", above, x), x),
        "Where with NaN": op("Where", op("Less", x, 100.0), x, np.nan),
        "Cast": op("Cast", op("Cast", x, to=TensorProto.DOUBLE), to=TensorProto.FLOAT),
        "Clip": op("Clip", x, -1.0, 2.0),
        "Clip from below": op("Clip", x, -1.0),
        "square": op("Pow", x, 2.0),
        "cube": op("Pow", x, 3.0),
        "PRelu": op("PRelu", x, [0.2]),
        "Neg": op("Neg", x),
        "Sum": op("Sum", x, positive, step),
        "MatMul": op("MatMul", op("Concat", x, step, axis=1), [[0.5], [-2.0]]),
        "Gemm": op("Gemm", pair, [[1.0, -2.0]], [3.0], transB=1, alpha=2.0, beta=0.5),
        "BatchNormalization": op("BatchNormalization", x, [2.0], [0.5], [1.0], [4.0]),
        "Scaler": op("Scaler", x, offset=[1.0], scale=[0.3], **ML),
        "LinearRegressor": op(
            "LinearRegressor", pair, coefficients=[1.0, -2.0], intercepts=[3.0], **ML
        ),
        "ArrayFeatureExtractor": op("ArrayFeatureExtractor", pair, whole(1), **ML),
        "Gather": graph.columns(pair, [1]),
        "Slice": op("Slice", pair, whole(1), whole(2), whole(1)),
        "Split": op("Split", x, whole(1), axis=1),
        "Shape": op("Mul", x, gain),
        "Dropout": op("Flatten", op("Dropout", x)),
        "Reshape": op(
            "Reshape", op("Squeeze", op("Unsqueeze", x, whole(2)), whole(2)), whole(-1, 1)
        ),
    }


def net_of(graph, columns, opset):
    proto = graph.finish({"y": graph.apply("Concat", *columns, axis=1)}, len(columns))
    proto.opset_import[0].version = opset
    proto.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    return proto


def test_the_cases_hold_every_operator_that_the_lowering_names():
    texts = {
        node.value
        for module in (formulas, lowering)
        for node in ast.walk(ast.parse(inspect.getsource(module)))
        if isinstance(node, ast.Constant)
    }
    named = texts & {schema.name for schema in onnx.defs.get_all_schemas()}
    graph = GraphBuilder(2)
    tried = {node.op_type for node in net_of(graph, list(cases(graph).values()), 24).graph.node}
    assert len(named) > 50 and named <= tried


def test_every_operator_agrees_with_onnxruntime(process):
    if not onnx.defs.has("Swish"):
        pytest.skip("this onnx is older than opset 24")
    graph = GraphBuilder(2)
    columns = cases(graph)
    proto = net_of(graph, list(columns.values()), 24)
    model = describe_model(proto, Description(tuple(RANGES), tuple(columns), RANGES, True))
    [loaded] = process.call(Worker.load, {"all": (model, list(RANGES.values()))}).values()
    assert loaded.engine == "fused", loaded.why

    box = {"speed_low": 1000, "speed_high": 8000, "feed_low": 100, "feed_high": 2000}
    rows = as_rows(new_jobs(1, 2, len(columns), n_tick=1, f_tick=1, factors=1, a=1, **box))
    trace = process.call(solving.trace, "all", rows)
    fed = (model_inputs(model.facts, rows, trace) - [1000, 100]) / [7000, 1900]
    [expected] = open_session(proto.SerializeToString()).run(None, {"x": fed.astype("f4")})
    for name, ours, theirs in zip(columns, trace[0, :, 2:].T, expected.T, strict=True):
        assert ours == pytest.approx(theirs, rel=2e-5, abs=2e-5), name
