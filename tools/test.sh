#!/usr/bin/env bash
# Builds everything and runs the tests. Arguments go to ctest, as in `tools/test.sh -R cache`.
. "$(dirname "$0")/scripts/common.sh"

build build all
run_tests build "$@"
