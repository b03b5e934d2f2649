"""Read format version 1, in model files and in pickles."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from geomml._core.stats.distinct import repeated_rows
from geomml._model.rules.vote import PlainVote
from geomml._model.space import Space
from geomml._saving import version_2
from geomml._storage.old_modules import PICKLED_NAMES
from geomml._storage.records import ESTIMATORS, FromNewerRelease, class_at

_PICKLED_STATE = {"_fitted": "metric", "_stream": "stream", "_pending": "pending"}


def _table_model(references: dict[str, Any] | None, **fields: Any) -> Any:
    """It held mapped rows for a plain vote, and left the map and the distance to its estimator and its method."""
    learner = fields["estimator"]
    if (distance := fields["method"] if learner is None else "euclidean") not in (
        "euclidean",
        "manhattan",
        "chebyshev",
    ):
        raise FromNewerRelease(distance)
    if references is not None:
        points, ones = references["rows"], np.ones(len(references["rows"]))
        store = version_2.cases(
            points, np.arange(len(points)), references["codes"], ones, ones, len(fields["classes"]), distance
        )
        store.repeats, fields["ids"] = np.flatnonzero(repeated_rows(points)), references["ids"]
        fields["predictor"] = SimpleNamespace(store=store, rule=PlainVote(fields["k"]), calibration=None, novelty=None)
    space = Space(None, [] if learner is None else [learner.get_metric().linear_map], distance)
    return version_2.table_model(embedding=space, distance=distance, scoring="accuracy", **fields)


RECORDS: dict[str, Callable[..., Any]] = version_2.RECORDS | {"references": dict, "table_model": _table_model}


def upgraded_state(estimator: Any, state: dict[str, Any]) -> dict[str, Any]:
    """LMNN had no ridge, so a refit needs one of 0 to give what it gave."""
    if isinstance(estimator, class_at("LMNN")):
        estimator.ridge = 0.0
    return state


def pickled_state(state: dict[str, Any]) -> dict[str, Any]:
    """Take the private attributes out of an estimator's state, and return them as they would be stored."""
    return {key: {"type": "pickled", "value": state.pop(name)} for name, key in _PICKLED_STATE.items() if name in state}


def old_class(module: str, name: str) -> Any:
    if (tag := PICKLED_NAMES[module].get(name)) is None:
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
        record = (RECORDS.get(self.tag) or class_at(self.tag))(**fields)
        vars(self).update(vars(record))
        self.__class__ = type(record)
