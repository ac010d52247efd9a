#!/usr/bin/env python3
"""Draws the results of compare.py as an SVG chart, and prints them as Markdown tables."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from comparison import results, tables
from comparison.results import Row

FASTER, SLOWER, RULE = "#2b7bba", "#d9772b", "#444444"
ROW_INCHES, PANEL_INCHES, TITLE_ROWS = 0.19, 2.3, 4


def title(rows: Sequence[Row]) -> str:
    found = results.summarise(rows)
    if not found:
        return rows[0].mode
    return (
        f"{rows[0].mode}: geometric mean {found.mean:.2f}\n"
        f"median {found.median:.2f}, losses {found.losses} of {found.count}"
    )


def draw_mode(axes: Axes, rows: Sequence[Row], labels: list[str]) -> None:
    """Bars start at a ratio of 1 on a logarithmic axis, so half and double are as long."""
    for row in rows:
        place, ratio = labels.index(row.label), row.ratio()
        length = math.log2(ratio or 1)
        axes.barh(place, length, height=0.7, color=FASTER if length >= 0 else SLOWER)
        axes.annotate(
            f"{ratio:.2f}{' †' if row.launch_bound_us else ''}" if ratio else "failed",
            (max(length, 0), place),
            xytext=(3, 0),
            textcoords="offset points",
            va="center",
        )
    axes.axvline(0, color=RULE, linewidth=0.8)
    axes.set_title(title(rows), fontsize="medium")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    axes.set_axisbelow(True)
    axes.grid(color="#eeeeee")


def draw_band(band: SubFigure, rows: Sequence[Row]) -> None:
    """A panel for each mode, all with the same work and the same scale."""
    labels = list(dict.fromkeys(row.label for row in rows))
    modes = list(dict.fromkeys(row.mode for row in rows))
    lengths = [0.0, *(math.log2(ratio) for row in rows if (ratio := row.ratio()))]
    low, high = min(-1, math.floor(min(lengths))), max(1, math.ceil(max(lengths)))
    ticks = range(low, high + 1, 1 + (high - low) // 7)

    panels = band.subplots(1, len(modes), sharex=True, sharey=True, squeeze=False)[0]
    for axes, mode in zip(panels, modes, strict=True):
        draw_mode(axes, [row for row in rows if row.mode == mode], labels)
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].set_ylim(len(labels) - 0.4, -0.6)
    panels[0].set_xticks(ticks, [f"{2**tick}" if tick >= 0 else f"1/{2**-tick}" for tick in ticks])
    panels[0].set_xlim(low, high + 0.15 * (high - low))


def bands(rows: Sequence[Row]) -> list[list[Row]]:
    """Work that was measured in the same modes goes together, so that no panel is half empty."""
    found: dict[frozenset[str], list[Row]] = {}
    for row in rows:
        modes = frozenset(other.mode for other in rows if other.label == row.label)
        found.setdefault(modes, []).append(row)
    return list(found.values())


# Text stays text, and the same results give the same file.
@rc_context({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "clfuse"})
def draw(rows: Sequence[Row], path: Path) -> None:
    groups = bands(rows)
    heights = [TITLE_ROWS + len({row.label for row in group}) for group in groups]
    width = max(7, 1.4 + PANEL_INCHES * len({row.mode for row in rows}))
    figure = Figure(figsize=(width, 0.8 + ROW_INCHES * sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(groups), 1, height_ratios=heights)
    for place, group in enumerate(groups):
        draw_band(figure.add_subfigure(grid[place]), group)
    devices = ", ".join(results.devices(rows))
    figure.suptitle(f"PyTorch's time over clfuse's: above 1, clfuse is faster\n{devices}")
    if any(row.launch_bound_us for row in rows):
        note = "† Launch-bound: clfuse takes at most two empty OpenCL launches."
        figure.supxlabel(note, fontsize="medium")
    figure.savefig(path, metadata={"Date": None})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="RESULTS", help="later ones win")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.svg")
    options = parser.parse_args()
    try:
        rows = results.load(options.files)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if options.output:
        draw(rows, options.output)
    print(tables.table(rows), tables.summary(rows), sep="\n\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
