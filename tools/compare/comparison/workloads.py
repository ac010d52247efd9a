"""What the scripts take on their command lines: specs, modes, and the opencl-bench to run."""

import shutil
from argparse import ArgumentParser, ArgumentTypeError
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


def _program(text: str) -> str:
    if not shutil.which(text):
        raise ArgumentTypeError(f"cannot run {text}: build it, or name it with --bench")
    return text


def add_bench_option(parser: ArgumentParser) -> None:
    built = Path(__file__).resolve().parents[3] / "build" / "opencl-bench"
    parser.add_argument(
        "--bench",
        type=_program,
        default=str(built) if built.exists() else "opencl-bench",
        metavar="PROGRAM",
        help="default: build/opencl-bench, or else the one on the PATH",
    )
