"""What is measured: specs, each in some modes."""

from argparse import ArgumentTypeError
from collections.abc import Iterable
from pathlib import Path

# The values of --dtype and --math that a mode stands for.
MODES = {
    "f16": ("f16", "exact"),
    "bf16": ("bf16", "exact"),
    "tf32": ("f32", "tf32"),
    "f32": ("f32", "exact"),
}


def parse_modes(text: str) -> list[str]:
    modes = text.split(",")
    for mode in modes:
        if mode not in MODES:
            raise ArgumentTypeError(f"{mode} is not one of {', '.join(MODES)}")
    return modes


def spec_path(text: str) -> Path:
    if not Path(text).exists():
        raise ArgumentTypeError(f"{text} does not exist")
    return Path(text)


def find_specs(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for the specs in it."""
    specs = (spec for p in paths for spec in (sorted(p.glob("*.json")) if p.is_dir() else [p]))
    return list(dict.fromkeys(specs))
