"""Figures about the recommended method's errors, on rows that it had not seen."""

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import precision_recall_curve

from geomml._core.arrays import Floats, Ints, equal_bins
from geomml._core.text import shortened
from geomml._jobs.comparison.evaluation import Trial
from geomml._jobs.comparison.result import Comparison
from geomml.plot._style import BLUE, COLOURS, GREY, LEGEND, as_percent, axes_for

MOST_DRAWN = 1000


def errors(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Precision against recall for the rarest class, beside the baselines. For regression, the residuals."""
    ax, diagnostics = axes_for(comparison, ax)
    truth = diagnostics.judge.truth
    if not diagnostics.table.classes:
        step = -(-len(truth) // MOST_DRAWN)
        predicted = diagnostics.judged.answers.predictions[::step]
        ax.scatter(predicted, truth[::step] - predicted, 9, BLUE, alpha=0.5, lw=0)
        ax.axhline(0, color=GREY, linestyle=":", linewidth=1)
        ax.set(xlabel="predicted value", ylabel="true value less predicted")
        return ax
    code = _rarest(truth)
    rivals = [trial for name, trial in diagnostics.baselines.items() if name != "constant" and trial.error is None]
    for trial, colour, style in zip([diagnostics.judged, *rivals], COLOURS, ("-", "--", "-."), strict=False):
        precision, recall, _ = precision_recall_curve(truth == code, _probabilities(trial)[:, code])
        kept = np.unique(np.linspace(0, len(recall) - 2, 200).astype(int))
        ax.plot(recall[kept], precision[kept], style, color=colour, linewidth=1.4, label=shortened(trial.name, 14))
    ax.axhline(np.mean(truth == code), color=GREY, linestyle=":", linewidth=1, label="guessing")
    ax.set(xlim=(0, 1.01), ylim=(0, 1.02), ylabel="precision")
    ax.set_xlabel(f"recall of {shortened(diagnostics.table.classes[code], 24)}", parse_math=False)
    ax.legend(ncols=4, bbox_to_anchor=(0.45, 1), handlelength=1.5, **LEGEND)
    as_percent(ax.xaxis, ax.yaxis)
    return ax


def calibration(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """What was predicted against what happened, in up to ten groups of rows. An honest model lies on the diagonal."""
    ax, diagnostics = axes_for(comparison, ax)
    truth = diagnostics.judge.truth
    if not diagnostics.table.classes:
        said, happened = diagnostics.judged.answers.predictions, truth
        ax.set(xlabel="mean predicted value", ylabel="mean true value")
    elif len(diagnostics.table.classes) == 2:
        said, happened = _probabilities(diagnostics.judged)[:, _rarest(truth)], truth == _rarest(truth)
        ax.set_xlabel(
            f"probability given to {shortened(diagnostics.table.classes[_rarest(truth)], 24)}", parse_math=False
        )
        ax.set_ylabel("share of rows that were")
    else:
        probabilities = _probabilities(diagnostics.judged)
        said, happened = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
        ax.set(xlabel="probability given to the likeliest class", ylabel="share of rows that were")
    # Equal probabilities stay in one group, or their order in the file would show as a trend.
    count = int(np.clip(len(said) // 30, 2, 10))
    groups = np.unique(equal_bins(said, count), return_inverse=True)[1]
    x, y = (np.bincount(groups, values) / np.bincount(groups) for values in (said, happened))
    ends = [0, 1] if diagnostics.table.classes else [min(x.min(), y.min()), max(x.max(), y.max())]
    ax.plot(ends, ends, color=GREY, linestyle=":", linewidth=1)
    ax.plot(x, y, "o-", color=BLUE, markersize=4)
    if diagnostics.table.classes:
        as_percent(ax.xaxis, ax.yaxis)
    return ax


def _probabilities(trial: Trial) -> Floats:
    if (probabilities := trial.answers.probabilities) is None:
        raise ValueError("The classes are too many to keep a probability for each.")
    return probabilities


def _rarest(truth: Ints) -> int:
    """Of those with rows enough for a curve, if any has."""
    sizes = np.bincount(truth)
    return int(np.where(sizes >= min(10, sizes.max()), sizes, np.inf).argmin())
