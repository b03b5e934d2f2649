"""The stable form: every tag and field that a model file or a pickle can hold.

Tags and field names, on the left, are the format. Changing one needs a new version and an entry in `upgrades`.
Modules, classes and attributes, on the right, may change freely. They are named rather than imported, so that
opening a file loads only what it holds.
"""

from functools import cache
from importlib import import_module
from typing import Any

VERSION = 2


class Record:
    """A dataclass, and the attribute that holds each stored field."""

    def __init__(self, home: str, /, **fields: str) -> None:
        self.home, self.fields = home, fields


_PREDICTOR = {
    "embedding": "embedding",
    "cases": "cases",
    "rule": "rule",
    "calibration": "calibration",
    "spacings": "spacings",
    "stretch": "stretch",
}
RECORDS = {
    "metric": Record("_estimators.metric:FittedMetric", linear_map="linear_map", variance="variance"),
    "distance_function": Record("_estimators.metric:DistanceFunction", linear_map="linear_map"),
    "dense_map": Record("_core.matrices.linear_map:DenseMap", components="components"),
    "factored_map": Record(
        "_core.matrices.linear_map:FactoredMap", scale="scale", rest="rest", basis="basis", core="core"
    ),
    "dense_basis": Record("_core.matrices.span:DenseBasis", vectors="vectors"),
    "sparse_basis": Record("_core.matrices.span:SparseBasis", mixing="mixing", rows="rows"),
    "stream": Record("_estimators.class_stream:ClassStream", classes="classes", statistics="statistics"),
    "class_statistics": Record(
        "_core.stats.moments:ClassStatistics",
        origin="origin",
        totals="totals",
        means="means",
        scatters="scatters",
        factors="factors",
        squared_weight="squared_weight",
        whole_weights="whole_weights",
    ),
    "closed_form": Record(
        "_estimators.class_stream:ClosedForm",
        t="t",
        regularization="regularization",
        prior="prior",
        n_components="n_components",
    ),
    "predictor": Record("_neighbors.predictor:Predictor", **_PREDICTOR),
    "embedding": Record("_neighbors.predictor:Embedding", ranks="ranks", metric="metric", unit_length="unit_length"),
    "rank_map": Record("_core.stats.ranks:RankMap", knots="knots", values="values"),
    "cases": Record(
        "_neighbors.cases:Cases",
        points="points",
        places="places",
        targets="targets",
        weights="weights",
        copies="copies",
        n_classes="n_classes",
        distance="distance",
    ),
    "vote": Record("_neighbors.rules.vote:Vote", size="size"),
    "kernel_rule": Record(
        "_neighbors.rules.kernel:KernelRule",
        shape="shape",
        ridge="ridge",
        unit="unit",
        centres="centres",
        members="members",
        means="means",
        coefficients="coefficients",
    ),
    "calibration": Record("_core.stats.calibration:Calibration", coefficients="coefficients", newcomers="newcomers"),
    "intervals": Record(
        "_core.stats.calibration:Intervals", errors="errors", shares="shares", typical_spread="typical_spread"
    ),
    "schema": Record(
        "_tables.columns.schema:Schema",
        columns="columns",
        label="label",
        numeric="numeric",
        categorical="categorical",
        set_aside="set_aside",
        identifier="identifier",
        has_header="has_header",
        decimal="decimal",
        missing="missing",
        keep_case="keep_case",
        task="task",
        label_type="label_type",
        bounds="bounds",
    ),
    "encoder": Record("_tables.columns.encode:Encoder", mean="mean", unit="unit", shares="shares"),
    "encoding": Record("_tables.table_encoder:Encoding", schema="schema", encoder="encoder"),
    "features": Record("_tables.features:Features", numeric="numeric", categorical="categorical", wild="wild"),
    "references": Record("_workflow.model.plain_vote:References", rows="rows", codes="codes", ids="ids"),
    "plain_vote": Record("_workflow.model.plain_vote:PlainVote", size="size"),
    "plain_predictor": Record("_workflow.model.plain_vote:PlainPredictor", **_PREDICTOR),
    "table_model": Record(
        "_workflow.model.table_model:TableModel",
        method="method",
        classes="classes",
        estimator="estimator",
        schema="schema",
        encoder="encoder",
        embedding="embedding",
        distance="distance",
        k="k",
        scoring="scoring",
        training_rows="training_rows",
        predictor="predictor",
        ids="ids",
        originals="originals",
    ),
}

# An estimator's parameters and fitted attributes are public, so they are stored under their own names.
ESTIMATORS = {
    "GMML": "_estimators.learners.gmml:GMML",
    "GMMLCV": "_estimators.learners.gmml_cv:GMMLCV",
    "ITML": "_estimators.learners.itml:ITML",
    "LFDA": "_estimators.learners.lfda:LFDA",
    "LMNN": "_estimators.learners.lmnn:LMNN",
    "LocalGMML": "_estimators.learners.local_gmml:LocalGMML",
    "MetricClassifier": "_estimators.predictors.classifier:MetricClassifier",
    "MetricRegressor": "_estimators.predictors.regressor:MetricRegressor",
    "MLKR": "_estimators.learners.mlkr:MLKR",
    "MatchGMML": "_estimators.learners.match_gmml:MatchGMML",
    "MMC": "_estimators.learners.mmc:MMC",
    "NCA": "_estimators.learners.nca:NCA",
    "QuadrupletLSML": "_estimators.learners.lsml:QuadrupletLSML",
    "RCA": "_estimators.learners.rca:RCA",
    "SDML": "_estimators.learners.sdml:SDML",
    "TableEncoder": "_tables.table_encoder:TableEncoder",
    "TripletSCML": "_estimators.learners.scml:TripletSCML",
    "PairGMML": "pairs:PairGMML",
    "PairITML": "pairs:PairITML",
    "PairMMC": "pairs:PairMMC",
    "PairSDML": "pairs:PairSDML",
}
ESTIMATOR_STATE = {
    "metric": "_metric",
    "stream": "_stream",
    "pending": "_pending",
    "predictor": "_predictor",
    "encoding": "_encoding",
}
UNSTORED_STATE = ("_points",)


class FromNewerRelease(Exception):
    """The message is a name that this release does not know."""


def is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def class_at(home: str) -> Any:
    module, _, name = home.partition(":")
    return getattr(import_module(f"geomml.{module}"), name)


def tag_of(value: object) -> str | None:
    """A key of RECORDS or of ESTIMATORS. A subclass has none."""
    return _tags().get(f"{type(value).__module__}:{type(value).__qualname__}")


@cache
def _tags() -> dict[str, str]:
    homes = ESTIMATORS | {tag: record.home for tag, record in RECORDS.items()}
    return {f"geomml.{home}": tag for tag, home in homes.items()}
