"""The results of a comparison: their file and their ratios."""

import json
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from comparison.process import Json

VERSION = 1
PEERS = ("PyTorch", "CLBlast", "OpenBLAS")
_FEW_LAUNCHES = 2  # As in opencl-bench.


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

    @property
    def our_us(self) -> float | None:
        return _time(self.ours, "median_us")

    @property
    def pytorch_us(self) -> float | None:
        return _time(self.peer, "median_us")

    @property
    def launch_bound_us(self) -> float | None:
        """The time of an empty launch, where that is most of ours."""
        empty = _time(self.ours, "empty_launch_us")
        return empty if empty and self.our_us and self.our_us <= _FEW_LAUNCHES * empty else None

    def ratio(self, peer: str = "PyTorch") -> float | None:
        """The measured time of one of PEERS, or of "eager" PyTorch, over ours."""
        theirs = {
            "PyTorch": self.pytorch_us,
            "eager": _time(self.peer, "eager_us"),
            "CLBlast": _time(self.ours, "clblast_us"),
            "OpenBLAS": _time(self.ours, "openblas_us"),
        }[peer]
        return theirs / self.our_us if theirs and self.our_us else None


@dataclass(frozen=True)
class Summary:
    """A few large wins can carry a mean, so it never goes without the median and the losses."""

    count: int
    mean: float  # Geometric.
    median: float
    losses: int  # Ratios below 1.
    least: float


def summarise(rows: Iterable[Row], peer: str = "PyTorch") -> Summary | None:
    ratios = [ratio for row in rows if (ratio := row.ratio(peer))]
    if not ratios:
        return None
    mean, median = statistics.geometric_mean(ratios), statistics.median(ratios)
    return Summary(len(ratios), mean, median, sum(ratio < 1 for ratio in ratios), min(ratios))


def devices(rows: Iterable[Row]) -> list[str]:
    return sorted({row.ours["device"] for row in rows if "device" in row.ours})


def save(path: Path, rows: Sequence[Row], command: str, same_run: bool) -> None:
    """A row to a line, so that a diff shows which were measured again."""
    device = next(iter(devices(rows)), None)
    head = {"version": VERSION, "device": device, "command": command, "same_run": same_run}
    lines = ",\n".join(json.dumps(asdict(row)) for row in rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".part")
    draft.write_text(f'{json.dumps(head)[:-1]}, "rows": [\n{lines}\n]}}\n')
    draft.replace(path)


def load(paths: Iterable[Path], same_run_only: bool = False) -> list[Row]:
    """The rows of several files. A later file replaces the same work in an earlier one."""
    rows: dict[tuple[str, str], Row] = {}
    for path in paths:
        document = json.loads(path.read_text())
        if document.get("version") != VERSION:
            raise ValueError(f"{path}: version is {document.get('version')}, not {VERSION}")
        if same_run_only and not document.get("same_run"):
            raise ValueError(f"{path}: PyTorch's times are from another run")
        for row in (Row(**entry) for entry in document["rows"]):
            rows[row.label, row.mode] = row
    return list(rows.values())


def summary_line(ratios: Sequence[float]) -> str:
    mean, median = statistics.geometric_mean(ratios), statistics.median(ratios)
    losses = sum(ratio < 1 for ratio in ratios)
    return f"Geometric mean {mean:.2f}, median {median:.2f}, {losses} losses in {len(ratios)}"
