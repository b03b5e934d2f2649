"""Write an export, whole or not at all."""

from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from geomml._core.runtime.atomic import atomic_write
from geomml._predictor.table.table_model import TableModel
from geomml._workflow.export.arrays import map_arrays

MOST_ONNX_BYTES = 2_000_000_000  # protobuf's limit, less some room


def write_export(model: TableModel, path: Path) -> None:
    kind = path.suffix.lower()
    if kind not in (".npz", ".onnx"):
        raise ValueError(f"Cannot write {path.name}. End the name in .npz or .onnx.")
    if kind == ".onnx" and find_spec("onnx") is None:
        raise ValueError("Writing ONNX needs the onnx package: pip install onnx. A .npz file needs nothing.")
    arrays: dict[str, Any] = map_arrays(model)
    if kind == ".onnx" and sum(array.nbytes for array in arrays.values()) > MOST_ONNX_BYTES:
        raise ValueError("An ONNX file holds at most 2 GB. Write a .npz file, or fit with --components.")
    with atomic_write(path) as file:
        if kind == ".npz":
            np.savez(file, **arrays, code=files(__package__).joinpath("recipe.py").read_text("utf-8"))
        else:
            from geomml._workflow.export.onnx_graph import onnx_bytes

            file.write(onnx_bytes(arrays, model.schema))
