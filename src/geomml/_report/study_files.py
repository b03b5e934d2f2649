"""The study's table and its three figures."""

from pathlib import Path

import matplotlib.style
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from geomml._core.runtime.atomic import atomic_write
from geomml._files.write import write_file
from geomml._jobs.comparison.study import GRID, SCALINGS, TITLES, Outcome, Study
from geomml.plot._style import COLOURS, GREY, MARKERS


def write_study(study: Study, folder: Path) -> list[Path]:
    panels = [[outcome for outcome in study.outcomes if outcome.scaling == scaling] for scaling in SCALINGS]
    paths = [folder / "results.csv"]
    write_file([pl.DataFrame(study.records())], paths[0])
    with matplotlib.style.context(["default", {"axes.spines.top": False, "axes.spines.right": False}]):
        for name, draw in (("accuracy", _bars), ("accuracy-by-t", _lines), ("heat-map", _heat_maps)):
            paths.append(folder / f"{name}.png")
            with atomic_write(paths[-1]) as file:
                draw(panels).savefig(file, format="png", dpi=100)
    return paths


def _bars(panels: list[list[Outcome]]) -> Figure:
    figure = Figure((9, 6.5), layout="constrained")
    for ax, outcomes in zip(figure.subplots(len(panels)), panels, strict=True):
        for i, (method, colour) in enumerate(zip(TITLES, (GREY, *COLOURS[1:4], COLOURS[0], COLOURS[4]), strict=True)):
            bars = ax.bar(
                np.arange(len(outcomes)) + 0.15 * (i - 2.5),
                [100 * outcome.scores[method].mean() for outcome in outcomes],
                0.14,
                yerr=[100 * outcome.scores[method].std(ddof=1) for outcome in outcomes],
                color=colour,
                hatch="//" if method == "gmml-best-on-test" else None,
                edgecolor="white",
                error_kw={"linewidth": 1},
                label=TITLES[method] if outcomes is panels[0] else None,
            )
            ax.bar_label(bars, fmt="%.1f", fontsize=8)
        ax.set_xticks(range(len(outcomes)), [outcome.table for outcome in outcomes])
        ax.set(ylim=(0, 110), ylabel="test accuracy (%)", title=f"{outcomes[0].scaling} columns")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _lines(panels: list[list[Outcome]]) -> Figure:
    figure = Figure((9, 4), layout="constrained")
    for ax, outcomes in zip(figure.subplots(1, len(panels), sharey=True), panels, strict=True):
        for i, outcome in enumerate(outcomes):
            ax.plot(GRID, outcome.grid.mean(axis=0), color=COLOURS[i], marker=MARKERS[i], label=outcome.table)
        ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
        ax.set(xlabel="t", title=f"{outcomes[0].scaling} columns")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.supylabel("GMML's test accuracy, mean over λ", fontsize="medium")
    return figure


def _heat_maps(panels: list[list[Outcome]]) -> Figure:
    figure = Figure((3.7 * len(panels[0]), 6), layout="constrained")
    for axes, outcomes in zip(figure.subplots(len(panels), len(panels[0]), squeeze=False), panels, strict=True):
        for ax, outcome in zip(axes, outcomes, strict=True):
            figure.colorbar(ax.pcolormesh(GRID, GRID, 100 * outcome.grid, cmap="viridis"), format="%.1f")
            ax.set(xlabel="t", ylabel="λ", xticks=GRID[::2], yticks=GRID[::2])
            ax.set_title(f"{outcome.table}, {outcome.scaling}")
    figure.suptitle("GMML's test accuracy (%). Each panel has its own scale.")
    return figure
