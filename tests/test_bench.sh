#!/usr/bin/env bash
# The command line of opencl-bench.
set -euo pipefail
[[ -x ${OPENCL_BENCH:-} ]] || { echo "skipped: OPENCL_BENCH names no program"; exit 77; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
out=$work/out err=$work/err

fail() {
    echo "FAILED at line ${BASH_LINENO[-2]}: $*" >&2
    cat "$out" "$err" >&2
    exit 1
}

# run STATUS ARGUMENT...
run() {
    local status=0
    "$OPENCL_BENCH" "${@:2}" >"$out" 2>"$err" || status=$?
    [[ $status == "$1" ]] || fail "the exit status is $status, not $1"
}

# has FILE PATTERN...
has() {
    for pattern in "${@:2}"; do
        grep -qE -- "$pattern" "$1" || fail "$1 lacks $pattern"
    done
}

lacks() {
    ! grep -qE -- "$2" "$1" || fail "$1 has $2"
}

# spec FILE ENDING writes two maps of four numbers.
spec() {
    mkdir -p "$(dirname "$1")"
    echo '{"version": 1, "tensors": {"x": {"shape": [2, 2], "data": [1, 2, 3, 4]}}, "ops": [
        {"op": "map", "out": "h", "expr": "x + x"}, {"op": "map", "out": "y", "expr": "h + h"}],
        "outputs": ["y"]'"${2:-}}" >"$1"
}

good="$work/déjà <vu> & \"co\"/good.json" wrong=$work/mixed/b.json
spec "$good"
spec "$work/mixed/c.json"
spec "$wrong" ', "expect": {"y": {"data": [4, 8, 12, 17]}}'
printf '{\n  oops' >"$work/mixed/a.json"

# The committed man page and reference are what the tables of commands and flags give.
mkdir -p "$work"/manual/{docs,tools/opencl-bench}
sed '/^| .--steps/d' docs/opencl-bench.md >"$work/manual/docs/opencl-bench.md"
cmake -DPROGRAM="$OPENCL_BENCH" -DROOT="$work/manual" -P cmake/write_manual.cmake
for page in docs/opencl-bench.md tools/opencl-bench/opencl-bench.1; do
    diff "$page" "$work/manual/$page" >"$out" 2>"$err" ||
        fail "$page is stale: build the target \"manual\""
done

# Usage.
run 0 --help && has "$out" '^ For bench, matmul and conv:' '^  --steps N +Run N steps'
cp "$out" "$work/help"
while read -r flag; do
    has docs/opencl-bench.md "\`${flag}[ \`]"
    has tools/opencl-bench/opencl-bench.1 "${flag//-/\\\\-}"
done < <(grep -oE '^  --[a-z-]+' "$work/help")
run 2
run 2 frobnicate
run 2 replay
run 2 replay "$good" --frob && has "$err" 'unknown flag --frob'
run 2 replay "$good" --steps 0 && has "$err" '--steps is "0"'
run 2 replay "$good" --steps
run 2 replay "$good" --vs clblast && has "$err" 'does not apply to replay'
run 2 replay "$good" --dtype f64
run 2 replay "$good" --device 'no such device'
run 2 replay "$work/gone.json" && has "$err" gone.json
run 2 matmul 4 4
run 2 conv 1 1 2 2 1 3
run 0 devices --json && has "$out" '^\{"index":0,"name":'

# Replay.
run 0 replay docs/examples/momentum.json
run 0 replay "$(dirname "$good")" --json
has "$out" '"spec":".*\\"co\\"/good.json"' '"ok":true' '"device":' '"launches":1,' '"images":0' \
    '"largest_image":0' '"largest_alloc":[1-9]' '"peak_bytes":[1-9]' '"checked":"full"' '"nmse":0'
run 0 replay "$good" --json --no-fuse --no-check && has "$out" '"launches":2,' '"checked":"none"'
run 1 replay "$wrong" && has "$err" 'b.json: output "y" is wrong: NMSE .* index 3 \[1, 1\]: got 16, want 17'
run 2 replay "$work/mixed" "$good" --json --junit "$work/junit.xml" --save "$work/saved"
[[ $(grep -c '^{"spec"' "$out") == 4 && $(wc -l <"$out") == 4 ]] || fail "not a line for each spec"
has "$err" 'a.json: line 2, column 3'
has "$work/junit.xml" 'tests="4" failures="1" errors="1"' '&#60;vu&#62; &#38; &#34;co&#34;'
cmp "$work/saved/y.npy" "$work/saved/3/y.npy"
spec "$work/saved/again.json" ', "expect": {"y": {"file": "y.npy", "max_abs": 0}}'
run 0 replay "$work/saved/again.json"
run 0 replay "$work/saved/again.json" --dtype=F16

# Each spec's counts are its own, and a second process compiles nothing.
sed 's/\[2, 2\], "data": \[1, 2, 3, 4\]/[64, 1024]/' "$good" >"$work/large.json"
run 0 cache warm "$work/large.json" "$good" --cache-dir "$work/cache"
run 0 replay "$work/large.json" "$good" --json --cache-dir "$work/cache" --max-alloc 1000000
has "$out" 'large.json.*"largest_alloc":262144,' 'good.json.*"largest_alloc":[0-9]{2,3},'
run 0 replay "$good" --json --cache-dir "$work/cache" && has "$out" '"compiled":0,"cached":1'
run 0 cache list --cache-dir "$work/cache" && has "$out" ' program '
run 0 cache clear --cache-dir "$work/cache"
run 0 cache list --cache-dir "$work/cache" && has "$out" '^0 entries'

