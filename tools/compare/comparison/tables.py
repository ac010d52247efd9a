"""The results of a comparison as Markdown tables."""

import re
from collections.abc import Sequence

from comparison.results import PEERS, Row, Summary, summarise

SUMMARY_HEADER = ["geometric mean", "median", "losses", "least"]


def number(value: float | None, digits: int = 2) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def markdown(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """A table that lines up as plain text too. Empty columns are left out."""
    columns = [column for column in zip(header, *lines, strict=True) if any(column[1:])]
    padded = []
    for title, *cells in columns:
        width = max(3, len(title), *map(len, cells))
        numeric = all(re.fullmatch(r"†?[\d.]*( of \d+)?", cell) for cell in cells)
        align, rule = (">", "-" * (width - 1) + ":") if numeric else ("<", "-" * width)
        padded.append([f"{cell:{align}{width}}" for cell in (title, rule, *cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))


def _problems(row: Row) -> str:
    sides = {"clfuse": row.ours, "PyTorch": row.peer}
    notes = [f"{side} failed" for side, line in sides.items() if line and not line.get("ok")]
    return ", ".join(notes + [f"no {variant}" for variant in row.peer.get("failed_variants", {})])


def table(rows: Sequence[Row]) -> str:
    others = ["eager", *PEERS[1:]]
    header = ["work", "mode", "clfuse us", "PyTorch us", "ratio", *(f"over {p}" for p in others)]
    lines = [
        [
            row.label,
            row.mode,
            number(row.our_us, 1),
            number(row.pytorch_us, 1),
            *(number(row.ratio(peer)) for peer in ["PyTorch", *others]),
            row.peer.get("best", ""),
            f"an empty launch is {row.launch_bound_us:.1f} us" if row.launch_bound_us else "",
            _problems(row),
        ]
        for row in rows
    ]
    return markdown([*header, "PyTorch's best", "launch-bound", "problems"], lines)


def summary_cells(found: Summary | None) -> list[str]:
    if not found:
        return [""] * len(SUMMARY_HEADER)
    losses = f"{found.losses} of {found.count}"
    return [number(found.mean), number(found.median), losses, number(found.least)]


def summary(rows: Sequence[Row]) -> str:
    """A line for each folder, mode and peer. A folder with no ratio at all still has one."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row.folder, row.mode), []).append(row)
    lines = []
    for (folder, mode), group in groups.items():
        for peer in [peer for peer in PEERS if summarise(group, peer)] or PEERS[:1]:
            found = summarise(group, peer)
            measured = f"{found.count if found else 0} of {len(group)}"
            lines.append([folder, mode, peer if found else "", measured, *summary_cells(found)])
    return markdown(["folder", "mode", "peer", "measured", *SUMMARY_HEADER], lines)
