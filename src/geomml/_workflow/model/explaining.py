"""The cases behind a prediction, and the columns that make them near or far."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.stats.calibration import Intervals
from geomml._neighbors.exact import ExactSearch
from geomml._neighbors.rules.kernel import KernelRule
from geomml._tables.columns.schema import Schema
from geomml._tables.features import Features
from geomml._workflow.model.parts import ModelParts
from geomml._workflow.model.plain_vote import PlainPredictor
from geomml._workflow.model.recovery import recovered_rows

TYPICAL_ROWS, TYPICAL_CELLS = 200, 1 << 21  # the training rows that near cases are contrasted with
MOST_COLUMNS = 8  # that are named as making the cases near, or far
COVERAGE = 0.9


class Explainer:
    def __init__(self, model: ModelParts, k: int) -> None:
        self._model, self._predictor = model, model.stored
        n_rows = len(self._predictor.cases.places)
        self._k = min(k, n_rows)
        self._labels = None if model.is_regression else model.schema.typed_labels(model.classes).tolist()
        count = min(TYPICAL_ROWS, max(TYPICAL_CELLS // model.schema.width, 20))
        typical = self._originals(np.random.default_rng(0).permutation(n_rows)[:count])
        self._typical = None if typical is None else self._ranked(typical)

    def __call__(self, features: Features, numbers: Sequence[int], ids: Sequence[Any]) -> list[dict[str, Any]]:
        """One plain dict a row, as docs/models.md describes."""
        queries, schema = self._model.mapped(features), self._model.schema
        unlike = self._model.familiar.unlike(features, queries)
        novelty = self._model.familiar.novelty(queries, unlike)
        found, distances = self._predictor.nearest(queries, self._k)
        originals, answers, k = self._originals(found.ravel()), self._answers(queries), self._k
        entries: list[dict[str, Any]] = [{}] * len(features)
        for i in self._cell_by_cell(queries):
            row, cases = features[i : i + 1], None if originals is None else originals[i * k : (i + 1) * k]
            entries[i] = {
                "row": numbers[i],
                "id": ids[i],
                **answers[i],
                "novelty": float(novelty[i]),
                "unlike_training_rows": bool(unlike[i]),
                "values": _values(schema, row, 0),
                **self._evidence(row, queries[i], found[i], distances[i], cases),
            }
        return entries

    def _answers(self, queries: Floats) -> list[dict[str, Any]]:
        predictor, labels = self._predictor, self._labels
        if labels is None:
            assert isinstance(predictor.calibration, Intervals)
            vouched = predictor.calibration.highest_coverage >= COVERAGE
            intervals = predictor.intervals(queries, COVERAGE).tolist() if vouched else [None] * len(queries)
            values = predictor.values(queries).tolist()
            return [{"prediction": v, "interval": ends} for v, ends in zip(values, intervals, strict=True)]
        (codes, confidence), chances = self._model.decided(queries), predictor.chances(queries)
        return [
            {
                "prediction": labels[code],
                "chance": float(chance),
                "voters": self._model.k if isinstance(predictor, PlainPredictor) else None,
                "usual_chance": float(predictor.cases.mean_outcome[code]),
                "chances": [{"label": labels[c], "chance": float(row[c])} for c in np.argsort(-row, stable=True)[:5]],
            }
            for code, chance, row in zip(codes, confidence, chances, strict=True)
        ]

    def _evidence(
        self, row: Features, query: Floats, found: Ints, distances: Floats, originals: Features | None
    ) -> dict[str, Any]:
        model, targets, weights = self._model, self._predictor.cases.targets, self._row_weights(query)
        shares = np.abs(weights[found]) / np.abs(weights).sum()
        cases = [
            {
                "id": model.row_ids[place],
                "label": float(targets[place]) if self._labels is None else self._labels[targets[place]],
                "distance": float(distances[rank]),
                "weight": float(weights[place]),
                "share": float(shares[rank]),
                "values": None if originals is None else _values(model.schema, originals, rank),
            }
            for rank, place in enumerate(found.tolist())
        ]
        near, far = {}, {}
        if originals is not None and self._typical is not None:
            ranked = self._ranked(row)
            parts = self._parts(self._ranked(originals) - ranked)
            for case, own in zip(cases, parts, strict=True):
                case["far"] = self._leading(own)
            near = self._leading(self._parts(self._typical - ranked).mean(axis=0) - parts.mean(axis=0))
            far = self._leading(parts.mean(axis=0))
        return {
            "cases": cases,
            "share": min(float(shares.sum()), 1.0),
            "other_rows": int(np.count_nonzero(weights) - np.count_nonzero(shares)),
            "near": near,
            "far": far,
        }

    def _row_weights(self, query: Floats) -> Floats:
        """Under these, the training rows' labels add up to the query's scores."""
        cases = self._predictor.cases
        points, amounts = self._predictor.rule.influence(cases, query)
        by_point = np.zeros(len(cases.points))
        by_point[cases.live[points]] = amounts
        return by_point[cases.places] * cases.row_shares

    def _parts(self, steps: Floats) -> Floats:
        """Each feature's part in each step's length. Under a metric A, the parts Δⱼ(AΔ)ⱼ add up to its square."""
        metric = self._model.embedding.metric
        if metric is not None:
            parts = steps * metric.followed_by(metric.apply(steps)).components
        elif self._model.distance == "chebyshev":
            longest = np.abs(steps).max(axis=1, keepdims=True)
            parts = (np.abs(steps) == longest) * longest / (np.abs(steps) == longest).sum(axis=1, keepdims=True)
        else:
            parts = np.abs(steps) if self._model.distance == "manhattan" else steps**2
        return np.array(list(map(self._model.encoder.by_feature, parts)))

    def _leading(self, parts: Floats) -> dict[str, float]:
        """As shares of the parts above zero: linked columns can make up for one another."""
        names, total = self._model.schema.feature_names, np.maximum(parts, 0).sum()
        order = np.argsort(-parts, stable=True)[:MOST_COLUMNS]
        return {names[j]: float(parts[j] / total) for j in order if parts[j] > max(0.005 * total, 1e-12)}

    def _ranked(self, features: Features) -> Floats:
        rows, ranks = self._model.encoder(features), self._model.embedding.ranks
        return rows if ranks is None else ranks.apply(rows)

    def _originals(self, rows: Ints) -> Features | None:
        return recovered_rows(self._model, rows) if self._model.originals is None else self._model.originals[rows]

    def _cell_by_cell(self, queries: Floats) -> list[int]:
        """The kernel rule keeps only its last cell's solve."""
        rule = self._predictor.rule
        if not isinstance(rule, KernelRule):
            return list(range(len(queries)))
        return np.argsort(ExactSearch(rule.centres).nearest(queries, 1)[0][:, 0], stable=True).tolist()


def _values(schema: Schema, features: Features, row: int) -> dict[str, Any]:
    """None for whatever counts as missing."""
    numbers = [None if np.isnan(value) else value for value in features.numeric[row].tolist()]
    codes = zip(schema.categorical.values(), features.categorical[row].tolist(), strict=True)
    texts = [categories[code] if code >= 0 else None for categories, code in codes]
    return dict(zip(schema.feature_names, [*numbers, *texts], strict=True))
