"""A comparison as tables of text, for someone who does not know what a fold is."""

from dataclasses import dataclass

import numpy as np

from geomml._core.text import shortened
from geomml._jobs.comparison.baselines import BASELINES
from geomml._jobs.comparison.diagnostics import Diagnostics
from geomml._jobs.comparison.evaluation import Trial
from geomml._jobs.comparison.flagging import choices
from geomml._jobs.comparison.scores import SHARES, TITLES, shown
from geomml._jobs.comparison.situations import SituationResult
from geomml._jobs.comparison.verdict import MethodResult
from geomml._model.situations import LATER, NEW_GROUPS, SHUFFLED

MOST_CLASSES = 12
SITUATIONS = {SHUFFLED: "like the training rows", LATER: "later in time", NEW_GROUPS: "of a new group"}
MEANINGS = {
    "accuracy": "Accuracy is the share of rows that are right.",
    "balanced_accuracy": "Balanced accuracy is the share of each class that is found, averaged over the classes.",
    "roc_auc": "ROC AUC is how often a class's row is ranked above another row: 0.5 is guessing, and 1 is perfect.",
    "log_loss": "Log loss judges the probabilities given. Lower is better.",
    "f1": "F1 joins how much of a class is found with how often it is right when predicted: 1 is perfect.",
    "r2": "R² is the share of the variation that is explained: 0 is guessing the mean, and 1 is perfect.",
    "mae": "Mean error is in the label's own unit. Lower is better.",
}


@dataclass(frozen=True)
class TextTable:
    title: str
    headings: tuple[str, ...]
    rows: list[tuple[str, ...]]
    chosen: int | None = None  # the recommended method's row


