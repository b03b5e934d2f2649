"""`recipe.transform` as an ONNX graph in float64."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from geomml._columns.calendar import DAY
from geomml._tables.schemas import Schema

ML = "ai.onnx.ml"
# Old enough for any runtime since 2022.
OPSETS, IR_VERSION = {"": 17, ML: 2}, 8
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
    rows, width = _encoded(g, e, schema)
    for second in ("", "_2"):
        if (matrix := e.get(f"before_ranks{second}")) is not None:
            rows, width = g("MatMul", rows, matrix.T), len(matrix)
        if len(e.get(f"knots{second}", ())):
            rows = _interpolated(g, rows, e[f"knots{second}"], e[f"ranks{second}"])
    if "tree_unit" in e:
        rows = _tree_outputs(g, e, rows)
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


def _encoded(g: _Graph, e: Arrays, schema: Schema) -> tuple[str, int]:
    """The matrix of the column steps, and its width. Text is taken as missing, and an id as unseen."""
    parts, missing, values, keyed = [], [], [], []
    if schema.numeric:
        X = _numbers(g, schema)
        known = g("And", g("GreaterOrEqual", X, e["low"]), g("LessOrEqual", X, e["high"]))
        for mark in e["missing"]:
            known = g("And", known, g("Or", g("Less", X, mark), g("Greater", X, mark)))
        parts.append(g("Mul", g("Sub", g("Where", known, X, e["fill"]), e["mean"]), e["unit"]))
        missing.append(g("Not", known))
    shown = {name: _codes(g, e, j, name) for j, name in enumerate(schema.categorical) if name not in schema.private_ids}
    dates = [g.input(name, TensorProto.DOUBLE) for name in schema.dates]
    # `never` is a column of False, with as many rows as the inputs.
    first = g("Gather", [*parts, *shown.values(), *dates][0], np.array([0]), axis=1)
    never = g("Less", first, first)
    for j, name in enumerate(schema.categorical):
        values.append(codes := shown.get(name) or g("Where", never, np.int64(-2), np.int64(-2)))
        missing.append(g("Equal", codes, np.int64(-1)))
        if len(shares := e["shares"][e["category_column"] == j]):
            # The last two rows are those of the codes -2 and -1.
            table = np.vstack([np.where(shares[:, None] > 0, np.eye(len(shares)), shares), shares, shares])
            parts.append(_rows_at(g, table, codes))
    for t in dates:
        missing.append(g("IsNaN", t))
        whole = (g("Where", missing[-1], -1e15, g("Floor", g("Div", t, unit))) for unit in (DAY, 1.0))
        keyed.append([g("Cast", each, to=TensorProto.INT64) for each in whole])
    if "gap_column" in e:
        every = g("Concat", *missing, *(g("Not", never) for _ in schema.text), axis=1)
        parts.append(g("Cast", g("Gather", every, e["gap_column"], axis=1), to=TensorProto.DOUBLE))
    parts += [_calendar(g, e, g("Concat", *dates, axis=1))] if dates else []
    if "projection_weights" in e:
        codes_or_nan = (
            g("Where", g("Less", c, np.int64(0)), np.nan, g("Cast", c, to=TensorProto.DOUBLE)) for c in values
        )
        numbers = [g("Where", known, X, np.nan)] if schema.numeric else []
        parts.append(_projections(g, e, g("Concat", *numbers, *codes_or_nan, *dates, axis=1)))
    counted = "shares", "gap_column", "date_column", "projection_offset"
    width = len(schema.numeric) + sum(len(e.get(name, ())) for name in counted)
    for j, columns in enumerate(
        [*([each] for each in values), *keyed, *[[""]] * len(schema.text)], len(schema.numeric)
    ):
        for name, column in zip((f"{j}", f"{j}_exact"), columns, strict=False):
            count = e[f"table_{name}"].shape[1] if f"table_{name}" in e else int(e.get(f"sketch_{name}", 0))
            if f"keys_{name}" in e:
                keys = e[f"keys_{name}"].astype(np.int64).tolist()
                found = g(
                    "LabelEncoder",
                    column,
                    domain=ML,
                    keys_int64s=keys,
                    values_int64s=range(len(keys)),
                    default_int64=-1,
                )
                parts.append(_rows_at(g, e[f"table_{name}"], found))
            elif count:
                parts.append(g("Mul", g("Cast", never, to=TensorProto.DOUBLE), np.zeros(count)))
            width += count
    return g("Concat", *parts, axis=1), width


def _codes(g: _Graph, e: Arrays, j: int, name: str) -> str:
    """Each cell's category, with -1 for a missing value and -2 for an unseen one."""
    own, text = e["spelling_column"] == j, g.input(name, TensorProto.STRING)
    # A tensor of text has no missing values of its own, and Python writes one as None.
    codes = {"None": -1} | dict(zip(e["spellings"][own].tolist(), e["spelling_code"][own].tolist(), strict=True))
    return g("LabelEncoder", text, domain=ML, keys_strings=[*codes], values_int64s=[*codes.values()], default_int64=-2)


