"""The methods by name, and the fit settings that a predictor's parameters stand for."""

import difflib
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.base import clone

from geomml._core.parameters import check_choice, check_count, check_flag, checked_generator
from geomml._files.options import CLASSES, REGRESSION, option
from geomml._learners.estimators import gmml, gmml_cv, itml, lfda, lmnn, local_gmml, mlkr, mmc, nca, sdml
from geomml._model.targets.base import Target
from geomml._model.training_data import FitSettings, KernelSettings

AUTO, LINEAR, BOOSTED, KERNEL = "auto", "local-gmml", "boosted-gmml", "kernel-gmml"
RULES = ("auto", "vote", "kernel", "adjusted", "plain")


@dataclass(frozen=True)
class Method:
    summary: str
    learner: Any = None  # one of geomml's classes, or None for a plain distance
    task: str | None = None  # the only task that it serves, if it does not serve both
    tuning: dict[str, Any] = field(default_factory=dict)  # more parameters, for when validation chooses the rule

    def new_learner(self, seed: Any, n_components: int | None) -> Any:
        """Return an unfitted learner that does not standardise, since its rows will have been scaled."""
        learner = self.learner and self.learner(standardize=False, n_components=n_components)
        return learner.set_params(random_state=seed) if hasattr(learner, "random_state") else learner


# In order of preference: `compare` recommends the first that the best does not clearly beat.
METHODS = {
    AUTO: Method(
        "learned distances, trees and an additive model, weighted by how well each predicts", local_gmml.LocalGMML
    ),
    "euclidean": Method("plain straight-line distance"),
    "manhattan": Method("the sum of the columns' differences"),
    "chebyshev": Method("the largest of the columns' differences"),
    "cosine": Method("the angle between rows, taken as they are"),
    "gmml": Method("a distance learned in closed form from every pair of rows", gmml.GMML),
    # It tunes for a vote of three, which says only roughly what suits the chosen rule, so a sample will do.
    "gmml-cv": Method("GMML with its two settings tuned", gmml_cv.GMMLCV, tuning={"max_scored_rows": 1500}),
    LINEAR: Method("a distance learned from each row's neighbours", local_gmml.LocalGMML),
    "sdml": Method("a learned distance with few links between columns", sdml.SDML),
    "itml": Method("a learned distance that keeps pairs within bounds", itml.ITML),
    "mmc": Method("a learned distance that spreads the classes apart", mmc.MMC),
    "lmnn": Method("a learned distance with a margin around each row", lmnn.LMNN),
    "lfda": Method("a learned distance that keeps each class's clusters apart", lfda.LFDA),
    "mlkr": Method("a distance learned for kernel regression", mlkr.MLKR, task=REGRESSION),
    "nca": Method("scikit-learn's Neighbourhood Components Analysis", nca.NCA),
    KERNEL: Method("a distance learned by a Gaussian process, which also bends each column", local_gmml.LocalGMML),
    BOOSTED: Method("a distance learned from what boosted trees find in each column", local_gmml.LocalGMML),
}


def checked_method(given: str) -> str:
    if (name := given.strip().lower().replace("_", "-")) not in METHODS:
        hint = "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(name, METHODS, 1))
        raise ValueError(f"There is no method {name!r}.{hint} {option('metric')} takes {', '.join(METHODS)}.")
    return name


def fit_settings(
    target: Target,
    metric: Any,
    *,
    rule: str = AUTO,
    n_neighbors: int | str = AUTO,
    ranks: bool | str = AUTO,
    n_components: int | None = None,
    metric_only: bool = False,
    random_state: Any = 0,
    **others: Any,
) -> FitSettings:
    """Check a predictor's parameters, and turn them into settings. `others` are passed on as they are."""
    own = getattr(metric, "_geomml_method", None) if not isinstance(metric, type) else None
    rounds = {"n_rounds": check_count("n_rounds", metric.n_rounds)} if own == KERNEL else {}
    if own:  # BoostedGMML and KernelGMML stand for their methods.
        n_components = metric.n_components if n_components is None else n_components
        metric, random_state = own, metric.random_state
    is_named, rng = isinstance(metric, str), checked_generator(random_state)
    if not is_named and (isinstance(metric, type) or not (hasattr(metric, "fit") and hasattr(metric, "transform"))):
        raise ValueError(f"metric must be one of {', '.join(METHODS)}, or a learner such as GMML(), got {metric!r}.")
    name, seed = checked_method(metric) if is_named else type(metric).__name__, int(rng.integers(2**31))
    method = METHODS[name] if is_named else Method("")
    settings = FitSettings(
        name,
        rng,
        distance=name if is_named and method.learner is None else "euclidean",
        ranks=(False if name == "cosine" else None) if _is_auto(ranks) else check_flag("ranks", ranks),
        rule=check_choice("rule", rule, RULES),
        n_neighbors=None if _is_auto(n_neighbors) else check_count("n_neighbors", n_neighbors),
        metric_only=check_flag("metric_only", metric_only),
        **others,
    )
    n_components = None if n_components is None else check_count("n_components", n_components)
    # Each of these asks for something that only the linear member offers.
    is_linear = rule not in (AUTO, "adjusted") or settings.n_neighbors or n_components or metric_only or ranks is False
    trees = name == BOOSTED or (name == AUTO and (rule == "adjusted" or (False if is_linear else None)))
    settings = replace(settings, trees=trees, kernel=KernelSettings(n_components, seed, **rounds))
    _check_combination(settings, method, target, n_components)
    if not is_named:
        sizes = {"n_components": n_components} if n_components and hasattr(metric, "n_components") else {}
        return replace(settings, learner=clone(metric).set_params(**sizes))
    if method.learner is local_gmml.LocalGMML and (trees or not settings.is_plain):
        learner = method.new_learner(seed, n_components).set_params(**target.default_learner_settings)
        return replace(settings, learner=learner, fold_settings={"n_rounds": learner.n_rounds - 1})
    learner = method.new_learner(random_state, n_components)
    if isinstance(learner, gmml_cv.GMMLCV):
        learner.set_params(**{"n_neighbors": n_neighbors} if settings.is_plain and target.n_classes else method.tuning)
    return replace(settings, learner=learner)


def _check_combination(settings: FitSettings, method: Method, target: Target, n_components: int | None) -> None:
    name, rule = settings.method, settings.rule
    if method.task not in (None, CLASSES if target.n_classes else REGRESSION):
        raise ValueError(
            f"{name} is for {method.task} only. Name another method, or use {option('task', method.task)}."
        )
    if n_components and name in METHODS and method.learner is None:
        raise ValueError(f"{option('n_components')} needs a method that learns, such as gmml; {name} does not.")
    if rule == "kernel" and name == "chebyshev":
        raise ValueError("rule='kernel' has no valid kernel under Chebyshev distance. Use rule='vote'.")
    if rule == "adjusted" and not settings.trees:
        raise ValueError("rule='adjusted' needs the trees' trend. Use it with metric='boosted-gmml' or 'auto'.")
    if rule == "plain" and not settings.n_neighbors:
        raise ValueError("rule='plain' has no validation rows to choose the size of its vote. Set n_neighbors.")
    if settings.trees and settings.metric_only:
        raise ValueError(
            f"The trees of {BOOSTED} split between training values and would give some away, so it cannot be "
            f"saved with {option('metric_only', True)}. Use {LINEAR}."
        )


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == AUTO
