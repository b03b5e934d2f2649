"""The methods that a comparison is asked to try."""

import itertools
from typing import Any

from geomml._api.methods import AUTO, LINEAR, METHODS, checked_method
from geomml._files.options import option

DEFAULTS = (AUTO, "euclidean", "gmml", LINEAR)


def checked_methods(methods: str) -> list[str]:
    """Take names with commas between them, or "all"."""
    names = [name for name in methods.split(",") if name.strip()] or [""]
    return list(METHODS) if methods.strip().lower() == "all" else list(dict.fromkeys(map(checked_method, names)))


def resolved_methods(methods: Any, task: str) -> dict[str, Any]:
    """Return by name each method's `metric`, which is that name or a user's estimator. (name, estimator) names one."""
    methods = DEFAULTS if methods is None else methods
    resolved: dict[str, Any] = {}
    for entry in [methods] if hasattr(methods, "fit") or isinstance(methods, str) else list(methods) or [""]:
        name, estimator = entry if isinstance(entry, tuple) and len(entry) == 2 else (type(entry).__name__, entry)
        if not hasattr(estimator, "fit"):
            resolved |= {each: each for each in _for_task(checked_methods(str(entry)), task)}
            continue
        if isinstance(estimator, type) or not (hasattr(estimator, "transform") or hasattr(estimator, "predict")):
            raise ValueError(f"{estimator!r} is no estimator that can transform or predict. For a class, add ().")
        names = (f"{name}{f'-{number}' * (number > 1)}" for number in itertools.count(1))
        resolved[next(each for each in names if each not in resolved | METHODS)] = estimator
    return resolved


def _for_task(names: list[str], task: str) -> list[str]:
    """A request for every method means every one that suits the task."""
    suited = [name for name in names if METHODS[name].task in (None, task)]
    if len(suited) < len(names) < len(METHODS):
        own = METHODS[name := next(name for name in names if name not in suited)].task
        raise ValueError(f"{name} is for {own} only. Leave it out, or use {option('task', own)}.")
    return suited
