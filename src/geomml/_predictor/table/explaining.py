"""The cases behind a prediction, each adjusted for how it differs, and an account of the prediction by column."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._predictor.recovery import rows_as_read
from geomml._predictor.rules.vote import PlainVote
from geomml._predictor.table.explanation_text import Explanations
from geomml._predictor.table.filters import NO_CASE, CaseFinder
from geomml._predictor.targets.intervals import Intervals
from geomml._predictor.trends import Staged, log_odds, trend_of
from geomml._tables.features import Features
from geomml._tables.new_rows import NewRows

if TYPE_CHECKING:
    from geomml._predictor.table.table_model import TableModel

TYPICAL_ROWS, TYPICAL_CELLS = 200, 1 << 21  # the training rows that near cases are contrasted with
MOST_COLUMNS = 8  # that are named as making the cases near, or far
COVERAGE = 0.9
Entry = dict[str, Any]


class Explainer:
    """`filters` are those of `CaseFinder`."""

    def __init__(self, table: "TableModel", k: int, **filters: Any) -> None:
        self._table, self._model, self._schema = table, table.model, table.schema
        self._finder = CaseFinder(table, min(k, len(table.model.store)), **filters)
        count = min(TYPICAL_ROWS, max(TYPICAL_CELLS // table.schema.width, 20))
        typical = rows_as_read(self._model, self._model.store.drawn_rows(count))
        self._typical = None if typical is None else self._model.space.by_stage(typical, cross_fitted=True)
        self._trend = trend_of(self._model) if table.has_label else None
        self._class_labels = table.schema.typed_labels(table.classes).tolist() if table.classes else []

    def of_rows(self, rows: NewRows, is_wanted: Callable[[Ints], Any]) -> tuple[Explanations, int]:
        """Explain the rows whose numbers from 1 are wanted, in order. Also returns the number of all rows."""
        entries, seen = Explanations(shown=[self._schema.feature_names[j] for j in self._finder.shown]), 0
        for features, ids in rows:
            numbers, seen = seen + 1 + np.arange(len(ids)), seen + len(ids)
            if len(chosen := np.flatnonzero(is_wanted(numbers))):
                entries += self._entries(features[chosen], numbers[chosen].tolist(), ids.gather(chosen).to_list())
        return entries, seen

    def _entries(self, features: Features, numbers: Sequence[int], ids: Sequence[Any]) -> list[Entry]:
        """One plain dict a row, as docs/cases.md describes."""
        model, features = self._model, self._model.store.recognised(features)
        queries = model.space(features, cross_fitted=True)
        unlike, novelty = model.unlike(features, queries), model.novelty_scores(features, queries)
        found, distances = self._finder.nearest(features, queries)
        originals, k = rows_as_read(model, np.maximum(found, 0).ravel()), found.shape[1]
        entries = [
            {"row": number, "id": name, **answer, "novelty": float(score), "unlike_training_rows": bool(is_unlike)}
            for number, name, answer, score, is_unlike in zip(
                numbers, ids, self._answers(queries), novelty, unlike, strict=True
            )
        ]
        for i in model.rule.quickest_order(queries).tolist():
            entry, row, count = entries[i], features[i : i + 1], np.count_nonzero(found[i] != NO_CASE)
            cases = None if originals is None or not count else originals[i * k : i * k + count]
            entry |= {"values": self._values(row)[0], "cases": self._cases(found[i, :count], distances[i], cases)}
            own = model.space.by_stage(row, cross_fitted=True)
            others = None if cases is None else model.space.by_stage(cases, cross_fitted=True)
            self._add_likeness(entry, own, others)
            if self._table.has_label:
                self._add_weights(entry, queries[i], found[i, :count])
                self._add_adjustments(entry, own, others, found[i, :count], cases and _differences(row, cases))
                self._add_account(entry, own)
        return entries

    def _answers(self, queries: Floats) -> list[Entry]:
        model, labels = self._model, self._class_labels
        if not self._table.has_label:
            return [{}] * len(queries)
        answers: Any = model.answers(queries, self._table.scoring, with_chances=True)
        if isinstance(model.calibration, Intervals):
            is_vouched = model.calibration.highest_coverage >= COVERAGE
            intervals = model.intervals(queries, COVERAGE).tolist() if is_vouched else [None] * len(queries)
            return [
                {"prediction": float(v), "interval": intervals[i], "rule": model.rule.name}
                for i, v in enumerate(answers.predictions)
            ]
        return [
            {
                "prediction": labels[code],
                "chance": float(chance),
                "voters": model.rule.size if isinstance(model.rule, PlainVote) else None,
                "usual_chance": float(model.store.mean_outcome[code]),
                "chances": [{"label": labels[c], "chance": float(row[c])} for c in np.argsort(-row, stable=True)[:5]],
                "rule": model.rule.name,
            }
            for code, chance, row in zip(answers.predictions, answers.confidence, answers.chances, strict=True)
        ]

    def _cases(self, found: Ints, distances: Floats, originals: Features | None) -> list[Entry]:
        values = [None] * len(found) if originals is None else self._values(originals)
        return [
            {"id": self._table.row_ids[case], "distance": float(distances[rank]), "values": values[rank]}
            for rank, case in enumerate(found.tolist())
        ]

    def _add_weights(self, entry: Entry, query: Floats, found: Ints) -> None:
        store = self._model.store
        weights, labels = store.row_weights(*self._model.rule.influence(store, query)), store.target.labels
        shares = np.abs(weights[found]) / np.abs(weights).sum()
        for case, row, share in zip(entry["cases"], found.tolist(), shares.tolist(), strict=True):
            label = self._class_labels[labels[row]] if self._class_labels else float(labels[row])
            case |= {"label": label, "weight": float(weights[row]), "share": share}
        entry["share"] = min(float(shares.sum()), 1.0)
        entry["other_rows"] = int(np.count_nonzero(weights) - np.count_nonzero(shares))

    def _add_adjustments(self, entry: Entry, row: Staged, cases: Staged | None, found: Ints, differs: Any) -> None:
        amounts: list[dict[str, float]] = [{} for _ in entry["cases"]]
        if self._trend is not None and cases is not None:
            parts = self._trend.adjustments(row, cases, found, differs, self._code_of(entry))
            amounts = list(map(self._schema.by_given_name, parts))
        for case, by_column in zip(entry["cases"], amounts, strict=True):
            start = float(case["label"] == entry["prediction"]) if self._class_labels else case["label"]
            case |= {"adjusted": start + sum(by_column.values()), "adjustments": by_column}

    def _add_account(self, entry: Entry, row: Staged) -> None:
        code, total, columns = self._code_of(entry), entry["prediction"], {}
        base = float(self._model.store.mean_outcome[code])
        if self._class_labels:
            # A unanimous vote has no finite odds, so it gets half a vote against.
            doubt = 0.5 / (entry["voters"] + 1) if entry["voters"] and entry["chance"] > 1 - 1e-9 else 1e-15
            base, total = (log_odds(np.clip(each, 1e-15, 1 - doubt)) for each in (base, entry["chance"]))
        if self._trend is not None:
            base, amounts = self._trend.account(row, code)
            columns = self._schema.by_given_name(amounts)
        entry["account"] = {"base": base, "columns": columns, "cases": total - base - sum(columns.values())}

    def _add_likeness(self, entry: Entry, row: Staged, cases: Staged | None) -> None:
        entry |= {"near": {}, "far": {}}
        if cases is not None and self._typical is not None:
            parts = self._distance_parts(row, cases)
            for case, part in zip(entry["cases"], parts, strict=True):
                case["far"] = self._leading(part)
            entry["near"] = self._leading(self._distance_parts(row, self._typical).mean(axis=0) - parts.mean(axis=0))
            entry["far"] = self._leading(parts.mean(axis=0))

    def _distance_parts(self, row: Staged, others: Staged) -> Floats:
        """Split the distance to each of the others among the columns. Under a metric A, the parts are Δⱼ(AΔ)ⱼ."""
        space, steps = self._model.space, others[-1] - row[-1]
        slopes = steps if space.searched_distance == "euclidean" else np.sign(steps)
        if space.distance == "chebyshev":
            is_longest = np.abs(steps) == np.abs(steps).max(axis=1, keepdims=True)
            slopes *= is_longest / is_longest.sum(axis=1, keepdims=True)
        return space.by_column(space.parts(row, others, slopes), len(self._schema.feature_names))

    def _leading(self, parts: Floats) -> dict[str, float]:
        """The largest parts, as shares of those above zero, since linked columns can make up for one another."""
        names, total = self._schema.feature_names, np.maximum(parts, 0).sum()
        order = np.argsort(-parts, stable=True)[:MOST_COLUMNS]
        return {names[j]: float(parts[j] / total) for j in order if parts[j] > max(0.005 * total, 1e-12)}

    def _values(self, features: Features) -> list[Any]:
        names = self._schema.feature_names
        columns = (self._schema.values_of(features, position) for position in range(len(names)))
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def _code_of(self, entry: Entry) -> int:
        return self._class_labels.index(entry["prediction"]) if self._class_labels else 0


def _differences(row: Features, cases: Features) -> np.ndarray:
    """Cases by columns: whether the value is not the row's."""
    both = np.column_stack(Features.stacked([row, cases]).columns())
    return (both[1:] != both[0]) & ~(np.isnan(both[1:]) & np.isnan(both[0]))
