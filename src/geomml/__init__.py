"""Distance metric learning, built on Geometric Mean Metric Learning.

Names are imported on first use, so that ``geomml --help`` does not wait for scikit-learn.
"""

from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from geomml._core.runtime import forking as _forking  # noqa: F401  (so that it sees every fork from now on)
from geomml._storage import old_modules as _old_modules  # noqa: F401  (so that old pickles find their classes)
from geomml._storage import records as _records

if TYPE_CHECKING:
    from geomml import datasets as datasets
    from geomml import metric_learn as metric_learn
    from geomml import pairs as pairs
    from geomml import plot as plot
    from geomml import retrieval as retrieval
    from geomml import spd as spd
    from geomml._api.boosted_gmml import BoostedGMML as BoostedGMML
    from geomml._api.classifier import MetricClassifier as MetricClassifier
    from geomml._api.fit import fit as fit
    from geomml._api.kernel_gmml import KernelGMML as KernelGMML
    from geomml._api.neighbors import MetricNeighbors as MetricNeighbors
    from geomml._api.regressor import MetricRegressor as MetricRegressor
    from geomml._api.table_encoder import TableEncoder as TableEncoder
    from geomml._jobs.comparison.compare import compare as compare
    from geomml._jobs.comparison.result import Comparison as Comparison
    from geomml._jobs.linking.api import dedupe as dedupe
    from geomml._jobs.linking.api import link as link
    from geomml._learners.estimators.gmml import GMML as GMML
    from geomml._learners.estimators.gmml_cv import GMMLCV as GMMLCV
    from geomml._learners.estimators.itml import ITML as ITML
    from geomml._learners.estimators.lfda import LFDA as LFDA
    from geomml._learners.estimators.lmnn import LMNN as LMNN
    from geomml._learners.estimators.local_gmml import LocalGMML as LocalGMML
    from geomml._learners.estimators.mlkr import MLKR as MLKR
    from geomml._learners.estimators.mmc import MMC as MMC
    from geomml._learners.estimators.rca import RCA as RCA
    from geomml._learners.estimators.sdml import SDML as SDML
    from geomml._neighbors.index import NeighborIndex as NeighborIndex
    from geomml._saving.model_file import load as load
    from geomml._saving.model_file import save as save
    from geomml._tables.read import read_table as read_table

__version__ = "0.2.0"

_HOMES = _records.TOP_LEVEL_ESTIMATORS | {
    "Comparison": "_jobs.comparison.result:Comparison",
    "NeighborIndex": "_neighbors.index:NeighborIndex",
    "compare": "_jobs.comparison.compare:compare",
    "dedupe": "_jobs.linking.api:dedupe",
    "fit": "_api.fit:fit",
    "link": "_jobs.linking.api:link",
    "load": "_saving.model_file:load",
    "read_table": "_tables.read:read_table",
    "save": "_saving.model_file:save",
}
__all__ = [*_HOMES, "datasets", "metric_learn", "pairs", "plot", "retrieval", "spd"]  # noqa: PLE0604


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return resolve_name(f"geomml.{_HOMES[name]}")
    if name in __all__:
        return import_module(f"geomml.{name}")
    raise AttributeError(f"module 'geomml' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
