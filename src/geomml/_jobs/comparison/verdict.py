"""From each method's answers to its figures, the recommendation, and the sentences that state it."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from geomml._api.methods import AUTO, METHODS
from geomml._core.arrays import equal_bins
from geomml._jobs.comparison.baselines import BASELINES
from geomml._jobs.comparison.evaluation import Trial
from geomml._jobs.comparison.scores import PHRASES, SHARES, Score, score_of, shown
from geomml._jobs.comparison.splits import Splits
from geomml._model.targets.scoring import rarer_of_two


@dataclass(frozen=True)
class MethodResult:
    """One row of a comparison. Accuracies are shares of 1. With an `error`, each figure is None.

    So are the accuracies and `gain` in regression.
    """

    name: str
    accuracy: float | None = None  # the mean over folds
    accuracy_std: float | None = None
    balanced_accuracy: float | None = None
    gain: float | None = None  # in accuracy, over Euclidean distance
    gain_margin: float | None = None  # half the width of the gain's 95% interval
    fit_seconds: float | None = None  # the median over folds
    error: str | None = None
    notes: tuple[str, ...] = ()
    score: float | None = None
    score_std: float | None = None
    k: int | None = None  # the best size of vote: the median over folds
    rule: str | None = None  # the commonest over folds


class Judge:
    """Scores trials on the same splits, and compares them."""

    def __init__(self, splits: Splits, scoring: str) -> None:
        table, tested = splits.table, splits.tested
        self.scoring, self.truth, self.has_classes = scoring, splits.truth, bool(table.classes)
        self._sizes = [len(test) for _, test in splits.folds]
        self._clusters = tested if table.groups is None else table.groups[tested]
        if table.groups is None and splits.kind == "time" and table.times is not None:
            # Errors come in runs, so a stretch of time is one observation.
            self._clusters = equal_bins(table.times[tested], 20)
        self.rare = rarer_of_two(table.codes) if len(table.classes) == 2 else None
        self._known: dict[tuple[int, str], Score] = {}

    def score(self, trial: Trial, name: str | None = None) -> Score:
        if (key := (id(trial.results), name or self.scoring)) not in self._known:
            self._known[key] = score_of(key[1], trial.answers, self.truth, self._sizes, self.rare)
        return self._known[key]

    def beats(self, first: Trial, second: Trial) -> bool:
        """Clearly: the 95% interval of its lead excludes zero."""
        return self.score(first).beats(self.score(second), self._clusters)

    def lead(self, first: Trial, second: Trial, name: str | None = None) -> tuple[float, float]:
        """The lead, and half its interval."""
        own, other = self.score(first, name), self.score(second, name)
        return own.lead_over(other), own.margin(other, self._clusters)

    def best(self, trials: list[Trial]) -> Trial:
        return max(trials, key=lambda trial: self.lead(trial, trials[0])[0])

    def result(self, trial: Trial, euclidean: Trial) -> MethodResult:
        if trial.error is not None:
            return MethodResult(trial.name, error=trial.error, notes=tuple(trial.notes))
        score, sizes = self.score(trial), [each.k for each in trial.results if each.k]
        result = MethodResult(
            trial.name,
            fit_seconds=float(np.median([each.fit_seconds for each in trial.results])),
            notes=tuple(trial.notes),
            score=score.value,
            score_std=score.spread,
            k=sorted(sizes)[len(sizes) // 2] if sizes else None,
            rule=Counter(each.rule for each in trial.results).most_common(1)[0][0],
        )
        if not self.has_classes:
            return result
        plain, balanced = self.score(trial, "accuracy"), self.score(trial, "balanced_accuracy").value
        gain, margin = self.lead(trial, euclidean, "accuracy")
        result = replace(result, accuracy=plain.value, accuracy_std=plain.spread, balanced_accuracy=balanced)
        return replace(result, gain=gain, gain_margin=margin)


def recommend(trials: list[Trial], judge: Judge) -> Trial | None:
    """Return "auto", or else the simplest method, that the best does not clearly beat. Users' estimators come last."""
    order = {name: place for place, name in enumerate(METHODS)}
    finished = sorted(
        (each for each in trials if each.error is None), key=lambda each: order.get(each.name, len(order))
    )
    return next((each for each in finished if not judge.beats(judge.best(finished), each)), None)


