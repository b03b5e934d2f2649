"""Grow boosted trees with LightGBM, and read them into arrays. No other module imports LightGBM."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.runtime.deadline import check_deadline
from geomml._core.runtime.threads import share_out
from geomml._kernels.interface import Splits
from geomml._trees.forest import Forest
from geomml._trees.losses import expected, linear_trend, n_trends_for

# The learning rate rises with the rounds, so noisy labels stop early at a low rate and clean ones finish quickly.
FIRST_RATE, LAST_RATE, DOUBLING_ROUNDS = 0.08, 0.3, 60
MOST_TREES, CHECK_ROUNDS, PATIENCE = 1000, 5, 20
# For early stopping, the validation loss must improve by LEAST_GAIN times its best value so far, and also by
# LEAST_GAIN_A_TREE times the loss of a constant prediction for each tree in a round.
LEAST_GAIN, LEAST_GAIN_A_TREE = 3e-4, 1e-4
LINEAR_RIDGE = 30.0
SETTINGS = {
    "lambda_l2": 5,
    # The folds run on Python threads instead, since OpenMP threads hang in a forked worker.
    "num_threads": 1,
    "force_row_wise": True,
    "feature_pre_filter": False,
    "use_missing": False,
    "metric": "None",
    "verbose": -1,
}


@dataclass(frozen=True)
class Growth:
    """One way to grow trees. The defaults choose the best of all splits of half the columns."""

    leaves: int = 16
    leaf_rows: int = 10
    column_share: float = 0.5
    most_bins: int = 255
    is_random: bool = False  # whether a column offers only one split, at a random threshold
    rate_factor: float = 1  # This multiplies the learning rate, for a quicker and rougher model.
    # The folds' models start from these shares of a linear fit. Their errors then differ, which improves their mean.
    linear_shares: tuple[float, ...] = (0.5, 0.0, 1.0, 0.0, 1.0)


BEST_SPLITS = Growth()
RANDOM_SPLITS = Growth(24, 3, 1.0, 63, is_random=True, rate_factor=2.2, linear_shares=(0.0,))


class NoLightGBM(ValueError):
    pass


def load_lightgbm() -> Any:
    try:
        return import_module("lightgbm")
    except (ImportError, OSError) as error:
        raise NoLightGBM(
            f"LightGBM, which grows the trees, could not be loaded: {str(error).partition(chr(10))[0]}. "
            "Install lightgbm, and on macOS libomp as well."
        ) from error


@dataclass(frozen=True)
class TreeData:
    """The training data of the trees. `labels` are standardised values, or class codes."""

    rows: Floats
    labels: np.ndarray
    n_classes: int
    weights: Floats  # with a mean of 1
    owners: Ints  # for each column, the table's column that it was made from
    seed: int


@dataclass(frozen=True)
class _Booster:
    bases: Floats
    slopes: Floats
    text: str  # LightGBM's listing of the trees


def grow_forest(data: TreeData, validation: Sequence[np.ndarray], growth: Growth = BEST_SPLITS) -> Forest:
    """Train one model for each mask of validation rows, on the other rows, and stop it early on those."""
    lightgbm, n_classes = load_lightgbm(), data.n_classes
    objective = {"objective": "multiclass" if n_classes > 2 else "binary" if n_classes else "l2"}
    settings = SETTINGS | objective | {"num_class": n_trends_for(n_classes), "seed": data.seed}
    settings |= {"num_leaves": growth.leaves, "min_data_in_leaf": growth.leaf_rows, "extra_trees": growth.is_random}
    settings["feature_fraction_bynode"] = growth.column_share
    # With few rows, trying every bin would take most of the time.
    settings["max_bin"] = int(np.clip(len(data.rows) / 50, 63, growth.most_bins))
    weights, binning = None if (data.weights == 1).all() else data.weights, threading.Lock()

    @cache
    def binned_parts() -> list[list[Any]]:
        binned = lightgbm.Dataset(data.rows.astype(np.float32), data.labels, weight=weights, params=settings)
        binned.construct()
        return [[binned.subset(np.flatnonzero(mask)).construct() for mask in (~out, out)] for out in validation]

    def grow(numbers: Sequence[int]) -> list[_Booster]:
        with binning:
            parts = binned_parts()
        return [_trained(data, validation[i], parts[i], settings, i, growth) for i in numbers]

    # LightGBM's log level persists in the thread that sets it. New threads keep it from silencing the user's models.
    runs = share_out(grow, range(len(validation)), on_new_threads=True)
    return _forest_of([model for run in runs for model in run], data.owners, growth.leaves)


def linear_forest(data: TreeData) -> Forest:
    """Fit ridge or logistic regression, as a forest that has no trees. This needs no LightGBM."""
    return _forest_of(
        [_Booster(*_start(data, np.ones(len(data.rows), bool), 1.0), "")], data.owners, BEST_SPLITS.leaves
    )


def _trained(
    data: TreeData, out: np.ndarray, parts: list[Any], settings: dict[str, Any], i: int, growth: Growth
) -> _Booster:
    bases, slopes = _start(data, ~out, growth.linear_shares[i % len(growth.linear_shares)])
    starts, labels, weights = bases + data.rows @ slopes.T, data.labels[out], data.weights[out]
    for part, mask in zip(parts, (~out, out), strict=True):
        part.set_init_score(starts[mask].ravel("F"))
    booster = load_lightgbm().Booster(settings | {"seed": (data.seed + i) % 2**31}, parts[0])
    booster.add_valid(parts[1], "validation")

    def loss_of(predicted: Floats, _: Any = None) -> tuple[str, float, bool]:
        if not data.n_classes:
            return "loss", float(weights @ (predicted.ravel() - labels) ** 2), False
        right = np.abs(1 - labels - predicted) if predicted.ndim == 1 else predicted[np.arange(len(labels)), labels]
        return "loss", float(-weights @ np.log(right + 1e-15)), False

    least, best = loss_of(expected(starts[out], data.n_classes))[1], 0
    guess = expected(np.broadcast_to(_start(data, ~out, 0)[0], starts[out].shape), data.n_classes)
    least_gain = LEAST_GAIN_A_TREE * len(bases) * loss_of(guess)[1]
    for done in range(0, MOST_TREES // len(bases), CHECK_ROUNDS):
        booster.reset_parameter(
            {"learning_rate": min(growth.rate_factor * FIRST_RATE * (1 + done / DOUBLING_ROUNDS), LAST_RATE)}
        )
        for _ in range(CHECK_ROUNDS):
            check_deadline()
            booster.update()
        if (loss := booster.eval_valid(loss_of)[0][2]) < least - max(LEAST_GAIN * least, least_gain):
            least, best = loss, booster.current_iteration()
        elif done + CHECK_ROUNDS - best >= PATIENCE / growth.rate_factor:
            break
    return _Booster(bases, slopes, booster.model_to_string(num_iteration=best) if best else "")


def _start(data: TreeData, kept: np.ndarray, share: float) -> tuple[Floats, Floats]:
    """Return the linear model that boosting starts from: `share` of the way from the best constant to a ridge fit."""
    labels, weights = data.labels[kept], data.weights[kept]
    constant, _ = linear_trend(np.empty((len(labels), 0)), labels, data.n_classes, weights, np.inf)
    if not share:
        return constant, np.zeros((len(constant), data.rows.shape[1]))
    rows = data.rows[kept]
    centre = weights @ rows / weights.sum()
    bases, slopes = linear_trend(rows - centre, labels, data.n_classes, weights, LINEAR_RIDGE)
    return constant + share * (bases - constant - slopes @ centre), share * slopes


def _forest_of(models: list[_Booster], owners: Ints, n_leaves: int) -> Forest:
    n_trends, trees = len(models[0].bases), [_read_trees(model.text, n_leaves) for model in models]
    leaves, columns, thresholds, changes, roots = (np.concatenate(each) for each in zip(*trees, strict=True))
    starts, trend_of_tree = np.cumsum([0, *(len(each[0]) for each in trees)]), np.arange(len(roots)) % n_trends
    models_trend = np.repeat(np.arange(len(models)), np.diff(starts)) * n_trends + trend_of_tree
    bases = np.array([model.bases for model in models])
    bases += sums_by(models_trend, roots, bases.size).reshape(bases.shape)
    # With this unit, no sum of credits can overflow 32 bits.
    unit = float(np.abs(changes).max(axis=2, initial=0).sum()) / 2**30 or 1.0
    outputs, credits = trend_of_tree[:, None] * (owners.max() + 1) + owners[columns], np.rint(changes / unit)
    whole: Any = [each.astype(np.int32) for each in (leaves, columns, outputs, credits)]
    splits = Splits(whole[0], whole[1], thresholds, whole[2], whole[3])
    return Forest(owners, bases, np.array([model.slopes for model in models]), starts, (*splits,), unit)


def _read_trees(text: str, n_leaves: int) -> tuple[Ints, Ints, Floats, Floats, Floats]:
    """Parse LightGBM's text: each split's leaf, column, threshold and two changes of value, and each root's value."""

    def listed(name: str, kind: type) -> Any:
        return np.fromstring(" ".join(re.findall(f"\n{name}=(.+)", text)), kind, sep=" ")

    def field(name: str, kind: type, is_listed: np.ndarray) -> Any:
        padded: Any = np.zeros(is_listed.shape, kind)
        padded[is_listed] = listed(name, kind)
        return padded

    is_leaf = np.arange(n_leaves) < listed("num_leaves", int)[:, None]
    is_split = is_leaf[:, 1:]
    # LightGBM numbers leaf l as the child ~l, which indexes these values from the end.
    values = np.hstack([field("internal_value", float, is_split), field("leaf_value", float, is_leaf)[:, ::-1]])
    children = np.dstack([field("left_child", int, is_split), field("right_child", int, is_split)])
    trees = np.arange(len(values))
    changes = (values[trees[:, None, None], children] - values[:, : n_leaves - 1, None]) * is_split[:, :, None]
    # Rows that go left keep their leaf number, so a split applies to the number of the leftmost leaf below it.
    leftmost = np.where(is_split, children[:, :, 0], -1)
    for step in reversed(range(n_leaves - 1)):
        child = leftmost[:, step]
        leftmost[:, step] = np.where(child < 0, child, leftmost[trees, np.maximum(child, 0)])
    exact = field("threshold", float, is_split)
    thresholds = exact.astype(np.float32)
    thresholds = np.where(thresholds > exact, np.nextafter(thresholds, np.float32(-np.inf)), thresholds)
    roots = np.where(is_split[:, 0], values[:, 0], values[:, -1])
    return np.where(is_split, ~leftmost, -1), field("split_feature", int, is_split), thresholds, changes, roots