@dataclass(frozen=True)
class TextTables:
    diagnostics: Diagnostics
    methods: list[MethodResult]
    situations: list[SituationResult]

    def tables(self) -> list[TextTable]:
        return [
            each
            for each in (self.against_baselines(), self.by_situation(), self.by_class(), self.by_method())
            if each.rows
        ]

    def against_baselines(self) -> TextTable:
        diagnostics, judge = self.diagnostics, self.diagnostics.judge
        names = list(dict.fromkeys([judge.scoring, *(("accuracy",) if judge.has_classes else ("r2", "mae"))]))

        def cells(title: str, trial: Trial) -> tuple[str, ...]:
            if trial.error is not None:
                return title, "no result", *[""] * (len(names) - 1 + judge.has_classes)
            wrong = [f"{np.count_nonzero(trial.answers.predictions != judge.truth):,}"] * judge.has_classes
            return title, *(shown(name, judge.score(trial, name).value) for name in names), *wrong

        rows = [cells(BASELINES[name], trial) for name, trial in diagnostics.baselines.items()]
        headings = ("", *(TITLES[name] for name in names), *["rows wrong"] * judge.has_classes)
        if diagnostics.chosen is None:
            return TextTable(self._how_tested(), headings, rows)
        return TextTable(self._how_tested(), headings, [cells(diagnostics.chosen.name, diagnostics.chosen), *rows], 0)

    def by_situation(self) -> TextTable:
        """It has rows only if the table has a time or groups."""
        scoring, situations = self.diagnostics.judge.scoring, self.situations if len(self.situations) > 1 else []
        rows: list[tuple[str, ...]] = [
            (
                SITUATIONS[each.name],
                shortened(each.column or "", 28),
                "no result" if each.score is None else shown(scoring, each.score),
            )
            for each in situations
        ]
        title = f"How {self.diagnostics.judged.name} does, by how new the rows are."
        return TextTable(title, ("rows", "by column", TITLES[scoring]), rows)

    def by_class(self) -> TextTable:
        classes = self.diagnostics.by_class
        worst = sorted(sorted(range(len(classes)), key=lambda place: classes[place].recall)[:MOST_CLASSES])
        rows: list[tuple[str, ...]] = [
            (
                shortened(each.name, 28),
                f"{each.rows:,}",
                f"{each.missed:,}",
                f"{each.recall:.1%}",
                "never predicted" if each.precision is None else f"{each.precision:.1%}",
            )
            for each in (classes[place] for place in worst)
        ]
        which = "each class" if len(rows) == len(classes) else f"the {len(rows)} hardest of {len(classes):,} classes"
        title = (
            f"How {self.diagnostics.judged.name} does on {which}. Recall is the share of the class that it finds. "
            "Precision is how often it is right when it names the class."
        )
        return TextTable(title, ("class", "rows", "missed", "recall", "precision"), rows)

    def by_method(self) -> TextTable:
        diagnostics, name = self.diagnostics, self.diagnostics.judge.scoring

        def cells(result: MethodResult) -> tuple[str, ...]:
            if result.score is None:
                return result.name, "no result", "", "", "", ""
            gain = diagnostics.judge.lead(diagnostics.trials[result.name], diagnostics.trials["euclidean"])[0]
            return (
                result.name,
                shown(name, result.score),
                shown(name, result.score_std or 0).rstrip("%") if len(diagnostics.splits.folds) > 1 else "",
                "" if result.name == "euclidean" else shown(name, gain, "+"),
                f"vote of {result.k}" if result.rule == "vote" else result.rule or "",
                format_seconds(result.fit_seconds) if result.fit_seconds else "",
            )

        names = [result.name for result in self.methods]
        title = f"Every method tried. Gain is over Euclidean distance{', in points' * (name in SHARES)}."
        title += " ± is how much the score varies from test to test."
        headings = ("method", TITLES[name], "±", "gain", "rule", "fit time")
        chosen = names.index(diagnostics.judged.name) if diagnostics.chosen else None
        return TextTable(title, headings, list(map(cells, self.methods)), chosen)

    def by_share_flagged(self) -> TextTable:
        """It has rows only for two classes."""
        judge, probabilities = self.diagnostics.judge, self.diagnostics.judged.answers.probabilities
        headings = ("--top", "--threshold", "caught", "missed", "false alarms")
        if judge.rare is None or probabilities is None or not (total := int((judge.truth == judge.rare).sum())):
            return TextTable("", headings, [])
        rows: list[tuple[str, ...]] = [
            (f"{share:g}", f"{threshold:.3g}", *(f"{count:,}" for count in (caught, total - caught, false_alarms)))
            for share, threshold, caught, false_alarms in choices(
                probabilities[:, judge.rare], judge.truth == judge.rare
            )
        ]
        name = shortened(self.diagnostics.table.classes[judge.rare], 28)
        title = (
            f"{total:,} of the {len(probabilities):,} rows are “{name}”. "
            "geomml predict flags a share of the rows with --top, or those above a probability with --threshold."
        )
        return TextTable(title, headings, rows)

    def notes(self) -> list[str]:
        trials = [*self.diagnostics.asked_for, *self.diagnostics.baselines.values()]
        return [f"{trial.name}: {note}" for trial in trials for note in (trial.error, *trial.notes) if note]

    def _how_tested(self) -> str:
        splits = self.diagnostics.splits
        rows, parts = f"{len(splits.tested):,}", len(splits.folds)
        how = {
            "random": f"The {rows} rows were split into {parts} parts, and each was predicted from the others.",
            "groups": f"The {rows} rows were split by group into {parts} parts, each predicted from the others.",
            "time": f"{rows} rows, in {parts} stretches of time, were each predicted from the rows before.",
            "test": f"The {rows} test rows were predicted from the other table.",
            "given": f"{rows} rows were predicted, in the {parts} splits that were given.",
        }
        return f"On rows that the model had not seen. {how[splits.kind]} {MEANINGS[self.diagnostics.judge.scoring]}"


def format_seconds(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{1000 * seconds:.{int(seconds < 0.01)}f} ms"
