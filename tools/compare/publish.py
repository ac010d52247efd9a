#!/usr/bin/env python3
"""Puts results of compare.py into the manual.

They replace the same work in docs/performance.json. From that file it then rewrites the chart, and
the generated tables of docs/performance.md and README.md. With no RESULTS it does only that.
"""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from comparison import results, tables
from comparison.results import Row
from comparison.tables import number
from comparison.workloads import MODES

ROOT = Path(__file__).resolve().parents[2]
PAGES = ("README.md", "docs/performance.md")
PRODUCTS = ("conv", "matmul")  # The folders that are measured in every mode.
HEADLINES = [
    ("A diffusion decoder, ResNet-50 and a BERT layer, as specs", ("models",), "f16", "PyTorch"),
    ("Ops with fused epilogues", ("fused",), "f16", "PyTorch"),
    ("Convs and matmuls", PRODUCTS, "f16", "PyTorch"),
    ("Convs and matmuls of other models", ("more",), "f16", "PyTorch"),
    ("Convs and matmuls", PRODUCTS, "f32", "CLBlast"),
]
OUR_KEYS = """device kernels launches peak_bytes median_us noise empty_launch_us clblast_us
    openblas_us ok"""
PEER_KEYS = "ok median_us best eager_us failed_variants torch"


def headlines(rows: Sequence[Row]) -> str:
    lines = []
    for title, folders, mode, peer in HEADLINES:
        group = [row for row in rows if row.folder in folders and row.mode == mode]
        lines.append(
            [f"{title}, {mode}", peer, *tables.summary_cells(results.summarise(group, peer))]
        )
    return tables.markdown(["work", "peer", *tables.SUMMARY_HEADER], lines)


def marked_ratio(row: Row) -> str:
    return ("†" if row.launch_bound_us else "") + number(row.ratio())


def products(rows: Sequence[Row]) -> str:
    found = {(row.label, row.mode): row for row in rows if row.folder in PRODUCTS}
    lines = []
    for label in dict.fromkeys(label for label, _ in found):
        of = {mode: found.get((label, mode), Row(label, mode)) for mode in MODES}
        times = [number(of[mode].our_us, 1) for mode in ("f16", "f32")]
        clblast = number(of["f32"].ratio("CLBlast"), 1)
        lines.append([label, *times, *map(marked_ratio, of.values()), clblast])
    return tables.markdown(["work", "f16 us", "f32 us", *MODES, "f32 over CLBlast"], lines)


def others(rows: Sequence[Row]) -> str:
    lines = [
        [
            row.label,
            row.mode,
            number(row.our_us, 1),
            number(row.pytorch_us, 1),
            marked_ratio(row),
            number(row.ratio("eager")),
        ]
        for row in rows
        if row.folder not in PRODUCTS
    ]
    return tables.markdown(["work", "mode", "us", "PyTorch us", "ratio", "over eager"], lines)


def launches(rows: Sequence[Row]) -> str:
    times = [row.ours["empty_launch_us"] for row in rows]
    bound = [row for row in rows if row.launch_bound_us]
    losses = sum((row.ratio() or 1) < 1 for row in bound)
    return (
        f"An empty launch took {min(times):.1f} to {max(times):.1f} us, depending on the host.\n"
        f"Of {len(rows)} results {len(bound)} are launch-bound, and clfuse loses {losses} of those."
    )


def rewritten(page: str, rows: Sequence[Row]) -> str:
    """The page with new text between `<!-- generated: NAME -->` and `<!-- end -->`."""
    writers = {f.__name__: f for f in (headlines, tables.summary, products, others, launches)}
    return re.sub(
        r"(<!-- generated: (\w+) -->).*?(<!-- end -->)",
        lambda match: f"{match[1]}\n\n{writers[match[2]](rows)}\n\n{match[3]}",
        page,
        flags=re.DOTALL,
    )


def check(rows: Sequence[Row]) -> None:
    """The manual names one device, and has a ratio for all that it lists."""
    if len(names := results.devices(rows)) > 1:
        raise ValueError(f"the results are from {' and '.join(names)}: measure all on one device")
    for row in rows:
        peers = ["PyTorch", *["CLBlast"] * (row.folder in PRODUCTS and row.mode == "f32")]
        for peer in peers:
            if not row.ratio(peer):
                raise ValueError(f"{row.label} in {row.mode} has no ratio over {peer}")


def trimmed(row: Row) -> Row:
    def keep(line: dict[str, object], keys: str) -> dict[str, object]:
        kept = {key: line[key] for key in keys.split() if line.get(key, {}) != {}}
        return {key: round(v, 2) if isinstance(v, float) else v for key, v in kept.items()}

    spec = f"tools/workloads/{row.label}.json"
    return Row(spec, row.mode, keep(row.ours, OUR_KEYS), keep(row.peer, PEER_KEYS))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="*", type=Path, metavar="RESULTS", help="later ones win")
    parser.add_argument("--root", type=Path, default=ROOT, metavar="DIR", help="the checkout")
    options = parser.parse_args()
    kept = options.root / "docs/performance.json"
    try:
        rows = [trimmed(row) for row in results.load([kept, *options.files], same_run_only=True)]
        check(rows)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    import chart  # Here, so that the tables can be checked without matplotlib.

    chart.draw(rows, kept.with_suffix(".svg"))
    results.save(kept, rows, "see performance.md", same_run=True)
    for path in (options.root / page for page in PAGES):
        path.write_text(rewritten(path.read_text("utf-8"), rows), "utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
