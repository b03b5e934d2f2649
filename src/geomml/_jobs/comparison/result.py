"""The outcome of `compare`."""

from dataclasses import asdict, replace
from typing import Any

from geomml._api.fit import estimator_for
from geomml._api.methods import BOOSTED, METHODS, checked_method
from geomml._core.runtime.notices import warn
from geomml._core.text import aligned, escaped, html_table, notebook_html
from geomml._jobs.comparison.diagnostics import Diagnostics
from geomml._jobs.comparison.situations import SituationResult
from geomml._jobs.comparison.text_tables import TextTables
from geomml._jobs.comparison.verdict import MethodResult, recommend, verdict
from geomml._tables.table import Table


class Comparison:
    """What `geomml compare` shows. It prints as tables and renders in a notebook. `compare` makes it.

    Attributes
    ----------
    methods, baselines : list of results, in the order asked for
        Each has the fields of an entry of `to_dict()["methods"]`. `comparison["gmml"]` gives one by name.
    recommended : str, or None if no method finished
        "auto" if it was tried and no method clearly beats it, and else the simplest that none clearly beats.
    situations : list of results, each with a `name`, a `column` and a `score`
        The recommended method's score on "shuffled" rows, on "later" rows and on "new_groups", as far as the table has
        them. The first is the one that the methods were compared on.
    verdict : str
        One sentence. It says so when a baseline wins, or when nothing beats guessing.
    details : list of str
        The sentences that back the verdict, with their intervals.
    warnings : list of str
        Reasons to read the figures with care.

    Examples
    --------
    >>> from geomml import compare, datasets
    >>> comparison = compare(*datasets.load("wine"), methods=["euclidean", "gmml"], baselines=False)
    >>> comparison["gmml"].score > 0.95, comparison.recommended
    (True, 'euclidean')
    """

    def __init__(
        self, table: Table, diagnostics: Diagnostics, situations: list[SituationResult], warnings: list[str]
    ) -> None:
        self._table, self.diagnostics, self.warnings = table, diagnostics, list(warnings)
        judge, euclidean, trials = diagnostics.judge, diagnostics.trials["euclidean"], diagnostics.asked_for
        self.methods = [judge.result(trial, euclidean) for trial in trials]
        self.baselines = [judge.result(trial, euclidean) for trial in diagnostics.baselines.values()]
        self.situations = situations
        self.text_tables = TextTables(diagnostics, self.methods, situations)
        self.recommended = None if diagnostics.chosen is None else diagnostics.chosen.name
        baselines = list(diagnostics.baselines.values())
        self.verdict, *self.details = verdict(trials, diagnostics.chosen, euclidean, baselines, judge)

    def __getitem__(self, name: str) -> MethodResult:
        return {result.name: result for result in (*self.baselines, *self.methods)}[name]

    def to_dict(self) -> dict[str, Any]:
        """What `geomml compare --json` prints."""
        diagnostics, settings = self.diagnostics, self.diagnostics.settings
        chosen_k = diagnostics.judge.result(diagnostics.judged, diagnostics.judged).k
        methods, baselines = (
            [asdict(result) | {"notes": list(result.notes)} for result in results]
            for results in (self.methods, self.baselines)
        )
        return {
            "data": self._table.describe(),
            "settings": {
                "k": settings.k or chosen_k or 3,
                "folds": settings.folds,
                "seed": settings.seed,
                "rows_compared": len(diagnostics.table.codes),
                "task": self._table.schema.task,
                "scoring": settings.scoring,
                "split": diagnostics.splits.kind,
            },
            "methods": methods,
            "baselines": baselines,
            "situations": [asdict(each) for each in self.situations],
            "classes": [asdict(each) for each in diagnostics.by_class],
            "recommended": self.recommended,
            "verdict": self.verdict,
            "details": list(self.details),
            "warnings": list(self.warnings),
        }

    def fit_model(self, method: str | None = None, *, metric_only: bool = False) -> Any:
        """Fit the recommended method, or the one named, on all rows. The result is a fitted estimator."""
        if (name := method or self.recommended) is None:
            raise ValueError("No method finished, so there is no model to fit.")
        others = [trial for trial in self.diagnostics.asked_for if trial.name != BOOSTED]
        if metric_only and name == BOOSTED != method and (linear := recommend(others, self.diagnostics.judge)):
            warn(f"{BOOSTED} cannot be saved without its rows, so the model is {linear.name}, the best of the rest.")
            name = linear.name
        if name in self.diagnostics.trials and name not in METHODS:
            raise ValueError(
                f"{name} is your own estimator. Fit it yourself, after geomml.TableEncoder() in a Pipeline."
            )
        name, settings, table = checked_method(name), self.diagnostics.settings, replace(self._table, announced=True)
        given = settings.parameters(name) | {"scoring": settings.asked_scoring, "metric_only": metric_only}
        return estimator_for(table.schema.task, table.options, name, **given).fit(table)

    def __repr__(self) -> str:
        tables = ["\n".join([each.title, *aligned([each.headings, *each.rows])]) for each in self.text_tables.tables()]
        return "\n\n".join(
            ["\n".join([self.verdict, *self.details]), *tables, *self.text_tables.notes(), *self.warnings]
        )

    def _repr_html_(self) -> str:
        tables = "".join(
            f"<p>{escaped(each.title)}</p>{html_table([each.headings, *each.rows])}"
            for each in self.text_tables.tables()
        )
        notes = "".join(f"<li>{escaped(note)}</li>" for note in (*self.text_tables.notes(), *self.warnings))
        lead = f"<p><b>{escaped(self.verdict)}</b> {escaped(' '.join(self.details))}</p>"
        return notebook_html(f"{lead}{tables}<ul>{notes}</ul>")