# A report needs no file but its own, and says what it had no time for.
run 0 report "$work/report.json" --seconds 6 && has "$err" 'the report is in'
has "$work/report.json" '"spec":\s*"attention.json"' && has "$work/report.json" '"platform":'
has "$work/report.json" '"attention/causal-4096.json"' && lacks "$work/report.json" 'unfinished|"ok":\s*false'
run 2 report "$work/no/such/report.json" && has "$err" 'no/such'
run 2 report --dtype f16

# A broken template gives no figure, is found by --explain, and is not taken as the expectation.
cp -r templates "$work/templates"
sed 's|//BINOP|//BINOP\nvalue += 1.0f;|' templates/map.cl >"$work/templates/map.cl"
run 1 bench "$good" --templates "$work/templates" --json --explain
lacks "$out" 'median_us|tflops'
has "$err" 'the first op that goes wrong is ops\[0\] \(map'
run 1 replay "$wrong" --templates "$work/templates" --update && has "$wrong" '12, 17'
mkdir "$work/no-drivers"
for target in rdna rdna3 arc xe adreno mali apple turing ampere hopper blackwell; do
    OCL_ICD_VENDORS=$work/no-drivers run 0 source "$good" --target $target && has "$out" 'kernel|KERNEL'
done
run 0 source tools/workloads/conv/01.json --dtype f16 --target ampere && has "$out" '---- conv mma'
run 0 source tools/workloads/conv/01.json --dtype f16 --target rdna && has "$out" '---- conv pairs'
run 0 source tools/workloads/conv/01.json --dtype f16 --target mali && has "$out" '---- conv portable'
run 0 source tools/workloads/conv/03.json --target adreno --storage image && has "$out" read_imagef
run 2 source "$good" --target voodoo && has "$err" 'must be one of rdna, rdna3, arc'
run 2 source "$good" --target rdna --device 0 && has "$err" 'both target and device'
run 2 replay "$good" --target rdna
run 0 source "$good" --templates "$work/templates" && has "$out" 'value \+= 1.0f'
lacks "$out" '^ok '

# Tuning. Which of two right kernels wins is left open. The product fills any device, so the
# candidates have the same order on all.
echo '{"version": 1, "tensors": {"a": {"shape": [500, 20]}, "b": {"shape": [20, 520]}},
    "ops": [{"op": "matmul", "out": "y", "in": ["a", "b"]}], "outputs": ["y"]}' >"$work/product.json"
tuning=(--core portable --max-work-group 64 --candidates 2 --cache-dir "$work/cache")
run 0 tune "$work/product.json" "$good" "${tuning[@]}"
has "$out" '1 choice,.*default/tuned [0-9]' 'portable 32x32x16 .* us.* default' 'winner' '0 choices'
run 0 tune "$work/product.json" --json "${tuning[@]}"
has "$out" '"name":"portable 16x32x8","verdict":"right","us":[0-9]' '"ratio":[0-9.]+,"ok":true'
run 0 cache list --cache-dir "$work/cache" && has "$out" 'record +clfuse tuning 1'
echo '#error unfit' >"$work/templates/portable/product.cl"
cat templates/portable/product.cl >>"$work/templates/portable/product.cl"
run 1 tune "$work/product.json" --templates "$work/templates" "${tuning[@]}"
has "$out" 'portable 16x32x8 +failed: ' && has "$err" 'no candidate is right'

# Recording and updating.
CLFUSE_RECORD=$work/recorded run 0 replay "$good" --steps 2
run 0 replay "$work/recorded" && has "$out" '2 of 2 passed'
CLFUSE_RECORD=$work/recorded CLFUSE_RECORD_BYTES=lots run 2 replay "$good"
run 0 replay "$wrong" --update && has "$wrong" '"data": \[4, 8, 12, 16\]'
run 0 replay "$wrong"

# Timing. The baselines are edited, so that nothing depends on this machine's speed.
run 0 bench "$good" --json --steps 2 --save-baseline "$work/baseline" --trace "$work/trace"
has "$out" '"median_us":[0-9]' '"empty_launch_us":[0-9]' '"setup_ms":' '"kernels":\["map'
has "$work/trace" '"traceEvents"' '"dur":'
for case in '0 1e9' '1 1e-9'; do
    sed -E "s/(\"median_us\":).*/\\1 ${case#* },/" "$work/baseline" >"$work/edited"
    run "${case% *}" bench "$good" --steps 2 --baseline "$work/edited"
done
has "$err" 'slower than its baseline'
run 2 bench "$wrong" --steps 2 --baseline "$work/baseline" && has "$err" 'has none of these specs'
run 2 bench "$good" --baseline "$good" && has "$err" 'not a baseline'
run 0 conv 1 4 6 6 8 3 --pad 1 --epilogue 'silu(acc + bias) + 1e-1*skip' --steps 2 --vs clblast
has "$out" '1 launch,' 'TFLOP/s.*GB/s; conv' 'clblast: not timed, since it does one matmul or conv'
run 0 matmul 5 6 7 --batch 2 --trans-b --steps 2 --json --vs openblas --profile
has "$out" '"openblas_us":[0-9]|cannot be loaded' '"peak_share":[0-9]' '"peak_gbps":[0-9]'
run 0 matmul 5 6 7 --batch 2 --trans-b --steps 2 --json --vs clblast
has "$out" '"clblast_ratio":[0-9]|built without it|it failed with status'
