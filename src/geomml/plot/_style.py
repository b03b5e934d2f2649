"""What the figures have in common."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from geomml._core.text import shortened
from geomml._jobs.comparison.diagnostics import Diagnostics
from geomml._jobs.comparison.result import Comparison

# Okabe and Ito's palette. Markers differ too, so that colour never carries a meaning alone.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#C9BC1F")
MARKERS = "os^Dv<P>X*hpd"
BLUE, GREY = COLOURS[0], "#8A9199"
LEGEND: dict[str, Any] = {"frameon": False, "fontsize": "small", "loc": "lower center", "columnspacing": 0.8}


def axes_for(comparison: Comparison, ax: Axes | None) -> tuple[Axes, Diagnostics]:
    if not isinstance(comparison, Comparison):
        raise ValueError(f"Figures are drawn from the result of geomml.compare, not a {type(comparison).__name__}.")
    ax = new_axes() if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    return ax, comparison.diagnostics


def new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def label_rows(ax: Axes, names: Sequence[str], limit: int = 22) -> None:
    """One name for each of y = 0, 1, ..., from the top down."""
    ax.set_yticks(range(len(names)), [shortened(name, limit) for name in names], parse_math=False)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def annotate_row(ax: Axes, text: str, x: float, row: int, **style: Any) -> None:
    ax.annotate(text, (x, row), (5, 0), textcoords="offset points", va="center", fontsize="small", **style)


def as_percent(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        # The margin around a score can reach past what is possible.
        axis.set_major_formatter(FuncFormatter(lambda at, _: f"{100 * at:.4g}%" if 0 <= round(at, 9) <= 1 else ""))
