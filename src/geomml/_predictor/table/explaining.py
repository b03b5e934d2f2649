"""The cases behind a prediction, and the columns that make them near or far."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from geomml._columns.ranks import RankMap
from geomml._core.arrays import Floats, Ints
from geomml._core.matrices.linear_map import LinearMap
from geomml._predictor.model import Model
from geomml._predictor.rules.vote import PlainVote
from geomml._predictor.table.explanation_text import Explanations
from geomml._predictor.targets.intervals import Intervals
from geomml._tables.columns.dates import written
from geomml._tables.columns.schema import Schema
from geomml._tables.features import MISSING, Features
from geomml._tables.new_rows import NewRows
from geomml._trees.forest import Forest

if TYPE_CHECKING:
    from geomml._predictor.table.table_model import TableModel

TYPICAL_ROWS, TYPICAL_CELLS = 200, 1 << 21  # the training rows that near cases are contrasted with
MOST_COLUMNS = 8  # that are named as making the cases near, or far
COVERAGE = 0.9
MOST_RECOVERED_COLUMNS = 2000
WELL_POSED = 1e-7  # the smallest singular value over the largest


class Explainer:
    def __init__(self, table: "TableModel", k: int) -> None:
        self._table, self._model, self._schema = table, table.model, table.schema
        n_rows = len(self._model.store)
        self._k, count = min(k, n_rows), min(TYPICAL_ROWS, max(TYPICAL_CELLS // table.schema.width, 20))
        typical = self._originals(np.random.default_rng(0).permutation(n_rows)[:count])
        self._typical = None if typical is None else self._model.space.by_stage(typical, cross_fitted=True)
        self._class_labels = table.schema.typed_labels(table.classes).tolist() if table.classes else []

    def of_rows(self, rows: NewRows, is_wanted: Callable[[Ints], Any]) -> tuple[Explanations, int]:
        """Explain the rows whose numbers from 1 are wanted, in order. Also returns the number of all rows."""
        entries, seen = Explanations(), 0
        for features, ids in rows:
            numbers, seen = seen + 1 + np.arange(len(ids)), seen + len(ids)
            if len(chosen := np.flatnonzero(is_wanted(numbers))):
                entries += self._entries(features[chosen], numbers[chosen].tolist(), ids.gather(chosen).to_list())
        return entries, seen

    def _entries(self, features: Features, numbers: Sequence[int], ids: Sequence[Any]) -> list[dict[str, Any]]:
        """One plain dict a row, as docs/models.md describes."""
        model, k, features = self._model, self._k, self._model.store.recognised(features)
        queries = model.space(features, cross_fitted=True)
        unlike, novelty = model.unlike(features, queries), model.novelty_scores(features, queries)
        found, distances = model.nearest(queries, k)
        originals, answers = self._originals(found.ravel()), self._answers(queries)
        entries: list[dict[str, Any]] = [{}] * len(features)
        for i in model.rule.quickest_order(queries).tolist():
            row, cases = features[i : i + 1], None if originals is None else originals[i * k : (i + 1) * k]
            entries[i] = {
                "row": numbers[i],
                "id": ids[i],
                **answers[i],
                "rule": model.rule.name,
                "novelty": float(novelty[i]),
                "unlike_training_rows": bool(unlike[i]),
                "values": _values(self._schema, row, 0),
                **self._evidence(row, queries[i], found[i], distances[i], cases),
            }
        return entries

    def _answers(self, queries: Floats) -> list[dict[str, Any]]:
        model, labels = self._model, self._class_labels
        answers: Any = model.answers(queries, self._table.scoring, with_chances=True)
        if isinstance(model.calibration, Intervals):
            is_vouched = model.calibration.highest_coverage >= COVERAGE
            intervals = model.intervals(queries, COVERAGE).tolist() if is_vouched else [None] * len(queries)
            return [{"prediction": float(v), "interval": intervals[i]} for i, v in enumerate(answers.predictions)]
        return [
            {
                "prediction": labels[code],
                "chance": float(chance),
                "voters": model.rule.size if isinstance(model.rule, PlainVote) else None,
                "usual_chance": float(model.store.mean_outcome[code]),
                "chances": [{"label": labels[c], "chance": float(row[c])} for c in np.argsort(-row, stable=True)[:5]],
            }
            for code, chance, row in zip(answers.predictions, answers.confidence, answers.chances, strict=True)
        ]

    def _evidence(
        self, row: Features, query: Floats, found: Ints, distances: Floats, originals: Features | None
    ) -> dict[str, Any]:
        store, space = self._model.store, self._model.space
        weights, labels = store.row_weights(*self._model.rule.influence(store, query)), store.target.labels
        shares = np.abs(weights[found]) / np.abs(weights).sum()
        cases = [
            {
                "id": self._table.row_ids[case],
                "label": self._class_labels[labels[case]] if self._class_labels else float(labels[case]),
                "distance": float(distances[rank]),
                "weight": float(weights[case]),
                "share": float(shares[rank]),
                "values": None if originals is None else _values(self._schema, originals, rank),
            }
            for rank, case in enumerate(found.tolist())
        ]
        near, far = {}, {}
        if originals is not None and self._typical is not None:
            own = space.by_stage(row, cross_fitted=True)
            parts = self._parts(own, space.by_stage(originals, cross_fitted=True))
            for case, part in zip(cases, parts, strict=True):
                case["far"] = self._leading(part)
            near = self._leading(self._parts(own, self._typical).mean(axis=0) - parts.mean(axis=0))
            far = self._leading(parts.mean(axis=0))
        return {
            "cases": cases,
            "share": min(float(shares.sum()), 1.0),
            "other_rows": int(np.count_nonzero(weights) - np.count_nonzero(shares)),
            "near": near,
            "far": far,
        }

    def _parts(self, row: list[Floats], others: list[Floats]) -> Floats:
        """Split the distance from a row to each of some others among the table's columns. Both are given by stage.

        Under a metric A, the parts Δⱼ(AΔ)ⱼ add up to the squared distance. So does the chain rule over any stages, with
        the slope of each column's ranks taken between the two rows.
        """
        space, steps = self._model.space, [after - before for before, after in zip(row, others, strict=True)]
        slopes = steps[-1] if space.distance == "euclidean" else np.sign(steps[-1])
        if space.distance == "chebyshev":
            is_longest = np.abs(steps[-1]) == np.abs(steps[-1]).max(axis=1, keepdims=True)
            slopes *= is_longest / is_longest.sum(axis=1, keepdims=True)
        for stage, before, after in reversed(list(zip(space.stages, steps, steps[1:], strict=False))):
            if isinstance(stage, LinearMap):
                slopes = stage.followed_by(slopes).components
            elif isinstance(stage, Forest):
                slopes = stage.pulled_back(slopes, before, after)
            else:
                slopes = slopes * np.divide(after, before, out=np.zeros(before.shape), where=before != 0)
        assert space.encoder is not None
        return np.array([space.encoder.by_feature(each, len(self._schema.feature_names)) for each in steps[0] * slopes])

    def _leading(self, parts: Floats) -> dict[str, float]:
        """The largest parts, as shares of those above zero, since linked columns can make up for one another."""
        names, total = self._schema.feature_names, np.maximum(parts, 0).sum()
        order = np.argsort(-parts, stable=True)[:MOST_COLUMNS]
        return {names[j]: float(parts[j] / total) for j in order if parts[j] > max(0.005 * total, 1e-12)}

    def _originals(self, rows: Ints) -> Features | None:
        originals = self._model.store.originals
        return recovered_rows(self._model, rows) if originals is None else originals[rows]


def _values(schema: Schema, features: Features, row: int) -> dict[str, Any]:
    """One row by column name, with None for whatever counts as missing."""
    numbers = [None if np.isnan(value) else value for value in features.numeric[row].tolist()]
    codes = zip(schema.categorical.values(), features.categorical[row].tolist(), strict=True)
    texts = [categories[code] if code >= 0 else None for categories, code in codes]
    others = [*(written(each[row]) for each in features.dates), *(each[row] or None for each in features.texts)]
    return dict(zip(schema.feature_names, [*numbers, *texts, *others], strict=True))


def recovered_rows(model: Model, rows: Ints) -> Features | None:
    """Stored rows in the user's units, for a model that holds them only mapped. None if the map has lost something."""
    assert model.space.encoder is not None
    arrays, stages = model.space.encoder.export(), model.space.stages
    mean, unit = arrays["mean"], arrays["unit"]
    encoded: Any = model.store.points[model.store.point_of_row[rows]]
    indicators = np.concatenate([np.full(len(mean), -1), arrays["category_column"]])
    if len(indicators) != len(model.space.encoder.owners):
        return None
    is_indicator = indicators == np.arange(indicators.max() + 1)[:, None]
    for before, stage in reversed(list(zip([None, *stages], stages, strict=False))):
        if isinstance(stage, RankMap | Forest):
            encoded = stage.inverted(encoded) if isinstance(stage, RankMap) else encoded[:, -len(stage.owners) :]
            continue
        if not isinstance(stage, LinearMap) or stage.n_inputs > MOST_RECOVERED_COLUMNS:
            return None
        # A map need not keep what all rows share: a constant is 0, and a column's unranked indicators add up to 1.
        constants = unit == 0 if before is None else [len(each) == 1 for each in getattr(before, "knots", ())]
        constants = ~stage.matrix().any(axis=0) if isinstance(before, Forest) else constants  # dropped contributions
        sums = is_indicator if before is None else np.empty((0, stage.n_inputs))
        if (encoded := _solved(stage.matrix(), encoded, np.flatnonzero(constants), sums)) is None:
            return None
    spread = np.divide(1, unit, out=np.zeros(len(mean)), where=unit > 0)
    numeric = mean + encoded[:, : len(mean)] * spread
    for column, centre, scale in zip(numeric.T, mean, spread, strict=True):
        digits = 6 - int(np.log10(scale or 1))
        column[:] = column.round(digits) if scale else column
        # The mean filled in each gap. Unless it is a round number, no row had it as a value.
        column[(column == centre.round(digits)) & (column != column.round(digits - 2)) & (scale > 0)] = np.nan
    blocks = [encoded[:, own] for own in is_indicator]
    codes = [np.where(block.max(axis=1) > 1 - 1e-4, block.argmax(axis=1), MISSING) for block in blocks]
    return Features(numeric, np.array(codes, np.int32).reshape(len(blocks), len(rows)).T)


def _solved(matrix: Floats, mapped: Floats, constants: Ints, sums: np.ndarray) -> Floats | None:
    """The rows that `matrix` maps to these, given that the `constants` are 0 and each of the `sums` is 1."""
    size, identity = np.abs(matrix).max() or 1, np.eye(matrix.shape[1])
    known = np.column_stack([mapped / size, np.ones((len(mapped), len(sums))), np.zeros((len(mapped), len(constants)))])
    solution, _, rank, _ = np.linalg.lstsq(np.vstack([matrix / size, sums, identity[constants]]), known.T, WELL_POSED)
    return solution.T if rank == len(identity) else None
