#!/usr/bin/env bash
# Tunes products that would share a launch, where no one launch can take them.
set -euo pipefail
[[ -x ${OPENCL_BENCH:-} ]] || exit 77

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cat >"$folder/gate.json" <<'END'
{"version": 1, "outputs": ["y"],
 "tensors": {"x": {"shape": [1, 512]}, "a": {"shape": [300, 512]}, "b": {"shape": [300, 512]}},
 "ops": [{"op": "matmul", "in": ["x", "a"], "out": "p", "trans_b": true},
         {"op": "matmul", "in": ["x", "b"], "out": "q", "trans_b": true},
         {"op": "map", "out": "y", "expr": "silu(p) * q", "storage": "image"}]}
END
for limit in 65536 1000000; do
    "$OPENCL_BENCH" tune "$folder/gate.json" --core portable --max-alloc $limit --candidates 2 \
        --cache-dir "$folder/cache" >"$folder/report"
    grep -q "^ok" "$folder/report"
done
