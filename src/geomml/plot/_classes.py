"""Figures about the classes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm

from geomml._core.arrays import Ints
from geomml._core.text import shortened
from geomml._workflow.comparison.result import Comparison
from geomml.plot._style import COLOURS, LEGEND, MARKERS, axes_for, label_rows

MOST_NAMED = 12


def projection(comparison: Comparison, ax: Axes | None = None, *, learned: bool = True) -> Axes:
    """Held-out rows in two learned dimensions, or with `learned=False` in their two principal components."""
    ax, diagnostics = axes_for(comparison, ax)
    (before, after, outcomes), names = diagnostics.picture, diagnostics.table.classes
    points = after if learned else before
    size = float(np.clip(6000 / len(points), 7, 26))
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=True, color="#D5D9DE")
    if not names:
        # Steps rather than a gradient, which a page would have to hold as an image.
        steps = np.unique(np.quantile(outcomes, np.linspace(0, 1, 7)))
        norm = BoundaryNorm(steps if len(steps) > 1 else steps + np.arange(2), 256)
        dots = ax.scatter(points[:, 0], points[:, 1], size, outcomes, cmap="viridis", norm=norm, lw=0)
        ax.figure.colorbar(dots, ax=ax, location="bottom", format="%.3g", pad=0.03, aspect=30)
        return ax
    named, handles = _largest(np.bincount(diagnostics.table.codes)), []
    for i, code in enumerate(named):
        x, y = points[outcomes == code].T
        handles.append(ax.scatter(x, y, size, COLOURS[i % len(COLOURS)], marker=MARKERS[i], alpha=0.75, lw=0))
    labels = [shortened(names[code], 16) for code in named]
    if len(named) < len(names):
        x, y = points[~np.isin(outcomes, named)].T
        handles.append(ax.scatter(x, y, size / 2, "#C9CED4", lw=0, zorder=0))
        labels.append(f"{len(names) - len(named):,} others")
    columns = min(len(labels), 6 if max(map(len, labels)) <= 3 else 3)
    # matplotlib would hide a label that starts with an underscore, so the texts are set afterwards.
    style: Any = LEGEND | {"loc": "upper center", "handletextpad": 0.1, "markerscale": (30 / size) ** 0.5}
    legend = ax.legend(handles, [" "] * len(labels), ncols=columns, bbox_to_anchor=(0.5, 0), **style)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
    return ax


def confusion(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """The recommended method's predictions for each true class. Past 12 classes, the 12 with most errors."""
    ax, diagnostics = axes_for(comparison, ax)
    codes, classes = diagnostics.judge.truth, diagnostics.table.classes
    if not classes:
        raise ValueError("Regression has no classes to confuse. Use plot.errors.")
    shown = _largest(np.bincount(codes, diagnostics.judged.answers.predictions != codes, len(classes)))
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


def _largest(amounts: np.ndarray) -> Ints:
    return np.sort(np.argsort(-amounts, kind="stable")[:MOST_NAMED])
