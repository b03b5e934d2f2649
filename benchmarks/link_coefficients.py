"""Fit the coefficients in `geomml/_jobs/linking/probabilities.py`, and print them. Give the folder of tables."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from benchmarks.link_tasks import Task, training_tasks
from geomml._files.options import UNLABELLED, ReadOptions
from geomml._jobs.linking.api import read_tables
from geomml._jobs.linking.columns import paired_columns
from geomml._jobs.linking.comparisons import Comparisons
from geomml._jobs.linking.linkage import distinct_rows
from geomml._jobs.linking.probabilities import N_ROUNDS, ONE_TABLE, TWO_TABLES, Coefficients, rounds

# Beside a variation, a public set of one table or of two weighs this much, and an ordinary table this much.
REAL_WEIGHTS, TABLE_WEIGHT = (8.0, 24.0), 0.4
RIDGE = 0.02


@dataclass(frozen=True)
class Example:
    """A task's candidate pairs, and a weighted sample of them in which each task's matches weigh about alike."""

    task: Task
    compared: Comparisons
    sample: np.ndarray
    are_same: np.ndarray
    weights: np.ndarray

    @staticmethod
    def of(task: Task) -> "Example":
        tables = read_tables(task.tables, ReadOptions(task=UNLABELLED))
        copies, fields, n_left = distinct_rows(tables, paired_columns(tables, ()), None)
        compared = Comparisons.of(fields, n_left)
        are_same = np.equal(*task.entities[copies.firsts][compared.pairs])
        # All of the most similar wrong pairs are kept, and few of the others.
        places = np.argsort(np.argsort(-compared.cosines * ~are_same))
        chances = np.minimum(np.where(are_same, 1000 / (are_same.sum() + 1), 1000 / (places + 1)), 1)
        (sample,) = (np.random.default_rng(0).random(len(chances)) < chances).nonzero()
        # A variation in which no threshold could do well says little about where one should lie.
        weight = max(average_precision_score(are_same, compared.cosines), 0.1) if are_same.any() else 0.5
        weight = (
            weight * (TABLE_WEIGHT if task.source.startswith("tables") else 1)
            if task.variation
            else REAL_WEIGHTS[task.n_left > 0]
        )
        return Example(task, compared, sample, are_same[sample], weight / chances[sample] / (are_same.sum() + 10))

    def inputs(self, coefficients: Sequence[Coefficients], number: int) -> np.ndarray:
        """Return the sample's inputs to one round."""
        evidence, _ = next(islice(rounds(self.compared, False, coefficients), number, None))
        columns = [getattr(evidence, name) for name in coefficients[min(number, 1)]]
        return np.column_stack(np.broadcast_arrays(*columns))[self.sample]


def fitted(examples: Sequence[Example], names: Sequence[Iterable[str]]) -> list[dict[str, float]]:
    """Fit the first round, and then the later ones on the inputs of each in turn."""
    coefficients, later = [dict.fromkeys(each, 0.0) for each in names], []
    labels, weights = (np.concatenate([getattr(each, name) for each in examples]) for name in ("are_same", "weights"))
    for number in range(N_ROUNDS + 1):
        inputs = [*later, np.vstack([each.inputs(coefficients, number) for each in examples])]
        later = inputs if number else []
        model = LogisticRegression(C=1 / RIDGE, fit_intercept=False, solver="newton-cholesky", tol=1e-7)
        model.fit(np.vstack(inputs), np.tile(labels, len(inputs)), np.tile(weights, len(inputs)) / len(inputs))
        own = coefficients[min(number, 1)]
        own.update(zip(list(own), model.coef_[0].round(2).tolist(), strict=True))
    return coefficients


if __name__ == "__main__":
    examples = [Example.of(task) for task in training_tasks(Path(sys.argv[1]))]
    for name, names, has_two in [("ONE_TABLE", ONE_TABLE, False), ("TWO_TABLES", TWO_TABLES, True)]:
        print(name, "=", tuple(fitted([each for each in examples if bool(each.task.n_left) == has_two], names)))