def verdict(
    trials: list[Trial], chosen: Trial | None, euclidean: Trial, baselines: list[Trial], judge: Judge
) -> list[str]:
    """One short sentence, and then those that back it."""
    if chosen is None:
        return ["No method finished, so none is recommended."]
    finished, rivals = ([each for each in some if each.error is None] for some in (trials, baselines))
    advice = _among_methods(finished, chosen, euclidean, judge)
    if not rivals:
        return advice
    constant, best = rivals[0], judge.best(rivals)
    guessing = f"always the same guess {_figure(constant, judge, briefly=True)}"
    if not any(judge.beats(each, constant) for each in (chosen, best)):
        return [
            "Nothing clearly beats guessing.",
            f"{_opening(guessing)}, and {chosen.name} {_figure(chosen, judge)}.",
            "These columns may say little of the label, or the rows may be too few to tell.",
        ]
    rival = f"{BASELINES[best.name]} {_figure(best, judge, briefly=True)}"
    if best is constant:
        return [*advice, f"It beats every baseline: {guessing}."]
    if judge.beats(best, chosen):
        return [
            f"{_opening(BASELINES[best.name])} wins here: it {_figure(best, judge)}.",
            f"It is clearly ahead of {chosen.name} ({_lead(best, chosen, judge)}), and {guessing}.",
            f"Among the distances: {advice[0][0].lower()}{advice[0][1:]}",
            *advice[1:],
        ]
    if judge.beats(chosen, best):
        return [*advice, f"It clearly beats every baseline: {rival}, and {guessing}."]
    side = "ahead" if judge.lead(best, chosen)[0] > 0 else "behind"
    level = "is level" if judge.lead(best, chosen)[0] == 0 else f"is {side}, but not clearly"
    return [*advice, f"The best baseline {level}: {rival}, and {guessing}."]


def _among_methods(finished: list[Trial], chosen: Trial, euclidean: Trial, judge: Judge) -> list[str]:
    best, figure = judge.best(finished), _figure(chosen, judge)
    if chosen is euclidean:
        if len(finished) == 1:
            return [f"Plain Euclidean distance {figure}.", "No other method has a result."]
        rival = judge.best([each for each in finished if each is not chosen])
        return [
            f"Use euclidean: plain distance {figure}.",
            f"The best other method, {rival.name}, does not clearly beat it ({_lead(rival, chosen, judge)}).",
        ]
    is_clear = judge.beats(chosen, euclidean)
    gain = f"{'a' if is_clear else 'no'} clear gain over plain distance"
    sentences = [
        f"Use {chosen.name}: it {figure}, {gain}.",
        f"Its lead over Euclidean distance is {_lead(chosen, euclidean, judge)}.",
    ]
    if judge.lead(best, chosen)[0] > 0:
        top = shown(judge.scoring, judge.score(best).value)
        lead = "It is the default, which" if chosen.name == AUTO else "It is the simplest method that"
        sentences.append(f"{lead} the best, {best.name} at {top}, does not clearly beat.")
        if not is_clear and any(each is euclidean for each in finished):
            sentences.append(f"{best.name} does clearly beat Euclidean distance ({_lead(best, euclidean, judge)}).")
    return sentences


def _opening(words: str) -> str:
    return words[0].upper() + words[1:]


def _figure(trial: Trial, judge: Judge, briefly: bool = False) -> str:
    return ("scores {}" if briefly else PHRASES[judge.scoring]).format(shown(judge.scoring, judge.score(trial).value))


def _lead(first: Trial, second: Trial, judge: Judge) -> str:
    lead, margin = judge.lead(first, second)
    middle, low, high = (shown(judge.scoring, value, "+") for value in (lead, lead - margin, lead + margin))
    return f"{middle}{' points' * (judge.scoring in SHARES)}, 95% interval {low} to {high}"
