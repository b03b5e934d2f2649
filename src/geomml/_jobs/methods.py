"""The methods by name, simplest first."""

import difflib
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from geomml import GMML, GMMLCV, ITML, LFDA, LMNN, MLKR, MMC, SDML, BoostedGMML, LocalGMML
from geomml._files.options import CLASSES, REGRESSION, option
from geomml._learners.base.learner import MetricLearner
from geomml._learners.estimators.nca import NCA
from geomml._predictor.examples import Recipe
from geomml._predictor.metric_choice import PROBED_POINTS, suits_trees
from geomml._predictor.targets.base import Target
from geomml._tables.table import Table


@dataclass(frozen=True)
class NamedMethod:
    summary: str
    learner: Any = None  # one of geomml's classes, or a user's unfitted estimator
    distance: str = "euclidean"  # between the learner's outputs
    task: str | None = None  # the only one that it serves
    settings: dict[str, Any] = field(default_factory=dict)  # the learner's, where left-out rows choose the rule

    def recipe(self, target: Target, k: int | None, seed: int, n_components: int | None) -> Recipe:
        """For a plain vote of k or, with no k, for the rule that `MetricClassifier` would choose.

        That rule's learner gets ranked columns. A plain distance never does, so that it stays what its name says.
        """
        if self.learner is BoostedGMML or isinstance(self.learner, BoostedGMML):
            recipe = Recipe(np.random.default_rng(seed), ranks=None, rule="plain" if k else "auto", n_neighbors=k)
            return recipe.with_default_learner(target, n_components or self.learner.n_components, trees=True)
        recipe = Recipe(np.random.default_rng(seed), self.new_learner(seed, n_components), self.distance)
        if self.task not in (None, CLASSES if target.n_classes else REGRESSION):
            raise ValueError(f"This method is for {self.task} only. Name another, or use {option('task', self.task)}.")
        if k and isinstance(recipe.learner, GMMLCV) and target.n_classes:
            recipe.learner.set_params(n_neighbors=k)
        if k or self.learner is None:
            return replace(recipe, rule="plain" if k else "auto", n_neighbors=k)
        recipe = replace(recipe, learner=recipe.learner.set_params(**self.settings), ranks=None)
        return recipe.with_default_learner(target, n_components) if self.learner is LocalGMML else recipe

    def new_learner(self, seed: int, n_components: int | None) -> Any:
        """None for a plain distance. The column steps have scaled the rows that it will get."""
        if not isinstance(self.learner, type):
            learner = None if self.learner is None else clone(self.learner)
            has_outputs = n_components is not None and hasattr(learner, "n_components")
            return learner.set_params(n_components=n_components) if learner is not None and has_outputs else learner
        learner = self.learner().set_params(standardize=False, n_components=n_components)
        return learner.set_params(random_state=seed) if "random_state" in learner.get_params() else learner

    @property
    def is_predictor(self) -> bool:
        """A user's classifier or regressor, which needs no rule."""
        return not isinstance(self.learner, type | None) and (is_classifier(self.learner) or is_regressor(self.learner))

    @property
    def solves(self) -> bool:
        return isinstance(self.learner, type | MetricLearner)


FEW_CLASSES = 5
BOOSTED = "boosted-gmml"
METHODS = {
    "euclidean": NamedMethod("plain straight-line distance"),
    "manhattan": NamedMethod("the sum of the columns' differences", distance="manhattan"),
    "chebyshev": NamedMethod("the largest of the columns' differences", distance="chebyshev"),
    "gmml": NamedMethod("a distance learned in closed form from every pair of rows", GMML),
    # It tunes for a vote of three, which says only roughly what suits the chosen rule, so a sample will do.
    "gmml-cv": NamedMethod("GMML with its two settings tuned", GMMLCV, settings={"max_scored_rows": 1500}),
    "local-gmml": NamedMethod("a distance learned from each row's neighbours", LocalGMML),
    "sdml": NamedMethod("a learned distance with few links between columns", SDML),
    "itml": NamedMethod("a learned distance that keeps pairs within bounds", ITML),
    "mmc": NamedMethod("a learned distance that spreads the classes apart", MMC),
    "lmnn": NamedMethod("a learned distance with a margin around each row", LMNN),
    "lfda": NamedMethod("a learned distance that keeps each class's clusters apart", LFDA),
    "mlkr": NamedMethod("a distance learned for kernel regression", MLKR, task=REGRESSION),
    "nca": NamedMethod("scikit-learn's Neighbourhood Components Analysis", NCA),
    BOOSTED: NamedMethod("a distance learned from what boosted trees find in each column", BoostedGMML),
}
DEFAULTS = ("euclidean", "manhattan", "chebyshev", "gmml", "gmml-cv", "local-gmml", BOOSTED)


def defaults_for(table: Table) -> list[str]:
    # Each class takes trees of its own, which on a small table would cost far more than all the other methods.
    is_costly = len(table.classes) > FEW_CLASSES and len(table.codes) <= PROBED_POINTS
    is_suited = suits_trees(table.features, len(table.classes), table.schema.width) and not is_costly
    return [name for name in DEFAULTS if is_suited or name != BOOSTED]


def checked_methods(methods: str | Iterable[str] | None) -> list[str]:
    """Takes names, a string of names with commas, or "all"."""
    if methods is None:
        return list(DEFAULTS)
    given = methods.split(",") if isinstance(methods, str) else methods
    names = [name for entry in given if (name := str(entry).strip().lower().replace("_", "-"))]
    if names == ["all"]:
        return list(METHODS)
    for name in names or [""]:
        if name not in METHODS:
            hint = "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(name, METHODS, 1))
            raise ValueError(f"There is no method {name!r}.{hint} The methods are {', '.join(METHODS)}.")
    return list(dict.fromkeys(names))


def _for_task(names: list[str], task: str) -> list[str]:
    """A request for every method means every one that suits the task."""
    suited = [name for name in names if METHODS[name].task in (None, task)]
    if len(suited) < len(names) < len(METHODS):
        name = next(name for name in names if name not in suited)
        raise ValueError(
            f"{name} is for {METHODS[name].task} only. Leave it out, or use {option('task', METHODS[name].task)}."
        )
    return suited


def resolved_methods(methods: Any, task: str) -> dict[str, NamedMethod]:
    """As `checked_methods`, with estimators and (name, estimator) among the names."""
    if isinstance(methods, list) and methods and all(isinstance(entry, str) for entry in methods):
        methods = ",".join(methods)
    entries = [methods] if hasattr(methods, "fit") or isinstance(methods, str | None) else list(methods)
    resolved: dict[str, NamedMethod] = {}
    for entry in entries or [""]:
        name, estimator = entry if isinstance(entry, tuple) and len(entry) == 2 else (type(entry).__name__, entry)
        if not hasattr(estimator, "fit"):
            resolved |= {
                each: METHODS[each] for each in _for_task(checked_methods(entry if entry is None else str(entry)), task)
            }
            continue
        if isinstance(estimator, type) or not (hasattr(estimator, "transform") or hasattr(estimator, "predict")):
            raise ValueError(f"{estimator!r} is no estimator that can transform or predict. For a class, add ().")
        names = (f"{name}{f'-{number}' * (number > 1)}" for number in itertools.count(1))
        resolved[next(each for each in names if each not in resolved | METHODS)] = NamedMethod(
            "your estimator", estimator
        )
    return resolved
