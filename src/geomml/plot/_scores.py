"""Figures about methods, columns and settings."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator

from geomml._jobs.comparison.result import Comparison
from geomml._jobs.comparison.scores import SHARES, TITLES
from geomml._jobs.comparison.text_tables import format_seconds
from geomml.plot._style import BLUE, COLOURS, GREY, LEGEND, MARKERS, annotate_row, as_percent, axes_for, label_rows


def accuracy(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Each method's score, with one standard deviation over folds on either side."""
    ax, diagnostics = axes_for(comparison, ax)
    scoring = diagnostics.settings.scoring
    for row, result in enumerate(comparison.methods):
        if result.score is None or result.score_std is None:
            ax.text(0.02, row, "no result", transform=ax.get_yaxis_transform(), va="center", color=GREY)
            continue
        chosen, reach = result.name == comparison.recommended, np.full((2, 1), result.score_std)
        reach = np.minimum(reach, [[result.score], [1 - result.score]]) if scoring in SHARES else reach
        ax.errorbar(result.score, row, xerr=reach, fmt="D" if chosen else "o", color=BLUE if chosen else GREY)
        if result.name == "euclidean":
            ax.axvline(result.score, color=GREY, linestyle=":", linewidth=1)
    label_rows(ax, [result.name for result in comparison.methods])
    if scoring in SHARES:
        as_percent(ax.xaxis)
    ax.set_xlabel(TITLES[scoring])
    return ax


def fit_time(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """The time that each method takes to fit one fold."""
    ax, _ = axes_for(comparison, ax)
    times = [result.fit_seconds for result in comparison.methods if result.fit_seconds] or [1.0]
    low = min(times) / 4
    for row, result in enumerate(comparison.methods):
        if result.fit_seconds:
            ax.plot(result.fit_seconds, row, "o", color=BLUE if result.name == comparison.recommended else GREY)
            annotate_row(ax, format_seconds(result.fit_seconds), result.fit_seconds, row)
        else:
            annotate_row(ax, "no result" if result.error else "nothing to fit", low, row, color=GREY)
    label_rows(ax, [result.name for result in comparison.methods])
    ax.set(xscale="log", xlim=(low, max(times) * 6), xlabel="time for one fit (log scale)")
    ax.xaxis.set_major_formatter(FuncFormatter(lambda at, _: f"{at:g} s" if at >= 1 else f"{at * 1000:g} ms"))
    ax.xaxis.set_minor_locator(NullLocator())
    return ax


def importances(comparison: Comparison, ax: Axes | None = None, *, top: int = 12) -> Axes:
    """The `top` columns by their share of the learned distance."""
    ax, diagnostics = axes_for(comparison, ax)
    shares, names = diagnostics.importances, diagnostics.table.schema.feature_names
    order = np.argsort(-shares, kind="stable")[:top]
    ax.barh(range(len(order)), shares[order], color=BLUE, height=0.7)
    for row, share in enumerate(shares[order]):
        annotate_row(ax, f"{share:.1%}", share, row)
    label_rows(ax, [names[i] for i in order])
    shown = "" if len(order) == len(names) else f" (top {len(order)} of {len(names):,})"
    ax.set(xlim=(0, 1.2 * shares.max()), xticks=[], xlabel=f"share of the distance{shown}")
    ax.spines["bottom"].set_visible(False)
    return ax


def tuning(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """GMML's cross-validated accuracy against t, with a line for each λ."""
    ax, diagnostics = axes_for(comparison, ax)
    ts, regularizations, accuracies = diagnostics.grid
    for i, (regularization, scores) in enumerate(zip(regularizations, accuracies, strict=True)):
        ax.plot(ts, scores, color=COLOURS[i], marker=MARKERS[i], markersize=4, label=f"λ = {regularization:g}")
    as_percent(ax.yaxis)
    ax.set(xlabel="t", ylabel="accuracy")
    ax.legend(ncols=3, bbox_to_anchor=(0.5, 1), **LEGEND)
    return ax
