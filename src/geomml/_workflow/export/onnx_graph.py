"""`recipe.transform` as an ONNX graph in float64."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from geomml._tables.columns.schema import Schema

# Old enough for any runtime since 2022.
OPSETS, IR_VERSION = {"": 17, "ai.onnx.ml": 2}, 8
Arrays = dict[str, np.ndarray]


class _Graph:
    """A value is known by its name, and an array among a node's inputs becomes a constant."""

    def __init__(self, columns: list[str]) -> None:
        self.inputs: list[Any] = []
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._taken = set(columns)

    def input(self, name: str, kind: int, *shape: int) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))
        return name if shape else self("Unsqueeze", name, np.array([1]))

    def __call__(self, operation: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = self._unused(output or f"{operation}_{len(self.nodes)}")
        self.nodes.append(helper.make_node(operation, names, [output], **attributes))
        return output

    def _constant(self, array: Any) -> str:
        name = self._unused(f"constant_{len(self.constants)}")
        self.constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def _unused(self, name: str) -> str:
        return self._unused(f"{name}_") if name in self._taken else name


def onnx_bytes(e: Arrays, schema: Schema) -> bytes:
    g = _Graph([*schema.columns, *schema.vectors])
    parts = [_scaled(g, e, _numbers(g, schema))] if schema.numeric else []
    parts += [_indicators(g, e, j, name) for j, name in enumerate(schema.categorical)]
    rows, width = g("Concat", *parts, axis=1), schema.width
    if "before_ranks" in e:
        rows, width = g("MatMul", rows, e["before_ranks"].T), len(e["before_ranks"])
    if len(e["knots"]):
        rows = _interpolated(g, rows, e["knots"], e["ranks"])
    if "components" in e:
        rows, width = g("MatMul", rows, e["components"].T), len(e["components"])
    if e["unit_length"]:
        lengths = g("Sqrt", g("ReduceSum", g("Mul", rows, rows), np.array([1])))
        rows = g("Div", rows, g("Where", g("Greater", lengths, 0.0), lengths, 1.0))
    output = helper.make_tensor_value_info(
        g("Identity", rows, output="transformed"), TensorProto.DOUBLE, ["rows", width]
    )
    model = helper.make_model(
        helper.make_graph(g.nodes, "geomml", g.inputs, [output], g.constants),
        opset_imports=[helper.make_opsetid(*pair) for pair in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="geomml",
    )
    helper.set_model_props(model, {"distance": str(e["distance"])})
    return model.SerializeToString()


def _numbers(g: _Graph, schema: Schema) -> str:
    """An input for each column and each vector, or one matrix where the columns have no names."""
    if not schema.has_header:
        return g.input("X", TensorProto.DOUBLE, len(schema.numeric))
    inputs, entries = [], []
    for name in schema.as_given(schema.numeric):
        length = schema.vectors.get(name)
        inputs.append(g.input(name, TensorProto.DOUBLE, *[length] if length else []))
        entries += [f"{name}[{i}]" for i in range(length)] if length else [name]
    places = {name: place for place, name in enumerate(entries)}
    return g("Gather", g("Concat", *inputs, axis=1), np.array([places[name] for name in schema.numeric]), axis=1)


def _scaled(g: _Graph, e: Arrays, X: str) -> str:
    known = g("And", g("GreaterOrEqual", X, e["low"]), g("LessOrEqual", X, e["high"]))
    for mark in e["missing"]:
        known = g("And", known, g("Or", g("Less", X, mark), g("Greater", X, mark)))
    return g("Mul", g("Sub", g("Where", known, X, e["fill"]), e["mean"]), e["unit"])


def _indicators(g: _Graph, e: Arrays, j: int, name: str) -> str:
    own, shares = e["spelling_column"] == j, e["shares"][e["category_column"] == j]
    found = g(
        "LabelEncoder",
        g.input(name, TensorProto.STRING),
        domain="ai.onnx.ml",
        keys_strings=e["spellings"][own].tolist() or [""],
        values_int64s=e["spelling_code"][own].tolist() or [-1],
        default_int64=-1,
    )
    hits = g("Cast", g("Equal", found, np.arange(len(shares))), to=TensorProto.DOUBLE)
    return g("Where", g("Less", found, np.int64(0)), shares, hits)


def _interpolated(g: _Graph, rows: str, knots: np.ndarray, ranks: np.ndarray) -> str:
    """np.interp on all columns at once, by bisection in their knots laid end to end."""
    depth = (knots.shape[1] - 1).bit_length() or 1
    spare = (0, 0), (0, 2**depth + 1 - knots.shape[1])
    knots, ranks = np.pad(knots, spare, "edge"), np.pad(ranks, spare, "edge")
    widths = np.diff(knots)
    slopes = np.divide(np.diff(ranks), widths, out=np.zeros(widths.shape), where=widths > 0)
    rows = g("Where", g("Less", rows, knots[:, 0]), knots[:, 0], rows)
    flat, place = g("Identity", knots[:, :-1].ravel()), g("Identity", np.arange(len(knots)) * 2**depth)
    for level in reversed(range(depth)):
        later = g("Add", place, np.int64(2**level))
        place = g("Where", g("GreaterOrEqual", rows, g("Gather", flat, later)), later, place)
    rise = g("Mul", g("Sub", rows, g("Gather", flat, place)), g("Gather", slopes.ravel(), place))
    return g("Add", g("Gather", ranks[:, :-1].ravel(), place), rise)
