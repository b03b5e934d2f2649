"""Built-in tables: iris, wine, breast_cancer, digits, diabetes and voice."""

import csv
import gzip
import os
from importlib.resources import files

import numpy as np
import sklearn.datasets

from geomml.datasets._voice import voice_file

__all__ = ["load"]
NAMES = ("iris", "wine", "breast_cancer", "digits", "diabetes", "voice")

NamedColumns = tuple[np.ndarray, np.ndarray, list[str]]


def load(name: str, *, data_dir: str | os.PathLike[str] | None = None) -> tuple[np.ndarray, np.ndarray]:
    """X and y of a built-in table. y holds the classes' names.

    iris, wine, breast_cancer and digits are scikit-learn's. diabetes is the Pima table of the US National
    Institute of Diabetes and Digestive and Kidney Diseases (Smith and others, 1988).

    voice is Kory Becker's Gender Recognition by Voice, which may not be bundled. It is read from `voice.csv`
    in `data_dir` or in the folder that GEOMML_DATA names. With neither, it is downloaded once to the user's
    cache. If it cannot be had, OSError says how to get it.
    """
    X, y, _ = named_columns(name, data_dir)
    return X, y


def checked_name(name: str) -> str:
    key = str(name).lower().replace("-", "_").replace(" ", "_")
    if key not in NAMES:
        raise ValueError(f"There is no built-in table {name!r}. Choose from {', '.join(NAMES)}.")
    return key


def named_columns(name: str, data_dir: str | os.PathLike[str] | None = None) -> NamedColumns:
    """X, y and the names of X's columns."""
    key = checked_name(name)
    if key == "diabetes":
        return _parsed(gzip.decompress(files(__package__).joinpath("diabetes.csv.gz").read_bytes()), key)
    if key == "voice":
        path = voice_file(data_dir)
        return _parsed(path.read_bytes(), str(path))
    bunch = getattr(sklearn.datasets, f"load_{key}")()
    return (bunch.data, np.asarray(bunch.target_names, dtype=str)[bunch.target], list(map(str, bunch.feature_names)))


def _parsed(content: bytes, source: str) -> NamedColumns:
    try:
        header, *rows = filter(None, csv.reader(content.decode("utf-8-sig").splitlines()))
        cells, label = np.array(rows), header.index("label")
        X = np.delete(cells, label, axis=1).astype(np.float64)
        return X, np.array(cells[:, label].tolist()), [name for name in header if name != "label"]
    except (ValueError, IndexError, csv.Error):
        raise ValueError(
            f"{source} is not the published table: numbers, and a column named label. Fetch it again."
        ) from None
