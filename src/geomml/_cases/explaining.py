"""Explain a prediction by its nearest cases, each adjusted for how it differs, and by each column's contribution."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from geomml._cases.comparables import kilometres
from geomml._cases.explanation_text import Explanations
from geomml._cases.filters import NO_CASE, CaseFinder
from geomml._cases.trends import Staged, log_odds, trend_of
from geomml._cases.words import telling_words
from geomml._columns.projections import on_globe
from geomml._core.arrays import Floats, Ints
from geomml._model.batch import Batch, batches
from geomml._model.model import Model
from geomml._model.situations import SHUFFLED
from geomml._model.validation.calibration import VoteShares
from geomml._model.validation.intervals import Intervals
from geomml._tables.features import Features

TYPICAL_ROWS, TYPICAL_CELLS = 200, 1 << 21  # The nearest cases are contrasted with a sample of this size.
MOST_COLUMNS = 8  # At most this many columns are named as making the cases near, or far.
COVERAGE = 0.9
Entry = dict[str, Any]


class Explainer:
    """Collects in `entries` one plain dict for each row, as docs/cases.md describes. `filters` are `CaseFinder`'s."""

    def __init__(self, model: Model, k: int, **filters: Any) -> None:
        self._model, self._schema, self._stored = model, model.schema, model.rows.features
        self._finder = CaseFinder(model, min(k, len(model.rows)), **filters)
        typical = model.rows.drawn(min(TYPICAL_ROWS, max(TYPICAL_CELLS // model.schema.width, 20)))
        self._typical = None if self._stored is None else model.space.by_stage(self._stored[typical])
        self._trend = trend_of(model) if model.has_label else None
        # Labels that JSON cannot hold, such as dates, are shown by their names.
        pairs = zip(model.classes.labels.tolist(), model.classes.names, strict=True)
        self._class_labels = [label if type(label) in (str, int, float, bool) else name for label, name in pairs]
        self.entries = Explanations(shown=[self._schema.feature_names[j] for j in self._finder.shown])

    def explain(self, features: Features, numbers: Sequence[int], ids: Sequence[Any]) -> Explanations:
        """Add an entry for each row. `numbers` are the rows' positions, counted from 1, and `ids` their identifiers."""
        entries = (
            entry
            for batch in batches(self._model, [features], self._finder.n_candidates)
            for entry in self._entries(batch)
        )
        self.entries += [
            {"row": row, "id": name} | entry for row, name, entry in zip(numbers, ids, entries, strict=True)
        ]
        return self.entries

    def _entries(self, batch: Batch) -> list[Entry]:
        model, space = self._model, self._model.space
        entries = [
            {**answer, "novelty": float(score), "unlike_training_rows": bool(is_unlike)}
            for answer, score, is_unlike in zip(self._answers(batch), batch.novelty, batch.is_unlike, strict=True)
        ]
        all_found, distances = self._finder.nearest(batch)
        slowest = [each for each in batch.member_scores if each.member.rule.uses_cases][-1]
        for i in slowest.member.rule.quickest_order(slowest.queries).tolist():
            entry, row, found = entries[i], batch.features[i : i + 1], all_found[i][all_found[i] != NO_CASE]
            cases = self._stored[found] if self._stored is not None and len(found) else None
            values = [None] * len(found) if cases is None else self._values(cases)
            about = zip(model.rows.ids.ids[found].tolist(), distances[i].tolist(), values, strict=False)
            entry["values"] = self._values(row)[0]
            entry["cases"] = [dict(zip(("id", "distance", "values"), each, strict=True)) for each in about]
            own, others = space.by_stage(row), None if cases is None else space.by_stage(cases)
            self._add_likeness(entry, own, others)
            if cases is not None:
                self._add_places(entry, row, cases)
            if model.has_label:
                self._add_members(entry, batch, i)
                self._add_weights(entry, batch, i, found)
                self._add_adjustments(entry, own, others, found, cases and cases.comparable() != row.comparable())
                texts = enumerate(self._schema.text if self._stored is not None else ())
                entry["words"] = {name: telling_words(model, row, j, self._code_of(entry)) for j, name in texts}
                self._add_account(entry, own)
                self._add_situation(entry, batch, i)
        return entries

    def _answers(self, batch: Batch) -> list[Entry]:
        model, labels, calibration = self._model, self._class_labels, self._model.predictor.calibration
        if not model.has_label:
            return [{}] * len(batch.features)
        answers: Any = batch.answers
        if isinstance(calibration, Intervals):
            has_intervals = calibration.highest_coverage >= COVERAGE
            intervals = batch.intervals(COVERAGE).tolist() if has_intervals else [None] * len(batch.features)
            pairs = zip(answers.predictions.tolist(), intervals, strict=True)
            return [{"prediction": value, "interval": ends, "rule": model.rule_name} for value, ends in pairs]
        return [
            {
                "prediction": labels[code],
                "chance": float(confidence),
                "voters": calibration.size if isinstance(calibration, VoteShares) else None,
                "usual_chance": float(model.rows.mean_outcome[code]),
                "chances": [{"label": labels[c], "chance": float(row[c])} for c in np.argsort(-row, stable=True)[:5]],
                "rule": model.rule_name,
            }
            for code, confidence, row in zip(
                answers.predictions, answers.confidence, answers.probabilities, strict=True
            )
        ]

    def _add_members(self, entry: Entry, batch: Batch, query: int) -> None:
        """Give each member's weight, and its own value or its probability of the predicted class."""
        # A lone member's scores may not be probabilities until the model has calibrated them.
        is_alone, code = len(batch.member_scores) == 1, self._code_of(entry)
        entry["members"] = {}
        for member, _, weight, scores in batch.member_scores:
            answer = (batch.ordinary_answers.expected if is_alone else scores)[query, code]
            answer = answer.clip(0, 1) if self._class_labels else answer
            entry["members"][member.name] = {"weight": weight, "answer": float(answer)}

    def _add_weights(self, entry: Entry, batch: Batch, query: int, found: Ints) -> None:
        rows = self._model.rows
        parts = [
            weight * rows.shared_among_rows(*member.rule.influence(queries, query))
            for member, queries, weight, _ in batch.member_scores
        ]
        weights, labels = batch.reweighted(query, np.sum(parts, axis=0)), rows.target.labels
        shares = np.abs(weights[found]) / (np.abs(weights).sum() or 1)
        for case, row, share in zip(entry["cases"], found.tolist(), shares.tolist(), strict=True):
            label = self._class_labels[labels[row]] if self._class_labels else float(labels[row])
            case |= {"label": label, "weight": float(weights[row]), "share": share}
        entry["share"] = min(float(shares.sum()), 1.0)
        entry["other_rows"] = int(np.count_nonzero(weights) - np.count_nonzero(shares))

    def _add_adjustments(self, entry: Entry, row: Staged, cases: Staged | None, found: Ints, differs: Any) -> None:
        amounts: list[dict[str, float]] = [{} for _ in entry["cases"]]
        if self._trend is not None and cases is not None:
            # An encoded column that is made from two columns can change while the one that it is credited to does not.
            encoder: Any = self._model.space.encoder
            differs |= (
                self._model.space.by_column(1.0 * (row[0] != cases[0]) * ~encoder.is_learned, differs.shape[1]) > 0
            )
            parts = self._trend.adjustments(row, cases, found, differs, self._code_of(entry))
            amounts = list(map(self._schema.by_given_name, parts))
        for case, by_column in zip(entry["cases"], amounts, strict=True):
            start = float(case["label"] == entry["prediction"]) if self._class_labels else case["label"]
            total = start + sum(by_column.values())
            adjusted = min(max(total, 0.0), 1.0) if self._class_labels else total
            # The adjustments that push a probability beyond 0 or 1 are shrunk, so that all of them still add up.
            pushing = {name: amount for name, amount in by_column.items() if amount * (total - adjusted) > 0}
            shrunk = {
                name: amount * (1 - (total - adjusted) / sum(pushing.values())) for name, amount in pushing.items()
            }
            case |= {"adjusted": adjusted, "adjustments": by_column | shrunk}

    def _add_places(self, entry: Entry, row: Features, cases: Features) -> None:
        """Give each case its distance from the row in kilometres, and its bearing in degrees clockwise from north."""
        for name, place in self._schema.place_positions.items():
            start, ends = on_globe(row, place)[0], on_globe(cases, place)
            east = np.cross([0, 0, 1], start)
            bearings = np.degrees(np.arctan2(ends @ east, ends @ np.cross(start, east))) % 360
            for case, length, bearing in zip(
                entry["cases"], kilometres(start, ends).tolist(), bearings.tolist(), strict=True
            ):
                case.setdefault("places", {}).update({name: {"km": length, "bearing": bearing}} if length >= 0 else {})

    def _add_account(self, entry: Entry, row: Staged) -> None:
        code, total, columns = self._code_of(entry), entry["prediction"], {}
        base = float(self._model.rows.mean_outcome[code])
        if self._class_labels:
            # A unanimous vote has no finite odds, so half a vote is counted against it.
            margin = 0.5 / (entry["voters"] + 1) if entry["voters"] and entry["chance"] > 1 - 1e-9 else 1e-15
            base, total = (log_odds(np.clip(each, 1e-15, 1 - margin)) for each in (base, entry["chance"]))
        if self._trend is not None:
            base, amounts = self._trend.account(row, code)
            columns = self._schema.by_given_name(amounts)
        entry["account"] = {"base": base, "columns": columns, "cases": total - base - sum(columns.values())}

    def _add_situation(self, entry: Entry, batch: Batch, query: int) -> None:
        """Credit the time or the group with what the row's situation changed in the ordinary members' answer."""
        entry["situation"], fitted = SHUFFLED, self._model.predictor.situations
        if fitted is None or (situation := batch.situation_of(query)) is None:
            return
        entry["situation"], account = situation.name, entry["account"]
        if not (positions := fitted.new_columns(situation)):
            return
        name = self._schema.given_names[positions[0]]
        ends = [float(each.expected[query, self._code_of(entry)]) for each in (batch.ordinary_answers, batch.answers)]
        ends = [log_odds(np.clip(each, 1e-15, 1 - 1e-15)) for each in ends] if self._class_labels else ends
        change = ends[1] - ends[0]
        account["columns"] = _with_amount(account["columns"], name, change)
        account["cases"] -= change
        for case in () if self._class_labels else entry["cases"]:
            case["adjustments"] = _with_amount(case["adjustments"], name, change)
            case["adjusted"] += change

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
        """Return the largest parts as shares of the positive ones. Correlated columns can have negative parts."""
        names, total = self._schema.feature_names, np.maximum(parts, 0).sum()
        order = np.argsort(-parts, stable=True)[:MOST_COLUMNS]
        return {names[j]: float(parts[j] / total) for j in order if parts[j] > max(0.005 * total, 1e-12)}

    def _values(self, features: Features) -> list[Any]:
        names = self._schema.feature_names
        columns = (self._schema.values_of(features, position) for position in range(len(names)))
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def _code_of(self, entry: Entry) -> int:
        return self._class_labels.index(entry["prediction"]) if self._class_labels else 0


def _with_amount(amounts: dict[str, float], name: str, amount: float) -> dict[str, float]:
    """Add to one column's amount, and keep the largest in size first."""
    return dict(sorted((amounts | {name: amounts.get(name, 0.0) + amount}).items(), key=lambda item: -abs(item[1])))
