"""Programs that were written, or built, for a release work with today's library."""

import json
from pathlib import Path

from support.scripts import ScriptTest

from releases.installs import JOBS, Install, output, releases, today

# What these print moves with timing or rounding, so their exit status must do.
UNSTEADY = "train", "tune"


def symbols(install: Install) -> set[str]:
    lines = output("nm", "-D", "--defined-only", install.library).splitlines()
    return {line.split()[-1] for line in lines}


def layout_expressions(release: Install) -> list[str]:
    """In C: the value of each constant of its headers, and the place and size of each field."""
    header = release.prefix / "include/clfuse/clfuse.h"
    flags = f"-I{release.prefix}/include", "-fsyntax-only", "-Xclang", "-ast-dump=json"
    found = []
    for node in json.loads(output("clang", "-x", "c", *flags, header))["inner"]:
        name, members = node.get("name", ""), node.get("inner", [])
        names = [member["name"] for member in members if "name" in member]
        if node["kind"] == "EnumDecl":
            found += [constant for constant in names if constant.startswith("CLF_")]
        elif node["kind"] == "RecordDecl" and name.startswith("clf_") and names:
            found += [f"offsetof({name}, {field})" for field in names]
            found += [f"sizeof((({name} *)0)->{field})" for field in names]
            # Only a struct that starts with its own size may grow.
            found += [] if names[0] == "size" else [f"sizeof({name})"]
    return found


class Programs(ScriptTest):
    def test_examples_build_and_old_binaries_run(self) -> None:
        for release in releases():
            for example in release.examples():
                with self.subTest(release=release.version, example=example.name):
                    self.check_example(release, example)

    def check_example(self, release: Install, example: Path) -> None:
        old, new = (install.compile(example, self.folder) for install in (release, today()))
        loaded = today().run("ldd", old, cwd=release.source)
        self.assertIn(f"=> {today().library}", loaded)
        printed = [today().run(program, cwd=release.source) for program in (old, new)]
        if example.stem not in UNSTEADY:
            self.assertEqual(printed, 2 * [release.run(old, cwd=release.source)])

    def test_the_consumer_finds_todays_package(self) -> None:
        for release in releases():
            source, build = release.source / "tests/consumer", self.folder / release.version
            wanted = release.run(release.compile(source / "main.c", self.folder), cwd=source)
            output("cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={today().prefix}")
            output("cmake", "--build", build, "-j", JOBS)
            for name in "c_clfuse", "c_clfuse_static", "cpp_clfuse", "cpp_clfuse_static":
                self.assertEqual(output(build / name), wanted)

    def test_every_symbol_is_still_exported(self) -> None:
        for release in releases():
            self.assertIn("clf_context_create", symbols(release))
            self.assertEqual(symbols(release) - symbols(today()), set())

    def test_constants_and_fields_are_where_they_were(self) -> None:
        for release in releases():
            expressions = layout_expressions(release)
            self.assertLess({"CLF_OK", "offsetof(clf_error, message)"}, set(expressions))
            headers = ["stddef.h", "stdio.h", "clfuse/clfuse.h"]
            lines = [f"#include <{name}>" for name in headers] + ["int main(void) {"]
            lines += [f'printf("{text} = %lld\\n", (long long){text});' for text in expressions]
            source = self.folder / "layout.c"
            source.write_text("\n".join([*lines, "}\n"]))
            old, new = (
                set(install.run(install.compile(source, self.folder), cwd=self.folder).split("\n"))
                for install in (release, today())
            )
            self.assertEqual(new, old)
