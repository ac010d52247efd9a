#!/usr/bin/env python3
"""Checks the includes of src/ and tools/ against the table in .ci/layers.txt."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

TABLE = Path(".ci/layers.txt")
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])(.+?)[">]')


class Row(NamedTuple):
    line: int
    paths: tuple[str, ...]
    uses: tuple[str, ...]


def place(name: str) -> Path:
    return Path(name if name.startswith("tools/") else f"src/{name}")


def read_table(root: Path) -> list[Row]:
    rows = []
    for number, line in enumerate((root / TABLE).read_text().splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        cells = [tuple(cell.split()) for cell in line.split("|")]
        if len(cells) != 3 or not cells[0] or not cells[1]:
            sys.exit(f"{TABLE}:{number}: a row is `paths | their one job | what they may use`")
        rows.append(Row(number, cells[0], cells[2]))
    return rows


def table_faults(root: Path, rows: list[Row], row_of: dict[Path, Row]) -> Iterator[str]:
    order: graphlib.TopologicalSorter[Row] = graphlib.TopologicalSorter()
    for row in rows:
        for name in row.paths:
            if row_of[place(name)] != row:
                yield f"{TABLE}:{row.line}: {name} has two rows"
            if not (root / place(name)).exists():
                yield f"{TABLE}:{row.line}: there is no {place(name)}"
        for name in row.uses:
            if place(name) in row_of:
                order.add(row, row_of[place(name)])
            else:
                yield f"{TABLE}:{row.line}: {name} has no row"
    try:
        order.prepare()
    except graphlib.CycleError as error:
        yield f"{TABLE}: a cycle: " + " uses ".join(row.paths[0] for row in error.args[1][::-1])


def includes(root: Path, file: Path) -> Iterator[tuple[int, Path]]:
    """The project's inner files that `file` includes, found as the compiler finds them."""
    for number, line in enumerate((root / file).read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            folders = [file.parent, Path("src")] if match[1] == '"' else [Path("src")]
            tries = [(root / folder / match[2]).resolve() for folder in folders]
            if found := next(filter(Path.is_file, tries), None):
                yield number, found.relative_to(root)


def include_faults(root: Path, row_of: dict[Path, Row]) -> Iterator[str]:
    def owner(file: Path) -> Row | None:
        return row_of.get(file) or row_of.get(file.parent)

    found = [path for top in ("src", "tools") for path in (root / top).rglob("*")]
    for file in sorted(p.relative_to(root) for p in found if p.suffix in (".c", ".h", ".inc")):
        row = owner(file)
        if not row:
            yield f"{file.parent} has no row in {TABLE}"
            continue
        allowed = [row, *(row_of[place(name)] for name in row.uses if place(name) in row_of)]
        for number, included in includes(root, file):
            if owner(included) not in allowed:
                yield f"{file}:{number}: {row.paths[0]} may not include {included}"


def main(root: Path) -> int:
    rows = read_table(root)
    row_of = {place(name): row for row in rows for name in row.paths}
    faults = dict.fromkeys([*table_faults(root, rows, row_of), *include_faults(root, row_of)])
    print("\n".join(faults) or f"All includes follow the {len(rows)} rows of {TABLE}.")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[1]).resolve()))
