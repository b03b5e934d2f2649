"""Pickles of format version 1 name private modules that no longer exist. This finder stands in for them on demand."""

import sys
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from geomml._storage.records import upgrades

# The tag of each class that such a pickle may name, by its old module and its old name.
PICKLED_NAMES: dict[str, dict[str, str]] = {
    "_estimators": {},
    "_workflow": {},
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


class OldModules:
    """It is the last finder that Python asks, so it sees only the imports that would otherwise fail."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # It must import nothing, since it may be asked in the middle of any import.
        if not name.startswith("geomml.") or name.removeprefix("geomml.") not in PICKLED_NAMES:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(upgrades(1).old_class, module.__name__[len("geomml.") :])


sys.meta_path.append(OldModules())
