"""`geomml.compare`: check the request, sample a large table, and cross-validate."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from geomml._core.parameters import check_count, check_flag, check_number
from geomml._core.stats.folds import group_codes
from geomml._core.stats.sampling import stratified_sample
from geomml._files.options import UNLABELLED, listed, option
from geomml._jobs.comparison.baselines import BASELINES
from geomml._jobs.comparison.diagnostics import Diagnostics
from geomml._jobs.comparison.evaluation import MOST_CLASSES_WITH_PROBABILITIES, Progress, Settings, cross_validate
from geomml._jobs.comparison.leaks import leak_warnings
from geomml._jobs.comparison.methods import resolved_methods
from geomml._jobs.comparison.result import Comparison
from geomml._jobs.comparison.scores import NEED_PROBABILITIES
from geomml._jobs.comparison.situations import Layout, group_warning, situation_scores
from geomml._jobs.comparison.splits import splits_of
from geomml._model.situations import NEW_GROUPS
from geomml._model.targets.scoring import checked_scoring
from geomml._tables.audit import audit
from geomml._tables.new_rows import read_new_labelled
from geomml._tables.read import table_from_arrays
from geomml._tables.table import Table

MOST_ROWS = 20_000
IMBALANCED = 0.5  # With a smaller ratio of class sizes, accuracy can be won by ignoring the smaller class.
SEARCH_WORK = 4e10  # rows² × columns, which one method's neighbour searches cost


def compare(
    X: Any,
    y: Any = None,
    methods: str | Iterable[Any] | None = None,
    *,
    k: int | str = "auto",
    folds: int = 5,
    seed: int = 0,
    groups: Any = None,
    n_components: int | None = None,
    time_budget: float = 120.0,
    max_rows: int | None = None,
    progress: Progress | None = None,
    task: str | None = None,
    scoring: str | None = None,
    cv: Any = None,
    test: Any = None,
    baselines: bool = True,
) -> Comparison:
    """How well nearby rows predict the label under each distance, beside baselines, and which distance to use.

    A table with a date is tested on later rows, unless `groups`, `cv` or `test` is given. The recommended method is
    also scored in the table's other situations.

    Parameters
    ----------
    X, y : an array or data frame and its labels, or a table from `read_table` and no y
        NaN is a missing value. A data frame's text columns are read as the command reads them.
    methods : names and estimators, or "all"
        By default auto, euclidean, gmml and local-gmml. An unfitted transformer is scored as a metric, and a
        classifier or regressor as it is. (name, estimator) names one.
    k : "auto" or int
        "auto" scores each distance with the rule that `MetricClassifier` picks. A number is a plain vote.
    folds, seed : int
        Stratified folds, and the seed of all that is drawn.
    groups : array of shape (n_rows,)
        Rows of one group stay in one fold.
    n_components : int
        Outputs that each learner keeps.
    time_budget : float
        Seconds that one method may take over all folds.
    max_rows : int
        A larger table is sampled. By default 20,000, and fewer past 100 columns.
    progress : callable(task, done, total)
    task : "classes" or "regression"
        By default it is guessed from y, with a notice.
    scoring : "accuracy", "balanced_accuracy", "roc_auc", "log_loss" or "f1"; "r2" or "mae"
        By default accuracy or r2. With imbalanced classes and k="auto", balanced accuracy. Only a score that is named
        here is passed on to `fit_model`.
    cv : a scikit-learn splitter, or (train, test) pairs
        In place of `folds`.
    test : a path, a data frame with the label column, or (X, y)
        Train on all of X, and score these rows.
    baselines : bool
        Also score a constant guess, a linear model and gradient boosting.
    """
    size = None if isinstance(k, str) and k == "auto" else check_count("k", k)
    folds, cv = (int(cv), None) if isinstance(cv, int | np.integer) else (folds, cv)
    folds, seed = check_count("folds", folds, 2), check_count("seed", seed, 0)
    time_budget = check_number("time_budget", time_budget, strict=True)
    if max_rows is not None:
        check_count("max_rows", max_rows, 10)
    if cv is not None and test is not None:
        raise ValueError("cv and test each say which rows are tested. Give one of them.")
    table = _table_of(X, y, task)
    if groups is not None:
        table = replace(table, groups=group_codes(groups, len(table.codes)), schema=replace(table.schema, group=None))
    chosen = resolved_methods(methods, table.schema.task)
    table.schema.check_outputs(n_components)
    asked, (scoring, notices) = scoring, _score_for(scoring, table.class_sizes, size)
    if scoring in NEED_PROBABILITIES and len(table.classes) > MOST_CLASSES_WITH_PROBABILITIES:
        raise ValueError(f"{scoring} takes at most {MOST_CLASSES_WITH_PROBABILITIES} classes. Use balanced_accuracy.")

    limit = max_rows or int(np.clip(math.sqrt(SEARCH_WORK / table.schema.width), 2000, MOST_ROWS))
    rows = stratified_sample(table.codes, limit, np.random.default_rng(seed), floor=folds)
    held_out = None if test is None else _test_table(test, table, notices)
    layout = Layout.of(table.subset(rows)) if cv is None and test is None else None
    whole, some = (table, rows) if layout is None else (layout.leading, np.arange(len(rows)))
    splits = splits_of(whole, some, folds, seed, cv, held_out)
    if size and size > (fewest := min(len(train) for train, _ in splits.folds)):
        raise ValueError(f"k={k} is more than the {fewest} rows that a fold trains on. Use a smaller k.")
    if len(rows) < len(table.codes):
        notices.append(
            f"Compared on a {'stratified ' * bool(table.classes)}sample of {len(rows):,} of the "
            f"{len(table.codes):,} rows. {option('max_rows')} sets its size."
        )
    if len(splits.folds) < folds and splits.kind not in ("test", "given"):
        notices.append(f"There are rows, groups or times for only {len(splits.folds)} folds, not {folds}.")
    settings = Settings(size, seed, n_components, scoring, asked, len(splits.folds), time_budget)
    rivals = list(BASELINES) if check_flag("baselines", baselines) else []
    progress = progress or (lambda *_: None)
    diagnostics = Diagnostics(splits, settings, chosen, *cross_validate(splits, chosen, rivals, settings, progress))
    situations = [] if layout is None else situation_scores(layout, diagnostics, progress)
    of_groups = group_warning(situations, scoring, table)
    leaks = [*of_groups, *leak_warnings(splits, layout.columns[NEW_GROUPS] if layout and of_groups else None)]
    return Comparison(table, diagnostics, situations, [*leaks, *audit(table), *notices])


def _score_for(asked: str | None, class_sizes: list[int], k: int | None) -> tuple[str, list[str]]:
    """Return the score to compare by, and a notice if that is not the obvious one."""
    scoring, sizes = checked_scoring(asked, len(class_sizes)), np.array([size for size in class_sizes if size])
    # A plain vote cannot favour a rare class, and among many classes one small one does not make accuracy mislead.
    if asked or k or not class_sizes or np.quantile(sizes, 0.25, method="lower") >= IMBALANCED * sizes.max():
        return scoring, []
    return "balanced_accuracy", [
        f"The classes are imbalanced ({sizes.max():,} rows against {sizes.min():,}), so the score is balanced "
        "accuracy, and the predictions here favour the rarer classes. A saved model gives the most probable class, "
        f"unless you ask for {option('scoring', 'balanced_accuracy')}."
    ]


def _table_of(X: Any, y: Any, task: str | None) -> Table:
    if not isinstance(X, Table):
        table = table_from_arrays(X, y, task=task)
    elif y is not None:
        raise ValueError("A table from read_table holds its own labels. Leave y out, and name methods=.")
    elif (table := X).schema.task != (task or table.schema.task) or table.schema.task == UNLABELLED:
        raise ValueError(f"This table was read as {table.schema.task}. Pass a label and task= to read_table.")
    if table.targets is not None and np.ptp(table.targets) == 0:
        raise ValueError("Every row has the same value to predict, so there is nothing to compare.")
    return table


def _test_table(test: Any, table: Table, notices: list[str]) -> Table:
    X, y = test if isinstance(test, tuple) and len(test) == 2 else (test, None)
    if isinstance(X, Table):
        raise ValueError("test takes a path, a data frame or (X, y), which is then read under the table's columns.")
    held_out = read_new_labelled(X, y, table.schema, table.classes, None if table.in_memory else table.options)
    notices += [f"In the test rows: {text}" for text in held_out.notices]
    if unknown := held_out.classes[len(table.classes) :]:
        if (held_out.codes >= len(table.classes)).all():
            raise ValueError(f"No test row has a class of the training rows. They have {listed(unknown)}.")
        notices.append(f"No training row has the test rows' {listed(unknown)}, so those rows count as wrong.")
    return held_out
