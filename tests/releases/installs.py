"""Builds and installs each release of list.txt from git's history, and today's tree."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from support.scripts import ROOT

HERE = Path(__file__).resolve().parent
WORK = ROOT / "build-releases"
JOBS = os.environ.get("JOBS") or str(os.cpu_count())


def output(*words: str | Path, cwd: Path | None = None, **variables: str | Path) -> str:
    """Of a command that must succeed."""
    env = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        command = " ".join(map(str, words))
        raise AssertionError(f"{command}: status {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


class Install(NamedTuple):
    version: str
    source: Path
    prefix: Path

    @property
    def bench(self) -> Path:
        return self.prefix / "bin/opencl-bench"

    @property
    def library(self) -> Path:
        return next(self.prefix.rglob("libclfuse.so"))

    def examples(self) -> list[Path]:
        """The programs of its manual."""
        page, readme = (self.source / "README.md").read_text(), self.source / "readme.c"
        readme.write_text(re.findall(r"(?s)```c\n(.*?)```", page)[0])
        files = sorted((self.source / "docs/examples").iterdir())
        return [readme, *(path for path in files if path.suffix in (".c", ".cpp"))]

    def compile(self, source: Path, folder: Path) -> Path:
        """Against its headers and shared library, with no path to that library kept."""
        program = folder / f"{source.stem}-{self.version}"
        compiler = "c++" if source.suffix == ".cpp" else "cc"
        warnings = "-Wall", "-Wextra", "-Wpedantic", "-Werror"
        paths = f"-I{self.prefix}/include", f"-L{self.library.parent}"
        output(compiler, *warnings, *paths, source, "-o", program, "-lclfuse", "-lOpenCL", "-lm")
        return program

    def run(self, *words: str | Path, cwd: Path, **variables: str | Path) -> str:
        """With its shared library."""
        return output(*words, cwd=cwd, LD_LIBRARY_PATH=self.library.parent, **variables)


def install(version: str, source: Path, build: Path) -> Install:
    targets = "clfuse", "clfuse_static", "opencl-bench"
    output("cmake", "--build", build, "-j", JOBS, "--target", *targets)
    prefix = WORK / f"installed-{version}"
    shutil.rmtree(prefix, ignore_errors=True)
    output("cmake", "--install", build, "--prefix", prefix)
    return Install(version, source, prefix)


def build_release(version: str, commit: str) -> Install:
    source = WORK / commit
    if not (source / "build/CMakeCache.txt").exists():
        source.mkdir(parents=True, exist_ok=True)
        output("git", "archive", commit, "-o", source / "source.tar", cwd=ROOT)
        output("tar", "-xf", "source.tar", cwd=source)
        # With no optimisation it builds in half the time.
        options = "-DCLFUSE_TESTS=OFF", "-DCMAKE_BUILD_TYPE=None"
        output("cmake", "-S", source, "-B", source / "build", *options)
    return install(version, source, source / "build")


def listed() -> dict[str, str]:
    """The commit of each version."""
    lines = (HERE / "list.txt").read_text().splitlines()
    commits = dict(line.split() for line in lines if line and not line.startswith("#"))
    assert commits, "list.txt has no release"
    return commits


@functools.cache
def releases() -> list[Install]:
    return [build_release(version, commit) for version, commit in listed().items()]


@functools.cache
def today() -> Install:
    return install("today", ROOT, Path(os.environ.get("CLFUSE_BUILD_DIR", ROOT / "build")))
