"""Distance metric learning, built on Geometric Mean Metric Learning.

Names are imported on first use, so that ``geomml --help`` does not wait for scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from geomml._core.runtime import forking as _forking  # noqa: F401  (so that it sees every fork from now on)
from geomml._storage import version_1 as _version_1

if TYPE_CHECKING:
    from geomml import datasets, metric_learn, pairs, plot, retrieval, spd
    from geomml._columns.table_encoder import TableEncoder
    from geomml._estimators.learners.gmml import GMML
    from geomml._estimators.learners.gmml_cv import GMMLCV
    from geomml._estimators.learners.itml import ITML
    from geomml._estimators.learners.lfda import LFDA
    from geomml._estimators.learners.lmnn import LMNN
    from geomml._estimators.learners.local_gmml import LocalGMML
    from geomml._estimators.learners.mlkr import MLKR
    from geomml._estimators.learners.mmc import MMC
    from geomml._estimators.learners.rca import RCA
    from geomml._estimators.learners.sdml import SDML
    from geomml._neighbors.index import NeighborIndex
    from geomml._predictor.estimators.classifier import MetricClassifier
    from geomml._predictor.estimators.regressor import MetricRegressor
    from geomml._storage.model_file import load, save
    from geomml._tables.read import read_table
    from geomml._workflow.comparison.compare import compare
    from geomml._workflow.comparison.result import Comparison

__version__ = "0.2.0"

__all__ = [
    "GMML",
    "GMMLCV",
    "ITML",
    "LFDA",
    "LMNN",
    "MLKR",
    "MMC",
    "RCA",
    "SDML",
    "Comparison",
    "LocalGMML",
    "MetricClassifier",
    "MetricRegressor",
    "NeighborIndex",
    "TableEncoder",
    "compare",
    "datasets",
    "load",
    "metric_learn",
    "pairs",
    "plot",
    "read_table",
    "retrieval",
    "save",
    "spd",
]

_HOMES = {
    "GMML": "_estimators.learners.gmml",
    "GMMLCV": "_estimators.learners.gmml_cv",
    "ITML": "_estimators.learners.itml",
    "LFDA": "_estimators.learners.lfda",
    "LMNN": "_estimators.learners.lmnn",
    "LocalGMML": "_estimators.learners.local_gmml",
    "MLKR": "_estimators.learners.mlkr",
    "MMC": "_estimators.learners.mmc",
    "RCA": "_estimators.learners.rca",
    "SDML": "_estimators.learners.sdml",
    "Comparison": "_workflow.comparison.result",
    "NeighborIndex": "_neighbors.index",
    "TableEncoder": "_columns.table_encoder",
    "MetricClassifier": "_predictor.estimators.classifier",
    "MetricRegressor": "_predictor.estimators.regressor",
    "compare": "_workflow.comparison.compare",
    "load": "_storage.model_file",
    "read_table": "_tables.read",
    "save": "_storage.model_file",
}

_version_1.answer_to_old_names()


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"geomml.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"geomml.{name}")
    raise AttributeError(f"module 'geomml' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
