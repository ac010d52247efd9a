#!/usr/bin/env bash
# Replays the manual's templates as they are, and then in halves on images.
set -euo pipefail
[[ -x ${OPENCL_BENCH:-} ]] || exit 77

specs=(docs/examples/sharpen.json docs/examples/distance.json)
"$OPENCL_BENCH" replay "${specs[@]}" --json | grep -Ec '"launches": ?1,' | grep -qx 2
"$OPENCL_BENCH" replay "${specs[@]}" --dtype f16 --storage image --max-image 16 --max-work-group 48
