"""All that reads format version 1, in model files and in pickles."""

import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from geomml._storage import version_2
from geomml._storage.records import ESTIMATORS, FromNewerRelease, built, class_at

# Its pickles name private classes by their modules of the time. By module and class, this is the tag.
_PICKLED_NAMES = {
    "_core.linear_map": {"DenseMap": "dense_map", "FactoredMap": "factored_map"},
    "_core.span": {"DenseBasis": "dense_basis", "SparseBasis": "sparse_basis"},
    "_core.statistics": {"ClassStatistics": "class_statistics"},
    "_estimators.base": {"Fitted": "metric", "Metric": "distance_function"},
    "_estimators.gmml": {"GMML": "GMML", "ClosedForm": "closed_form"},
    "_estimators.gmml_cv": {"GMMLCV": "GMMLCV"},
    "_estimators.local_gmml": {"LocalGMML": "LocalGMML"},
    **{f"_estimators.{tag.lower()}": {tag: tag} for tag in ("ITML", "LMNN", "MMC", "NCA", "SDML")},
    "_estimators.stream": {"Stream": "stream"},
    "_tables.encode": {"Encoder": "encoder"},
    "_tables.schema": {"Schema": "schema"},
    "_workflow.table_model": {"References": "references", "TableModel": "table_model"},
}
_PICKLED_STATE = {"_fitted": "metric", "_stream": "stream", "_pending": "pending"}


def _table_model(references: dict[str, Any] | None, linear_map: Any = None, **fields: Any) -> Any:
    """It held mapped rows for a plain vote, and left the map and the distance to its estimator and its method."""
    import numpy as np

    if linear_map is None and fields["estimator"] is not None:
        linear_map = fields["estimator"].get_metric().linear_map
    distance = fields["method"] if linear_map is None else "euclidean"
    if distance not in ("euclidean", "manhattan", "chebyshev"):
        raise FromNewerRelease(distance)
    space = built("space", None, [] if linear_map is None else [linear_map], distance)
    if references is not None:
        points, target = references["rows"], built("classes", references["codes"], len(fields["classes"]))
        ones = np.ones(len(points))
        store = built("store", points, np.arange(len(points)), target, ones, ones, distance).with_repeats_found()
        rule, novelty = built("plain_vote", fields["k"]), class_at("novelty").of(store)
        fields |= {"predictor": built("model", space, store, rule, built("vote_shares"), novelty)}
        fields |= {"ids": references["ids"]}
    return version_2.table_model(embedding=space, distance=distance, scoring="accuracy", **fields)


# By tag: from a record's fields, already read, to today's object.
RECORDS: dict[str, Callable[..., Any]] = version_2.RECORDS | {"references": dict, "table_model": _table_model}
# Parameters that an estimator has since gained, with the values under which a refit gives what it gave.
PARAMETERS = {"LMNN": {"ridge": 0.0}}


def table_entry(manifest: dict[str, Any]) -> dict[str, Any]:
    """The manifest's table with its estimator's map, so that it can be applied without building the estimator."""
    estimator = manifest["estimator"]
    return manifest["table"] | ({"linear_map": estimator["metric"]["linear_map"]} if estimator else {})


def pickled_state(state: dict[str, Any]) -> dict[str, Any]:
    """Take the private attributes out of an estimator's state, and return them as they would be stored."""
    return {key: {"type": "pickled", "value": state.pop(name)} for name, key in _PICKLED_STATE.items() if name in state}


def answer_to_old_names() -> None:
    for path, tags in _PICKLED_NAMES.items():
        module = sys.modules[f"geomml.{path}"] = ModuleType(f"geomml.{path}")
        vars(module)["__getattr__"] = partial(_old_class, tags)


def _old_class(tags: dict[str, str], name: str) -> Any:
    if (tag := tags.get(name)) is None:
        raise AttributeError(name)
    if tag == "references":
        return type(name, (dict,), {"__setstate__": dict.update})
    return class_at(tag) if tag in ESTIMATORS else type(name, (_OldRecord,), {"tag": tag})


class _OldRecord:
    """Turns into today's record once pickle hands it its fields."""

    tag: str

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = {name.lstrip("_").replace("n_rows", "training_rows"): value for name, value in state.items()}
        fields = {name: value for name, value in fields.items() if name not in ("class_names", "stored_ids")}  # caches
        record = RECORDS.get(self.tag, partial(built, self.tag))(**fields)
        vars(self).update(vars(record))
        self.__class__ = type(record)
