"""Values as JSON and plain arrays, and back.

A JSON object stands for a typed value: {"type": tag, ...}. Only the types here and in `records` can come out.
"""

import datetime
import inspect
import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from geomml._core.arrays import is_tensor, to_host
from geomml._core.runtime.notices import warn
from geomml._storage import records
from geomml._storage.records import (
    ESTIMATOR_STATE,
    ESTIMATORS,
    RECORDS,
    VERSION,
    FromNewerRelease,
    class_at,
    tag_of,
    upgrades,
)

_TIMES: dict[str, Any] = {"datetime": datetime.datetime, "date": datetime.date}


class Unstorable(TypeError):
    """Only a pickle could hold this value."""


@dataclass(frozen=True)
class Writer:
    """Arrays are added to `arrays`. With None it writes for a pickle, and leaves what is not geomml's as it is."""

    arrays: dict[str, np.ndarray] | None
    _names: dict[int, str] = field(default_factory=dict)
    _joined: dict[int, tuple[Any, ...]] = field(default_factory=dict)

    def __call__(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return value
        if isinstance(value, list):
            return self._pieces(value) if self.arrays is not None and _are_vectors(value) else list(map(self, value))
        if isinstance(value, tuple | range):
            return {"type": "tuple", "items": self(list(value))}
        if isinstance(value, dict):
            return {"type": "dict", "keys": self(list(value)), "values": self(list(value.values()))}
        if (tag := tag_of(value)) in RECORDS:
            return {"type": tag} | {each.name: self(getattr(value, each.name)) for each in fields(value)}
        if self.arrays is None:
            return {"type": "pickled", "value": value}
        return self._estimator(tag, value) if tag else self._foreign(value, self.arrays)

    def _pieces(self, vectors: list[np.ndarray]) -> dict[str, Any]:
        """A member of the archive for each of a wide table's columns would be slow to open."""
        # The list is kept, so that its id is not given to another.
        if id(vectors) not in self._joined:
            self._joined[id(vectors)] = vectors, np.concatenate(vectors), np.array(list(map(len, vectors)))
        _, values, sizes = self._joined[id(vectors)]
        return {"type": "pieces", "values": self(values), "sizes": self(sizes)}

    def _estimator(self, tag: str, estimator: Any) -> dict[str, Any]:
        # Asking solves a stream that is pending, if it can be solved.
        estimator.__sklearn_is_fitted__()
        state, parameters = vars(estimator), {}
        attributes = {name: self(value) for name, value in state.items() if records.is_fitted_attribute(name)}
        for name, value in estimator.get_params(deep=False).items():
            try:
                parameters[name] = self(value)
            except Unstorable as error:
                warn(
                    f"{name} is a {error}, which a model file cannot hold. The loaded model has the same metric, "
                    f"and the default {name} for a refit."
                )
        try:
            kept = (
                key for key, name in ESTIMATOR_STATE.items() if name in state and key not in estimator._unsaved_state()
            )
            private = {key: self(state[ESTIMATOR_STATE[key]]) for key in kept}
        except Unstorable as error:
            if ESTIMATOR_STATE["stream"] not in state or ESTIMATOR_STATE["metric"] not in state:
                raise
            warn(f"Labels of type {error} cannot be stored, so partial_fit cannot carry on from the loaded model.")
            private = {"metric": self(state[ESTIMATOR_STATE["metric"]])}
        return {"type": "estimator", "class": tag, "parameters": parameters, "attributes": attributes, **private}

    def _foreign(self, value: Any, arrays: dict[str, np.ndarray]) -> Any:
        if isinstance(value, np.generic) and not isinstance(value.item(), np.generic):
            return self(value.item())
        if isinstance(value, float):
            return {"type": "float", "text": repr(value)}
        if isinstance(value, bytes):
            return {"type": "bytes", "text": value.hex()}
        if type(value) in _TIMES.values():
            return {"type": type(value).__name__, "text": value.isoformat()}
        if hasattr(value, "tocsr"):
            rows = value.tocsr()
            parts = self([rows.data, rows.indices, rows.indptr])
            return {"type": "csr", "shape": self(list(rows.shape)), "parts": parts}
        if is_tensor(value) or hasattr(value, "__array__"):
            array = to_host(value)
            if array.dtype.hasobject:
                return {"type": "objects", "items": self(array.tolist())}
            # Parts that share an array, as a model and its learner do, store it once.
            name = self._names.setdefault(id(array), f"array{len(arrays)}")
            arrays[name] = array
            return {"type": "array", "name": name}
        if _splitter(type(value).__name__) is type(value):
            # Repeated splitters keep some of their arguments in `cvargs`.
            known, names = vars(value) | getattr(value, "cvargs", {}), inspect.signature(type(value)).parameters
            if all(name in known for name in names):
                arguments = {name: self(known[name]) for name in names}
                return {"type": "splitter", "class": type(value).__name__, "arguments": arguments}
        raise Unstorable(type(value).__name__)


@dataclass(frozen=True)
class Reader:
    """The reverse of `Writer`, for what any format version wrote."""

    arrays: dict[str, np.ndarray] | None
    version: int

    def __call__(self, stored: Any) -> Any:
        if isinstance(stored, list):
            return list(map(self, stored))
        if not isinstance(stored, dict):
            return stored
        match stored["type"]:
            case "pickled" if self.arrays is None:
                return stored["value"]
            case "array" if self.arrays is not None:
                return self.arrays[stored["name"]]
            case "pieces":
                return np.split(self(stored["values"]), np.cumsum(self(stored["sizes"]))[:-1])
            case "estimator":
                return self._estimator(stored)
            case "splitter":
                return _built(_known(stored["class"], _splitter(stored["class"])), self.each(stored["arguments"]))
            case "float":
                return float(stored["text"])
            case "tuple":
                return tuple(self(stored["items"]))
            case "dict":
                return dict(zip(self(stored["keys"]), self(stored["values"]), strict=True))
            case "bytes":
                return bytes.fromhex(stored["text"])
            case "date" | "datetime":
                return _TIMES[stored["type"]].fromisoformat(stored["text"])
            case "objects":
                return np.fromiter(self(stored["items"]), dtype=object, count=len(stored["items"]))
            case "csr":
                from scipy import sparse

                rows = sparse.csr_array(tuple(self(stored["parts"])), shape=tuple(stored["shape"]))
                rows.check_format(full_check=True)
                return rows
        tag, content = stored["type"], self.each({key: stored[key] for key in stored if key != "type"})
        if self.version < VERSION and (old := upgrades(self.version).RECORDS.get(tag)):
            return old(**content)
        return _built(class_at(_known(tag, tag if tag in RECORDS else None)), content)

    def each(self, stored: dict[str, Any]) -> dict[str, Any]:
        return {name: self(value) for name, value in stored.items()}

    def restore_state(self, estimator: Any, stored: dict[str, Any]) -> None:
        """Give an estimator, which has its parameters and public attributes already, its private state."""
        state = self.each(stored)
        state = upgrades(self.version).upgraded_state(estimator, state) if self.version < VERSION else state
        vars(estimator).update({_known(key, ESTIMATOR_STATE.get(key)): value for key, value in state.items()})

    def _estimator(self, stored: dict[str, Any]) -> Any:
        tag, public = stored["class"], ("type", "class", "parameters", "attributes")
        kind = class_at(_known(tag, tag if tag in ESTIMATORS else None))
        estimator, attributes = _built(kind, self.each(stored["parameters"])), self.each(stored["attributes"])
        vars(estimator).update({name: value for name, value in attributes.items() if records.is_fitted_attribute(name)})
        self.restore_state(estimator, {key: value for key, value in stored.items() if key not in public})
        return estimator


def _are_vectors(values: list[Any]) -> bool:
    return len(values) > 1 and all(type(v) is np.ndarray and v.ndim == 1 and v.dtype == np.float64 for v in values)


def _known(name: str, meaning: Any) -> Any:
    if meaning is None:
        raise FromNewerRelease(name)
    return meaning


def _built(kind: Any, arguments: dict[str, Any]) -> Any:
    parameters = inspect.signature(kind).parameters
    for name in arguments:
        _known(name, parameters.get(name))
    return kind(**arguments)


def _splitter(name: str) -> Any:
    """One of scikit-learn's public splitters, or None."""
    from sklearn import model_selection

    found = getattr(model_selection, name, None) if name in model_selection.__all__ else None
    return found if hasattr(found, "get_n_splits") else None
