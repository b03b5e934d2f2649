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
from geomml._jobs.linking.evidence import SMALL_TABLE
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

    def inputs(self, coefficients: Sequence[Coefficients], round_number: int, names: Iterable[str]) -> np.ndarray:
        evidence, _ = next(islice(rounds(self.compared, False, coefficients), round_number, None))
        return np.column_stack(np.broadcast_arrays(*(getattr(evidence, name) for name in names)))[self.sample]


def fitted(examples: Sequence[Example], names: Sequence[Iterable[str]]) -> list[dict[str, float]]:
    """Fit the small tables' regression, the first round's, and then the later rounds' on the inputs of each in turn."""
    first, later, small = coefficients = [dict.fromkeys(each, 0.0) for each in names]

    def fit(own: dict[str, float], some: Sequence[Example], round_numbers: Sequence[int]) -> None:
        cases = [(each, each.inputs(coefficients, number, own)) for each in some for number in round_numbers]
        parts = zip(
            *((inputs, each.are_same, each.weights / len(round_numbers)) for each, inputs in cases), strict=True
        )
        model = LogisticRegression(C=1 / RIDGE, fit_intercept=False, solver="newton-cholesky", tol=1e-7)
        own.update(zip(list(own), model.fit(*map(np.concatenate, parts)).coef_[0].round(2).tolist(), strict=True))

    large = [each for each in examples if each.compared.n_rows > SMALL_TABLE]
    fit(small, [each for each in examples if each.compared.n_rows <= SMALL_TABLE], [0])
    fit(first, large, [0])
    for last in range(1, N_ROUNDS + 1):
        fit(later, large, range(1, last + 1))
    return coefficients


if __name__ == "__main__":
    examples = [Example.of(task) for task in training_tasks(Path(sys.argv[1]))]
    for name, names, has_two in [("ONE_TABLE", ONE_TABLE, False), ("TWO_TABLES", TWO_TABLES, True)]:
        print(name, "=", tuple(fitted([each for each in examples if bool(each.task.n_left) == has_two], names)))
