"""Rows as points in two dimensions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.ticker import FuncFormatter
from sklearn.utils.extmath import randomized_svd

from geomml._api.pipelines import model_of
from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.notices import warn
from geomml._core.text import shortened
from geomml._jobs.comparison.result import Comparison
from geomml._tables.features import Features
from geomml._tables.new_rows import NewRows
from geomml.plot._style import COLOURS, GREY, LEGEND, MARKERS, new_axes

MOST_NAMED, MOST_POINTS = 12, 5000


def rows_map(model: Any, X: Any = None, ax: Axes | None = None) -> Axes:
    """A model's rows on the two principal axes of its space, coloured by any label, with the new rows X as crosses.

    It takes a fitted model of a table, a Pipeline that ends in one, or a `Comparison`, whose
    recommendation it fits. Past 5,000 rows it draws a sample.
    """
    model = model.fit_model() if isinstance(model, Comparison) else model
    if not (hasattr(model, "neighbors") or hasattr(model, "steps")):
        raise ValueError(f"A map is drawn from a model that holds its rows, not a {type(model).__name__}.")
    model, new = model_of(model), None
    drawn, target = model.rows.drawn(MOST_POINTS), model.rows.target
    points = model.members[0].points[model.rows.point_of_row[drawn]].astype(float)
    centre, axes = points.mean(axis=0), np.zeros((2, points.shape[1]))
    axes[: min(2, *points.shape)] = randomized_svd(points - centre, min(2, *points.shape), random_state=0)[2]
    if X is not None:
        rows = NewRows(X, model.schema)
        new = (model.space(Features.stacked(list(rows.features()))) - centre) @ axes.T
        warn(*rows.notices())
    ax, labels = new_axes() if ax is None else ax, target.labels[drawn] if model.has_label else None
    sizes = np.bincount(target.outcomes[0], minlength=len(model.classes))
    scatter(ax, (points - centre) @ axes.T, labels, model.classes.names, sizes, new)
    return ax


def scatter(
    ax: Axes, points: Floats, labels: np.ndarray | None, names: Sequence[str], sizes: Ints, new: Floats | None = None
) -> None:
    """`labels` are values, or the codes of classes with these names and sizes."""
    size, entries = float(np.clip(6000 / len(points), 7, 26)), list[tuple[Any, str]]()
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=True, color="#D5D9DE")
    if labels is None:
        ax.scatter(points[:, 0], points[:, 1], size, GREY, alpha=0.6, lw=0)
    elif not names:
        # Steps rather than a gradient, which a page would have to hold as an image.
        steps = np.unique(np.quantile(labels, np.linspace(0, 1, 7)))
        norm = BoundaryNorm(steps if len(steps) > 1 else steps + np.arange(2), 256)
        dots = ax.scatter(points[:, 0], points[:, 1], size, labels, cmap="viridis", norm=norm, lw=0)
        ticks = FuncFormatter(lambda value, _: f"{float(f'{value:.3g}'):g}")
        ax.figure.colorbar(dots, ax=ax, location="bottom", format=ticks, pad=0.03 if new is None else 0.08, aspect=30)
    else:
        for i, code in enumerate(named := largest(sizes)):
            x, y = points[labels == code].T
            dots = ax.scatter(x, y, size, COLOURS[i % len(COLOURS)], marker=MARKERS[i], alpha=0.75, lw=0)
            entries.append((dots, shortened(names[code], 16)))
        if len(named) < len(names):
            x, y = points[~np.isin(labels, named)].T
            entries.append(
                (ax.scatter(x, y, size / 2, "#C9CED4", lw=0, zorder=0), f"{len(names) - len(named):,} others")
            )
    if new is not None:
        crosses = ax.scatter(new[:, 0], new[:, 1], max(3 * size, 45), "#C00000", marker="X", edgecolors="white", lw=0.5)
        entries.append((crosses, "new rows"))
    if entries:
        _legend(ax, entries, size)


def _legend(ax: Axes, entries: list[tuple[Any, str]], size: float) -> None:
    handles, labels = zip(*entries, strict=True)
    columns = min(len(labels), 6 if max(map(len, labels)) <= 3 else 3)
    # matplotlib would hide a label that starts with an underscore, so the texts are set afterwards.
    style: Any = LEGEND | {"loc": "upper center", "handletextpad": 0.1, "markerscale": (30 / size) ** 0.5}
    legend = ax.legend(handles, [" "] * len(labels), ncols=columns, bbox_to_anchor=(0.5, 0), **style)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


def largest(amounts: np.ndarray) -> Ints:
    return np.sort(np.argsort(-amounts, kind="stable")[:MOST_NAMED])
