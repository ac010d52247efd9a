#!/usr/bin/env python3
"""Draws the results of compare.py as an SVG chart, and prints them as Markdown tables."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from comparison import results
from comparison.results import Row

FASTER, SLOWER, RULE = "#2b7bba", "#d9772b", "#444444"


def draw_mode(axes: Axes, rows: Sequence[Row], labels: list[str]) -> None:
    """Bars start at a ratio of 1 on a logarithmic axis, so half and double look alike."""
    for row in rows:
        place = labels.index(row.label)
        length = math.log2(row.ratio or 1)
        axes.barh(place, length, height=0.7, color=FASTER if length >= 0 else SLOWER)
        axes.annotate(
            f"{row.ratio:.2f}" if row.ratio else "failed",
            (max(length, 0), place),
            xytext=(3, 0),
            textcoords="offset points",
            va="center",
        )
    axes.axvline(0, color=RULE, linewidth=0.8)
    axes.set_title(rows[0].mode)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    axes.set_axisbelow(True)
    axes.grid(color="#eeeeee")


def draw(rows: Sequence[Row], path: Path) -> None:
    labels = list(dict.fromkeys(row.label for row in rows))
    modes = list(dict.fromkeys(row.mode for row in rows))
    devices = sorted({row.ours["device"] for row in rows if "device" in row.ours})
    lengths = [0.0, *(math.log2(row.ratio) for row in rows if row.ratio)]
    low, high = min(-1, math.floor(min(lengths))), max(1, math.ceil(max(lengths)))
    ticks = range(low, high + 1, 1 + (high - low) // 7)

    size = (max(7, 2.2 + 2.2 * len(modes)), 1.2 + 0.2 * len(labels))
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, len(modes), sharex=True, sharey=True, squeeze=False)[0]
    for axes, mode in zip(panels, modes, strict=True):
        draw_mode(axes, [row for row in rows if row.mode == mode], labels)
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].set_ylim(len(labels) - 0.4, -0.6)
    panels[0].set_xticks(ticks, [f"{2**tick}" if tick >= 0 else f"1/{2**-tick}" for tick in ticks])
    panels[0].set_xlim(low, high + 0.15 * (high - low))
    figure.suptitle(
        f"PyTorch's time over clfuse's: above 1, clfuse is faster\n{', '.join(devices)}"
    )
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
        # Text stays text, and the same results give the same file.
        with rc_context({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "clfuse"}):
            draw(rows, options.output)
    print(results.table(rows), results.summary(rows), sep="\n\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
