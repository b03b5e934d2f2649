"""Figures about the classes."""

import numpy as np
from matplotlib.axes import Axes

from geomml._core.text import shortened
from geomml._jobs.comparison.result import Comparison
from geomml.plot._points import largest, scatter
from geomml.plot._style import axes_for, label_rows


def projection(comparison: Comparison, ax: Axes | None = None, *, learned: bool = True) -> Axes:
    """Held-out rows in two learned dimensions, or with `learned=False` in their two principal components."""
    ax, diagnostics = axes_for(comparison, ax)
    (before, after, outcomes), names = diagnostics.picture, diagnostics.table.classes
    scatter(ax, after if learned else before, outcomes, names, np.bincount(diagnostics.table.codes))
    return ax


def confusion(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """The recommended method's predictions for each true class. Past 12 classes, the 12 with most errors."""
    ax, diagnostics = axes_for(comparison, ax)
    codes, classes = diagnostics.judge.truth, diagnostics.table.classes
    if not classes:
        raise ValueError("Regression has no classes to confuse. Use plot.errors.")
    shown = largest(np.bincount(codes, diagnostics.judged.answers.predictions != codes, len(classes)))
    names = [classes[code] for code in shown] + ["all others"] * (len(shown) < len(classes))
    counts = diagnostics.confusion(shown)[: len(shown), : len(names)]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    edges = [np.arange(size + 1) - 0.5 for size in counts.T.shape]
    ax.pcolormesh(*edges, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    font = "medium" if len(names) < 7 else "x-small" if counts.max() < 1000 else "xx-small"
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        ax.text(column, row, f"{counts[row, column]}", ha="center", va="center", color=colour, fontsize=font)
    label_rows(ax, names[: len(shown)], 16)
    labels = [shortened(name, 16) for name in names]
    crowded = len(labels) * max(map(len, labels)) > 32
    ax.set_xticks(range(len(labels)), labels, parse_math=False, rotation=90 if crowded else 0)
    ax.tick_params(length=0)
    ax.set(xlabel="predicted class", ylabel="true class")
    ax.spines[:].set_visible(False)
    return ax
