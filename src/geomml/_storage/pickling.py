"""Pickles hold the same tags and fields as model files, so they outlive moved modules and renamed attributes.

Pickles name `restore` and `blank` by this module's path, so neither may ever move.
"""

from typing import Any

from geomml._storage.records import ESTIMATOR_STATE, ESTIMATORS, UNSTORED_STATE, VERSION, class_at, tag_of, upgrades
from geomml._storage.values import Reader, Writer


def restore(version: int, stored: Any) -> Any:
    return _reader(version)(stored)


def blank(tag: str) -> Any:
    if tag not in ESTIMATORS:
        raise ValueError(f"This pickle holds a {tag}, so a newer geomml wrote it. Upgrade geomml.")
    return object.__new__(class_at(tag))


class PicklesAsRecord:
    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (VERSION, Writer(None)(self))


class PicklesAsEstimator:
    def __reduce_ex__(self, protocol: Any) -> Any:
        tag = tag_of(self)
        return (blank, (tag,), self.__getstate__()) if tag else super().__reduce_ex__(protocol)

    def __sklearn_is_fitted__(self) -> bool:
        return any(ESTIMATOR_STATE[key] in vars(self) for key in ("metric", "model", "encoding"))

    def __getstate__(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name not in UNSTORED_STATE}
        private = {key: Writer(None)(plain.pop(name)) for key, name in ESTIMATOR_STATE.items() if name in plain}
        return plain | {"_geomml": (VERSION, private)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        plain = dict(state)
        version, private = plain.pop("_geomml", None) or (1, upgrades(1).pickled_state(plain))
        vars(self).update(plain)
        _reader(version).restore_state(self, private)

    def _unsaved_state(self) -> tuple[str, ...]:
        """The keys of private state that a pickle holds, but that a model file, which may be shared, does not."""
        return ()


def _reader(version: int) -> Reader:
    if version > VERSION:
        raise ValueError(f"This pickle has format version {version}, so a newer geomml wrote it. Upgrade geomml.")
    return Reader(None, version)
