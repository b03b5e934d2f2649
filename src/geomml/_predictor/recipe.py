"""How a model is to be fitted."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from geomml._columns.encoder import Encoder
from geomml._estimators.learners.local_gmml import LocalGMML
from geomml._predictor.targets.base import Target


@dataclass(frozen=True)
class Recipe:
    rng: np.random.Generator
    learner: Any = None  # unfitted, or None for a plain distance
    distance: str = "euclidean"
    ranks: bool | None = False  # None ranks the columns unless the rows are embeddings
    rule: str = "auto"  # "vote" or "kernel" settle the choice. "plain" is a plain vote, with nothing left out.
    n_neighbors: int | None = None  # None leaves the size of the vote to the left-out rows
    fold_settings: dict[str, Any] = field(default_factory=dict)  # parameters of the learner that save time in a fold
    fitted: tuple[Encoder, Any] | None = None  # the encoder and the learner, where a stream has fitted them already

    @property
    def is_plain(self) -> bool:
        return self.rule == "plain"

    def with_default_learner(self, target: Target, n_components: int | None = None) -> Self:
        settings = {"standardize": False, "n_components": n_components, "random_state": int(self.rng.integers(2**31))}
        learner = LocalGMML().set_params(**settings, **target.default_learner_settings)
        return replace(self, learner=learner, fold_settings={"n_rounds": learner.n_rounds - 1})