def _rows_at(g: _Graph, table: np.ndarray, positions: str) -> str:
    return g("Gather", table, g("Squeeze", positions, np.array([1])))


def _calendar(g: _Graph, e: Arrays, dates: str) -> str:
    t, period = g("Gather", dates, e["date_column"], axis=1), e["date_period"]
    start = g("Where", period > DAY, g("Mul", g("Floor", g("Div", t, DAY)), DAY), t)
    turns = g("Div", start, np.maximum(period, 1))
    cycle = g("Sin", g("Add", g("Mul", g("Sub", turns, g("Floor", turns)), 2 * np.pi), e["date_phase"]))
    held = g("Where", g("Less", t, e["date_low"]), e["date_low"], t)
    held = g("Where", g("Greater", t, e["date_high"]), e["date_high"], held)
    scaled = g("Mul", g("Sub", g("Where", period > 0, cycle, held), e["date_mean"]), e["date_unit"])
    return g("Where", g("IsNaN", t), 0.0, scaled)


def _projections(g: _Graph, e: Arrays, columns: str) -> str:
    inputs, weights = [], e["projection_weights"]
    for place in e["projection_places"]:
        # Each of x, y and z is a product of two sines, of angles that are shifted by a right angle for a cosine.
        north, east = (g("Gather", columns, position[None], axis=1) for position in place)
        angles = g("Add", north, [90.0, 90, 0]), g("Add", g("Mul", east, [1.0, 1, 0]), [90.0, 0, 90])
        inputs.append(g("Mul", *(g("Sin", g("Mul", each, np.pi / 180)) for each in angles)))
    x = g("Concat", *inputs, *(g("Gather", columns, j[None], axis=1) for j in e["projection_columns"]), axis=1)
    y = g("Sub", g("MatMul", g("Where", g("IsNaN", x), 0.0, x), weights), e["projection_offset"])
    is_missing = g("Greater", g("MatMul", g("Cast", g("IsNaN", x), to=TensorProto.DOUBLE), np.abs(weights)), 0.0)
    return g("Where", is_missing, 0.0, g("Div", y, g("Add", g("Mul", g("Abs", y), e["projection_squash"]), 1.0)))


def _tree_outputs(g: _Graph, e: Arrays, rows: str) -> str:
    """Each round applies one split of every tree."""
    contributions, values = g("MatMul", rows, e["tree_slopes"]), g("Cast", rows, to=TensorProto.FLOAT)
    leaves = g("Identity", np.zeros(len(e["tree_leaves"]), np.int32))
    for step in range(int((e["tree_leaves"] >= 0).sum(axis=1).max(initial=0))):
        tested = g("Gather", values, e["tree_columns"][:, step].astype(np.int64), axis=1)
        reached = g("Equal", leaves, e["tree_leaves"][:, step])
        moves = g("And", reached, g("Greater", tested, e["tree_thresholds"][:, step]))
        stay, move = e["tree_unit"] * e["tree_credits"][:, step].T
        credits = g("Where", moves, move, g("Where", reached, stay, 0.0))
        outputs = g("Expand", e["tree_outputs"][:, step].astype(np.int64), g("Shape", credits))
        contributions = g("ScatterElements", contributions, outputs, credits, axis=1, reduction="add")
        leaves = g("Where", moves, np.int32(step + 1), leaves)
    n_trends = len(e["tree_bases"])
    summing = np.repeat(np.eye(n_trends), e["tree_slopes"].shape[1] // n_trends, axis=0)
    return g("Concat", g("Add", g("MatMul", contributions, summing), e["tree_bases"]), contributions, rows, axis=1)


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
