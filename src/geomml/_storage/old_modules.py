"""Pickles of format version 1 name private modules that no longer exist. This finder stands in for them on demand."""

import sys
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from geomml._storage.records import upgrades


class OldModules:
    """It is the last finder that Python asks, so it sees only the imports that would otherwise fail."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("geomml._") or "__" in name or name[len("geomml.") :] not in upgrades(1).PICKLED_NAMES:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(upgrades(1).old_class, module.__name__[len("geomml.") :])


sys.meta_path.append(OldModules())
