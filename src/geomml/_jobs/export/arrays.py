"""Write the map as the plain arrays that `recipe.transform` reads, or as ONNX."""

from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from geomml._columns.ranks import RankMap
from geomml._core.arrays import Floats, to_host
from geomml._core.matrices.linear_map import FactoredMap, LinearMap
from geomml._core.runtime.atomic import atomic_write
from geomml._core.runtime.memory import check_fits
from geomml._core.runtime.notices import warn
from geomml._files.options import listed, option
from geomml._files.values import MISSING_TEXT
from geomml._jobs.export.recipe import category_key
from geomml._model.model import Model
from geomml._model.space import UnitLength
from geomml._tables.features import UNSEEN
from geomml._tables.inference.blocks import numeric_marks
from geomml._tables.schemas import Schema
from geomml._trees.forest import Forest

MOST_ONNX_BYTES = 2_000_000_000  # protobuf's limit, less some room
_CASES = str, str.lower, str.upper, str.title, str.capitalize


def write_export(model: Model, path: Path) -> None:
    kind = path.suffix.lower()
    if kind not in (".npz", ".onnx"):
        raise ValueError(f"Cannot write {path.name}. End the name in .npz or .onnx.")
    if kind == ".onnx" and find_spec("onnx") is None:
        raise ValueError("Writing ONNX needs the onnx package: pip install onnx. A .npz file needs nothing.")
    arrays: dict[str, Any] = map_arrays(model)
    left_out = [*model.schema.private_ids, *model.schema.text]
    if kind == ".onnx" and len(left_out) == len(model.schema.feature_names):
        raise ValueError(
            f"ONNX cannot express text or hide ids, and this model has only {listed(left_out)}. Write a .npz file."
        )
    if kind == ".onnx" and sum(array.nbytes for array in arrays.values()) > MOST_ONNX_BYTES:
        raise ValueError(f"An ONNX file holds at most 2 GB. Write a .npz file, or fit with {option('n_components')}.")
    with atomic_write(path) as file:
        if kind == ".npz":
            np.savez(file, **arrays, code=files(__package__).joinpath("recipe.py").read_text("utf-8"))
        else:
            from geomml._jobs.export.onnx_graph import onnx_bytes

            file.write(onnx_bytes(arrays, model.schema))
    if kind == ".onnx" and model.schema.text:
        warn(
            f"ONNX cannot express the text in {listed(model.schema.text)}, so this file takes it as missing "
            "and differs from `transform`. A .npz export is exact."
        )
    if kind == ".onnx" and model.schema.private_ids:
        warn(
            f"ONNX cannot hide the ids in {listed(model.schema.private_ids)}, so this file takes every id as new "
            "and differs from `transform`. A .npz export is exact, and holds only their hashes."
        )


def map_arrays(model: Model) -> dict[str, np.ndarray]:
    schema, space, widest = model.schema, model.space, np.finfo(float).max
    ids = schema.private_ids
    assert space.encoder is not None
    low, high = np.reshape([schema.bounds.get(name, [-widest, widest]) for name in schema.numeric], (-1, 2)).T
    arrays = {
        "numeric": np.array(schema.numeric, str),
        "low": low,
        "high": high,
        "missing": np.array(numeric_marks(schema.missing or ()), float),
        "keep_case": np.array(schema.keep_case),
        "categorical": np.array(list(schema.categorical), str),
        "categories": np.array(
            [text * (name not in ids) for name, texts in schema.categorical.items() for text in texts], str
        ),
        "hashed": np.array(ids, str),
        "dates": np.array(list(schema.dates), str),
        "date_form": np.array(list(schema.dates.values()), str),
        "date_zone": np.array([schema.zones.get(name, "UTC") for name in schema.dates], str),
        "text": np.array(schema.text, str),
        "gap_marks": np.array(sorted({*MISSING_TEXT, *(schema.missing or ())}), str),
        "optional": np.array(schema.optional, str),
        **space.encoder.export(),
        "knots": _padded([]),
        "ranks": _padded([]),
        "unit_length": np.array(False),
        "distance": np.array(space.searched_distance),
    }
    for stage in space.stages:
        if isinstance(stage, LinearMap) and not arrays["unit_length"]:
            if isinstance(stage, FactoredMap):
                check_fits(
                    32 * stage.n_inputs**2,
                    f"A map of {stage.n_inputs:,} columns",
                    f"Fit with {option('n_components')}.",
                )
            matrix = to_host(stage.matrix()).astype(np.float64)
            arrays["components"] = matrix @ arrays["components"] if "components" in arrays else matrix
        elif isinstance(stage, Forest) and not (arrays["unit_length"] or "components" in arrays):
            arrays |= stage.export()
        elif isinstance(stage, RankMap) and not (arrays["unit_length"] or "knots_2" in arrays or "tree_unit" in arrays):
            second = "_2" * bool(len(arrays["knots"]))
            arrays |= {f"before_ranks{second}": arrays.pop("components")} if "components" in arrays else {}
            arrays |= {f"knots{second}": _padded(stage.knots), f"ranks{second}": _padded(stage.values)}
        elif isinstance(stage, UnitLength):
            arrays["unit_length"] = np.array(True)
        else:
            raise ValueError(
                "An export bends its columns at most twice, and scales to unit length last. These steps do not."
            )
    return arrays | _spellings(model.schema)


def _spellings(schema: Schema) -> dict[str, np.ndarray]:
    """ONNX matches text exactly, so each category is listed as training rows spelled it, and in the usual ways."""
    found = []
    for j, (coder, (column, names)) in enumerate(zip(schema.coders, schema.categorical.items(), strict=True)):
        ways = [
            *names,
            *(way for name in names if name[-1:].isdigit() for way in (f"{name}.0", name.removesuffix(".0"))),
        ]
        ways += [
            *schema.spellings.get(column, ()),
            "true",
            "false",
            "0",
            "1",
            "0.0",
            "1.0",
            *MISSING_TEXT,
            *(schema.missing or ()),
        ]
        spelled = dict.fromkeys(case(text) for case in _CASES for text in [*ways, "NaN"])
        codes = {way: code for way in spelled if (code := coder.code(way)) > UNSEEN}
        if column in schema.private_ids:
            codes = {category_key(way, schema.keep_case, is_hashed=True): code for way, code in codes.items()}
        found += [(way, j, code) for way, code in codes.items()]
    kinds = {"spellings": np.str_, "spelling_column": np.int64, "spelling_code": np.int64}
    return {name: np.array([each[i] for each in found], kind) for i, (name, kind) in enumerate(kinds.items())}


def _padded(rows: list[Floats]) -> Floats:
    """Repeating a last knot changes no interpolation."""
    longest = max(map(len, rows), default=0)
    return np.array([np.pad(row, (0, longest - len(row)), "edge") for row in rows]).reshape(len(rows), longest)
