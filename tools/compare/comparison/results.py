"""The results of a comparison: their file, their ratios and their tables."""

import json
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from comparison.process import Json

VERSION = 1


def _time(line: Json, key: str) -> float | None:
    return float(line[key]) if line.get("ok") and line.get(key) else None


@dataclass
class Row:
    """One spec in one mode, with the JSON line of each side."""

    spec: str
    mode: str
    ours: Json = field(default_factory=dict)
    peer: Json = field(default_factory=dict)

    @property
    def folder(self) -> str:
        return Path(self.spec).parent.name

    @property
    def label(self) -> str:
        return f"{self.folder}/{Path(self.spec).stem}"

    def _over_ours(self, theirs: float | None) -> float | None:
        ours = _time(self.ours, "median_us")
        # No OpenCL program can be faster than an empty launch.
        floor = _time(self.ours, "empty_launch_us") or 0.0
        return max(theirs, floor) / ours if ours and theirs else None

    @property
    def ratio(self) -> float | None:
        return self._over_ours(_time(self.peer, "median_us"))

    @property
    def eager_ratio(self) -> float | None:
        return self._over_ours(_time(self.peer, "eager_us"))

    @property
    def clblast_ratio(self) -> float | None:
        return self._over_ours(_time(self.ours, "clblast_us"))


def save(path: Path, rows: Sequence[Row], command: str, same_run: bool) -> None:
    document = {
        "version": VERSION,
        "device": next((row.ours["device"] for row in rows if "device" in row.ours), None),
        "command": command,
        "same_run": same_run,
        "rows": [asdict(row) for row in rows],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".part")
    draft.write_text(json.dumps(document, indent=1) + "\n")
    draft.replace(path)


def load(paths: Iterable[Path]) -> list[Row]:
    """The rows of several files. A later file replaces the same work in an earlier one."""
    rows: dict[tuple[str, str], Row] = {}
    for path in paths:
        document = json.loads(path.read_text())
        if document.get("version") != VERSION:
            raise ValueError(f"{path}: version is {document.get('version')}, not {VERSION}")
        for row in (Row(**entry) for entry in document["rows"]):
            rows[row.label, row.mode] = row
    return list(rows.values())


def _number(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _markdown(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """A table that lines up as plain text too. Empty columns are left out."""
    columns = [column for column in zip(header, *lines, strict=True) if any(column[1:])]
    padded = []
    for title, *cells in columns:
        width = max(3, len(title), *map(len, cells))
        numeric = all(cell.replace(".", "").isdigit() for cell in cells if cell)
        align, rule = (">", "-" * (width - 1) + ":") if numeric else ("<", "-" * width)
        padded.append([f"{cell:{align}{width}}" for cell in (title, rule, *cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))


def _problems(row: Row) -> str:
    sides = {"clfuse": row.ours, "PyTorch": row.peer}
    notes = [f"{side} failed" for side, line in sides.items() if line and not line.get("ok")]
    return ", ".join(notes + [f"no {variant}" for variant in row.peer.get("failed_variants", {})])


def table(rows: Sequence[Row]) -> str:
    header = ["work", "mode", "clfuse us", "PyTorch us", "ratio", "over eager", "over CLBlast"]
    lines = [
        [
            row.label,
            row.mode,
            _number(_time(row.ours, "median_us"), 1),
            _number(_time(row.peer, "median_us"), 1),
            *(_number(ratio, 2) for ratio in (row.ratio, row.eager_ratio, row.clblast_ratio)),
            row.peer.get("best", ""),
            _problems(row),
        ]
        for row in rows
    ]
    return _markdown([*header, "PyTorch's best", "problems"], lines)


def _mean_and_least(ratios: Iterable[float | None]) -> list[str]:
    known = [ratio for ratio in ratios if ratio]
    if not known:
        return ["", ""]
    return [_number(statistics.geometric_mean(known), 2), _number(min(known), 2)]


def summary(rows: Sequence[Row]) -> str:
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row.folder, row.mode), []).append(row)
    lines = [
        [
            folder,
            mode,
            f"{sum(bool(row.ratio or row.clblast_ratio) for row in group)} of {len(group)}",
            *_mean_and_least(row.ratio for row in group),
            *_mean_and_least(row.clblast_ratio for row in group),
        ]
        for (folder, mode), group in groups.items()
    ]
    header = ["folder", "mode", "measured", "geometric mean", "least"]
    return _markdown([*header, "mean over CLBlast", "least over CLBlast"], lines)
