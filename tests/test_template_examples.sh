#!/usr/bin/env bash
# Replays the manual's templates as they are, and then in halves on images.
set -euo pipefail
[[ -x ${OPENCL_BENCH:-} ]] || exit 77

specs=(docs/examples/sharpen.json docs/examples/distance.json docs/examples/bilateral.json)
"$OPENCL_BENCH" replay "${specs[@]}" --json | grep -Ec '"launches": ?1,' | grep -qx 3
"$OPENCL_BENCH" replay "${specs[@]}" --dtype f16 --storage image --max-image 16 --max-work-group 48

narrow=$(mktemp -d)
trap 'rm -r "$narrow"' EXIT
cp docs/examples/bilateral.cl "$narrow"
sed 's/i3+-3/i3/' docs/examples/bilateral.json >"$narrow/spec.json"
message=$("$OPENCL_BENCH" replay "$narrow/spec.json" 2>&1) && exit 1
grep -q 'bilateral.cl reads outside its declared halo.*axis 3 of in0.*"reads"' <<<"$message"
