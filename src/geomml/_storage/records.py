"""The stable form: the tag of everything that a model file or a pickle can hold.

A record is a dataclass, stored as its tag and its fields, which its own class describes. Changing a tag or a field
needs a new `VERSION`, and a module that reads the old one. Modules and classes may move freely. They are named rather
than imported, so that opening a file loads only what it holds.
"""

from pkgutil import resolve_name
from typing import Any

VERSION = 4

RECORDS = {
    "metric": "_learners.base.learner:FittedMetric",
    "distance_function": "_learners.base.learner:DistanceFunction",
    "dense_map": "_core.matrices.linear_map:DenseMap",
    "factored_map": "_core.matrices.linear_map:FactoredMap",
    "dense_basis": "_core.matrices.linear_map:DenseBasis",
    "sparse_basis": "_core.matrices.linear_map:SparseBasis",
    "stream": "_learners.estimators.gmml:ClassStream",
    "class_statistics": "_core.stats.moments:ClassStatistics",
    "closed_form": "_learners.estimators.gmml:ClosedForm",
    "schema": "_tables.schemas:Schema",
    "features": "_tables.features:Features",
    "row_ids": "_tables.row_ids:RowIds",
    "encoding": "_api.table_encoder:Encoding",
    "encoder": "_columns.encoder:Encoder",
    "numbers": "_columns.numbers:Numbers",
    "categories": "_columns.categories:Categories",
    "gaps": "_columns.missing:MissingIndicators",
    "calendar": "_columns.calendar:Calendar",
    "projections": "_columns.projections:Projections",
    "lookup": "_columns.target_encoding:Lookup",
    "effects": "_columns.target_encoding:Effects",
    "vocabulary": "_columns.vocabulary:Vocabulary",
    "text_effects": "_columns.text:TextEffects",
    "text_sketch": "_columns.text:TextSketch",
    "sparse_columns": "_tables.sparse_columns:SparseColumns",
    "class_labels": "_tables.classes:Classes",
    "rank_map": "_columns.ranks:RankMap",
    "forest": "_trees.forest:Forest",
    "model": "_model.model:Model",
    "predictor": "_model.model:Predictor",
    "member": "_model.member:Member",
    "situations": "_model.situations:Situations",
    "situation": "_model.situations:Situation",
    "backup": "_model.situations:Backup",
    "rows": "_model.rows:StoredRows",
    "space": "_model.space:Space",
    "unit_length": "_model.space:UnitLength",
    "transformer": "_model.space:Transformer",
    "novelty": "_model.novelty:Novelty",
    "classes": "_model.targets.classes:ClassTarget",
    "values": "_model.targets.values:ValueTarget",
    "vote": "_model.rules.vote:Vote",
    "plain_vote": "_model.rules.vote:PlainVote",
    "kernel_rule": "_model.rules.kernel:KernelRule",
    "gaussian_process": "_model.rules.gaussian_process:GaussianProcessRule",
    "process_settings": "_model.rules.gaussian_process:ProcessSettings",
    "trend_rule": "_model.rules.trend:TrendRule",
    "adjusted_cases": "_model.rules.adjusted:AdjustedCases",
    "calibration": "_model.validation.calibration:Probabilities",
    "vote_shares": "_model.validation.calibration:VoteShares",
    "intervals": "_model.validation.intervals:Intervals",
}

# An estimator's parameters and fitted attributes are public, so they are stored under their own names.
TOP_LEVEL_ESTIMATORS = {
    "BoostedGMML": "_api.boosted_gmml:BoostedGMML",
    "GMML": "_learners.estimators.gmml:GMML",
    "GMMLCV": "_learners.estimators.gmml_cv:GMMLCV",
    "ITML": "_learners.estimators.itml:ITML",
    "KernelGMML": "_api.kernel_gmml:KernelGMML",
    "LFDA": "_learners.estimators.lfda:LFDA",
    "LMNN": "_learners.estimators.lmnn:LMNN",
    "LocalGMML": "_learners.estimators.local_gmml:LocalGMML",
    "MetricClassifier": "_api.classifier:MetricClassifier",
    "MetricNeighbors": "_api.neighbors:MetricNeighbors",
    "MetricRegressor": "_api.regressor:MetricRegressor",
    "MLKR": "_learners.estimators.mlkr:MLKR",
    "MMC": "_learners.estimators.mmc:MMC",
    "RCA": "_learners.estimators.rca:RCA",
    "SDML": "_learners.estimators.sdml:SDML",
    "TableEncoder": "_api.table_encoder:TableEncoder",
}
ESTIMATORS = TOP_LEVEL_ESTIMATORS | {
    "MatchGMML": "_learners.estimators.match_gmml:MatchGMML",
    "NCA": "_learners.estimators.nca:NCA",
    "QuadrupletLSML": "pairs:QuadrupletLSML",
    "TripletSCML": "pairs:TripletSCML",
    "PairGMML": "pairs:PairGMML",
    "PairITML": "pairs:PairITML",
    "PairMMC": "pairs:PairMMC",
    "PairSDML": "pairs:PairSDML",
}
ESTIMATOR_STATE = {
    "metric": "_metric",
    "stream": "_stream",
    "pending": "_pending",
    "model": "_model",
    "encoding": "_encoding",
}
UNSTORED_STATE = ("_points",)
_HOMES = RECORDS | ESTIMATORS
_TAGS = {f"geomml.{home}": tag for tag, home in _HOMES.items()}


class FromNewerRelease(Exception):
    """The message is a name that this release does not know."""


def is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def class_at(tag: str) -> Any:
    if tag not in _HOMES:
        raise FromNewerRelease(tag)
    return resolve_name(f"geomml.{_HOMES[tag]}")


def upgrades(version: int) -> Any:
    """Return the module that reads an earlier version."""
    return resolve_name(f"geomml._saving.version_{version}")


def tag_of(value: object) -> str | None:
    """A key of RECORDS or of ESTIMATORS. A subclass has none."""
    return _TAGS.get(f"{type(value).__module__}:{type(value).__qualname__}")
