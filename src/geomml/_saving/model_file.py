"""`geomml.save` and `geomml.load`."""

import os
from itertools import pairwise
from typing import Any

import numpy as np

from geomml._saving.consistency import check_parts
from geomml._saving.container import damaged, newer, read_archive, write_archive
from geomml._storage.records import ESTIMATOR_STATE, ESTIMATORS, VERSION, FromNewerRelease, tag_of
from geomml._storage.values import Reader, Unstorable, Writer


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted geomml estimator, or a Pipeline of them, to one file with no pickle.

    The file is written whole or not at all. A parameter that is code, such as a scoring function, is left
    out with a warning; the metric does not depend on it.
    """
    from importlib.metadata import version

    arrays: dict[str, np.ndarray] = {}
    manifest: dict[str, Any] = {"estimator": None}
    write = Writer(arrays)
    try:
        if _is_pipeline(model):
            manifest["pipeline"] = [[name, _step(name, step, write)] for name, step in model.steps]
        elif tag_of(model) in ESTIMATORS:
            manifest["estimator"] = _fitted(model, write)
        else:
            raise ValueError(f"save takes a geomml estimator or a Pipeline of them, not a {type(model).__name__}.")
    except Unstorable as error:
        raise ValueError(f"A model file cannot hold a {error}. Use numbers or text as labels, or pickle.") from None
    write_archive(path, {"written_by": version("geomml"), **manifest}, arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a file from `save` or from the command. Nothing in it is run. A bad file raises ValueError."""
    return read_model(path, with_estimator=True)


def read_model(path: str | os.PathLike[str], *, with_estimator: bool) -> Any:
    """Without `with_estimator`, a model of a table comes as its bare `Model`, which spares loading scikit-learn."""
    manifest, arrays = read_archive(path)
    try:
        read = Reader(arrays, manifest["version"])
        if steps := manifest.get("pipeline"):
            return _read_pipeline(steps, read)
        # The manifest's own keys say what these are.
        estimator = manifest["estimator"] and {"type": "estimator", **manifest["estimator"]}
        if read.version < VERSION and manifest["table"]:
            return _checked(read({"type": "table_model", **manifest["table"], "estimator": estimator}))
        return _checked(read(estimator if with_estimator else estimator.get("model", estimator)))
    except FromNewerRelease as name:
        raise newer(path, f"holds {str(name)!r:.60}") from None
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, OverflowError, RecursionError):
        raise damaged(path) from None


def _is_pipeline(model: Any) -> bool:
    return type(model).__name__ == "Pipeline" and type(model).__module__ == "sklearn.pipeline"


def _step(name: str, step: Any, write: Writer) -> dict[str, Any] | None:
    if step is None or (isinstance(step, str) and step == "passthrough"):
        return None
    if tag_of(step) not in ESTIMATORS:
        raise ValueError(
            f"Step {name!r} is a {type(step).__name__}, and a model file holds only geomml's own steps. "
            "geomml.TableEncoder scales, fills in and encodes columns; for other steps, use pickle."
        )
    return _fitted(step, write)


def _fitted(estimator: Any, write: Writer) -> dict[str, Any]:
    stored = write(estimator)
    if not any(key in stored for key in ESTIMATOR_STATE):
        from sklearn.exceptions import NotFittedError

        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit before saving it.")
    return stored


def _read_pipeline(stored: list[Any], read: Reader) -> Any:
    from sklearn.pipeline import Pipeline

    steps = [(name, _checked(read(step)) if step else "passthrough") for name, step in stored]
    for before, after in pairwise(step for _, step in steps if not isinstance(step, str)):
        if len(before.get_feature_names_out()) != after.n_features_in_:
            raise ValueError
        # It was fitted on a frame, under a `set_output` that is not saved, and will ask for its names.
        if hasattr(after, "feature_names_in_"):
            before.set_output(transform="polars")
    return Pipeline(steps)


def _checked(loaded: Any) -> Any:
    if tag_of(loaded) != "model" and not any(name in vars(loaded) for name in ESTIMATOR_STATE.values()):
        raise ValueError
    check_parts(loaded)
    return loaded
