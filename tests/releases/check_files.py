"""Today's build uses the files that a release writes on this device."""

import ctypes
import json
from pathlib import Path
from typing import Any

from releases import recordings
from releases.installs import HERE, Install, output, releases, today

SPEC = HERE / "tuned.json"
# The layout of a cache entry, from docs/cache.md.
CHECKSUM_AT, KEY_AT = 8, 24


class Hash(ctypes.Structure):
    _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))


def checksum(data: bytes) -> bytes:
    function = ctypes.CDLL("libxxhash.so.0").XXH3_128bits
    function.restype, function.argtypes = Hash, (ctypes.c_char_p, ctypes.c_size_t)
    found = function(data, len(data))
    return (found.high << 64 | found.low).to_bytes(16, "little")


def with_winners(entry: bytes, names: list[str]) -> bytes:
    """A tuning record with the same keys, where each product takes the first name that it knows."""
    start = entry.index(b"\n", entry.rindex(b"\0")) + 1
    keys = [line.split()[0] for line in entry[start:].decode().splitlines()]
    lines = "".join(f"{key} {name}\n" for key in keys for name in names)
    rest = entry[KEY_AT:start] + lines.encode()
    return entry[:CHECKSUM_AT] + checksum(rest) + rest


def bench(install: Install, *words: str | Path) -> Any:
    return json.loads(output(install.bench, *words, "--json"))


def chosen(install: Install, flags: list[str], names: set[str]) -> set[tuple[str, str]]:
    """Each result that it would compute with one of the named kernels, and that name."""
    programs = bench(install, "source", SPEC, *flags)["programs"]
    return {(p["result"], name) for p in programs for name in names if p["kernel"].endswith(name)}


class Files(recordings.RecordingTest):
    def test_recordings_and_baselines(self) -> None:
        for release in releases():
            # Training would record a hundred runs, and tuning records none.
            examples = [path for path in release.examples() if path.stem not in ("train", "tune")]
            folder = self.folder / release.version
            recordings.write(release, examples, folder)
            self.assert_recording_is_used(today().bench, folder)
            self.assert_baseline_is_used(today().bench, folder)

    def test_tuned_tiles(self) -> None:
        for release in releases():
            self.check_tuning(release, ["--core=portable"])

    def test_tuning_that_chose_clblast(self) -> None:
        for release in releases():
            self.check_tuning(release, [])

    def check_tuning(self, release: Install, flags: list[str]) -> None:
        cache = self.folder / release.version
        flags = [*flags, f"--cache-dir={cache}"]
        choices = bench(release, "tune", SPEC, "--candidates=2", *flags)["choices"]
        ranked = [[one["name"] for one in choice["candidates"]] for choice in choices]
        names = {name for candidates in ranked for name in candidates}
        self.assertEqual(chosen(today(), flags, names), chosen(release, flags, names))

        # Timing may have kept every default, which ignoring the record would match. So keep the
        # release's keys, and let each candidate win in turn.
        [record] = cache.glob("*.clfrecord")
        written = record.read_bytes()
        seen: list[tuple[str, str]] = []
        for name in sorted(names):
            record.write_bytes(with_winners(written, [name]))
            wanted = chosen(release, flags, {name})
            self.assertLessEqual(wanted, chosen(today(), flags, {name}))
            seen += wanted
        self.assertTrue(choices)
        for choice in choices:
            second = choice["candidates"][1]["name"]
            self.assertIn((choice["result"], second), seen)

        seconds = [candidates[1] for candidates in ranked]
        record.write_bytes(with_winners(written, seconds))
        launched = bench(today(), "replay", SPEC, *flags)["kernels"]
        wanted = chosen(release, flags, set(seconds))
        self.assertTrue(wanted)
        for _, name in wanted:
            self.assertTrue(any(kernel.endswith(name) for kernel in launched), (name, launched))

    def test_a_cache_folder_can_be_shared(self) -> None:
        for release in releases():
            spec = release.source / "docs/examples/conv-bias-silu.json"
            flag = f"--cache-dir={self.folder / release.version}"
            written = bench(release, "replay", spec, flag)["compiled"]
            self.assertGreater(written, 0)
            listing = output(today().bench, "cache", "list", flag, "--json").splitlines()
            self.assertEqual([json.loads(line)["kind"] for line in listing], written * ["program"])
            self.assertEqual(bench(today(), "replay", spec, flag)["checked"], "full")
            self.assertEqual(bench(release, "replay", spec, flag)["cached"], written)
