"""Each row's label, judged by a predictor that saw neither the row nor its duplicates."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from geomml._api.methods import LINEAR, fit_settings
from geomml._core.arrays import Floats, Ints, row_blocks, sums_by
from geomml._core.runtime.notices import silenced
from geomml._core.stats.folds import dealt
from geomml._core.stats.labels import encode
from geomml._core.stats.sampling import stratified_sample
from geomml._model.batch import Batch
from geomml._model.fit import fit_model
from geomml._model.model import Model
from geomml._model.training_data import TrainingData
from geomml._tables.table import Table

N_FOLDS = 5
MOST_TRAINING_ROWS, MOST_REFITTED_ROWS = 20_000, 3000
WRONG_VALUES = 0.02  # the share of a continuous target that is taken to be wrong beforehand
Suspects = tuple[Ints, np.ndarray, Floats]  # rows, their likelier class codes or values, and the probabilities of those


def suspects(table: Table, groups: Ints, seed: int, progress: Callable[[str, int, int], None]) -> Suspects:
    """The doubted rows, the likeliest first. Rows of one group are never evidence for one another."""
    rng, n_folds = np.random.default_rng(seed), min(N_FOLDS, int(groups.max()) + 1)
    table, targets, strata, n_classes = replace(table, groups=groups), table.labels, table.codes, len(table.classes)
    first = np.unique(groups, return_index=True)[1]
    folds = dealt(strata[first], rng.random(len(first)), n_folds)[groups]
    likely, probabilities, is_continuous = targets.copy(), np.zeros(len(targets)), not n_classes

    def fitted(train: Ints) -> Model:
        data = TrainingData.of_table(table, train)
        return fit_model(data, fit_settings(data.target, LINEAR, random_state=seed)).model

    for fold in range(n_folds if n_folds > 1 else 0):
        progress("judging labels", fold, n_folds)
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        train = train[stratified_sample(encode(strata[train])[1], MOST_TRAINING_ROWS, rng)]
        if np.bincount(strata[train]).max() < 2:
            continue
        with silenced():
            judges = [fitted(train)]
            if n_classes and len(train) <= MOST_REFITTED_ROWS and (astray := _astray(judges[0])).any():
                judges.append(fitted(train[~astray]))
        # A class that the other rows lack cannot be judged.
        test = test[np.isin(strata[test], strata[train])]
        for part in (test[block] for block in row_blocks(len(test), max(n_classes, table.schema.width))):
            rows = table.features[part]
            if is_continuous:
                likely[part] = Batch(judges[0], rows).answers.predictions
            else:
                all_answers: Any = [Batch(judge, rows).answers.probabilities for judge in judges]
                each = np.prod(all_answers, 0) ** (1 / len(judges))
                best, given = each.max(axis=1), each[np.arange(len(part)), targets[part]]
                likely[part], probabilities[part] = each.argmax(axis=1), best / (best + given)
    if is_continuous:
        probabilities[:] = _probability_of_wrong_value(targets, likely)
    (suspect_rows,) = (probabilities > 0.5 if is_continuous else likely != targets).nonzero()
    errors = np.abs(likely - targets)[suspect_rows] * is_continuous
    suspect_rows = suspect_rows[np.lexsort((-errors, -probabilities[suspect_rows]))]
    return suspect_rows, likely[suspect_rows], probabilities[suspect_rows]


def _astray(model: Model) -> np.ndarray:
    """Which training rows lie amid another class. A class that is over a quarter such rows is not doubted."""
    codes = model.rows.target.labels
    if len(codes) < 50:
        return np.zeros(len(codes), bool)
    astray = (codes[model.predictor.stores[0].row_search.nearest(None, 10)[0]] == codes[:, None]).sum(axis=1) <= 1
    return astray & (sums_by(codes, astray) < 0.25 * sums_by(codes, None))[codes]


def _probability_of_wrong_value(values: Floats, predicted: Floats) -> Floats:
    """Right values have Laplace errors, and a wrong one may lie anywhere in the column's range."""
    errors = np.abs(values - predicted)
    if not (scale := np.quantile(errors, 0.8) / np.log(5) or errors.mean()):
        return errors
    wrong = WRONG_VALUES / (np.ptp(values) or 1)
    return wrong / (wrong + (1 - WRONG_VALUES) * np.exp(-errors / scale) / (2 * scale))
