"""A kind of column is one more entry in the list of steps."""

import numpy as np

from geomml._columns.encoder import STEPS
from geomml._columns.numbers import fit_numbers
from geomml._predictor import fit
from geomml._predictor.examples import Examples, Recipe
from geomml._tables.read import table_from_arrays
from tests.support import blobs


def test_a_step_is_told_the_target_and_the_folds_that_judge_the_rule(monkeypatch):
    (X, y), told, left_out = blobs(150), {}, []

    def spying_step(features, schema, target, folds):
        told.update(labels=target.labels, folds=folds)
        return fit_numbers(features, schema, target, folds)

    def spying_choice(folds, *rest, choose=fit.choose_rule):
        left_out.extend(fold.queries for fold in folds)
        return choose(folds, *rest)

    monkeypatch.setattr(fit, "STEPS", [*STEPS, spying_step])
    monkeypatch.setattr(fit, "choose_rule", spying_choice)
    examples = Examples.of_table(table_from_arrays(X, y))
    rows = fit.fit_model(examples, Recipe(np.random.default_rng(0))).model.space(examples.features)
    assert rows.shape == (150, 2 * X.shape[1])
    assert told["labels"].tolist() == y.tolist()
    assert len(left_out) == 3
    for number, queries in enumerate(left_out):
        np.testing.assert_allclose(np.sort(queries[:, 0]), np.sort(rows[told["folds"] == number, 0]))
