#!/usr/bin/env bash
# Tests the ggml back end in real hosts: conda-forge's llama.cpp, and test-backend-ops of a later ggml.
# Arguments go to sample_ops.py; `--each 9999` runs every case.
. "$(dirname "$0")/../../tools/scripts/common.sh"
. tools/scripts/ggml.sh
export XDG_CACHE_HOME=$PWD/build/cache POCL_WORK_GROUP_SPECIALIZATION=0

fail() {
    echo "$*" >&2
    exit 1
}

said=$(tools/llama.sh </dev/null 2>&1) || fail "$said"
grep -a Paris <<<"$said" || fail "$said"

libraries=$work/host/lib
[[ -d $libraries ]] || libraries=$work/host/bin
build "$work/clfuse" test_ggml_graphs -DCLFUSE_GGML_HOST="$libraries" -DCLFUSE_WERROR=ON -DCLFUSE_TEST_CACHE="$XDG_CACHE_HOME"
run_tests "$work/clfuse" -R test_ggml_graphs

head -c 4000 /usr/share/common-licenses/GPL-3 >"$work/text.txt"
export GGML_BACKEND_PATH=$work/clfuse/libggml-clfuse.so

# perplexity SPLITS OPTION...: prints it. The embedding is always a split of its own, on the CPU.
perplexity() {
    "$work/host/bin/llama-perplexity" -m "$work/smollm2-q4_0.gguf" -f "$work/text.txt" -c 128 --chunks 4 -lv 4 "${@:2}" \
        >"$work/perplexity.log" 2>&1 || fail "$(tail "$work/perplexity.log")"
    grep -aq "graph splits = $1\$" "$work/perplexity.log" || fail "${*:2}: $(grep -a 'graph splits' "$work/perplexity.log")"
    grep -aoP 'Final estimate: PPL = \K[0-9.]+' "$work/perplexity.log"
}

# agrees SPLITS OPTION...
agrees() {
    local found
    found=$(perplexity "$@")
    echo "With ${*:2}, the perplexity is $found; the CPU back end's is $expected."
    python3 -c "import sys; sys.exit(not abs($found / $expected - 1) < 0.01)"
}

expected=$(unset GGML_BACKEND_PATH && perplexity '[0-9].*' -dev none)
agrees 2 -dev CLFUSE0 -b 128
agrees 2 -dev CLFUSE0 -b 128 -fa off
agrees 2 -dev CLFUSE0 -b 128 -ctk q8_0 -ctv q8_0
agrees 2 -dev CLFUSE0 -b 256 -ub 2
POCL_DEVICES="pthread pthread" agrees 3 -dev CLFUSE0,CLFUSE1 -b 128

fetch_source 0.3.38
later=$work/later
cmake -S "$work/0.3.38" -B "$later" --log-level=WARNING -DGGML_BACKEND_DL=ON -DGGML_NATIVE=OFF -DLLAMA_BUILD_COMMON=OFF \
    -DCMAKE_CXX_FLAGS_RELEASE="-O1 -DNDEBUG"
cmake --build "$later" -j "$jobs" --target ggml ggml-cpu
# The host's own target takes all of llama.cpp, and its optimiser takes minutes over this one file.
[[ -x $later/bin/test-backend-ops ]] ||
    c++ -std=c++17 -pthread -I"$work/0.3.38/ggml/include" -I"$work/0.3.38/ggml/src" "$work/0.3.38/tests/test-backend-ops.cpp" \
        -L"$later/bin" -lggml -lggml-base -Wl,-rpath,"$later/bin" -o "$later/bin/test-backend-ops"
build "$work/clfuse-later" ggml-clfuse -DCLFUSE_GGML_SOURCE="$work/0.3.38/ggml" -DCLFUSE_TESTS=OFF -DCLFUSE_WERROR=ON
export GGML_BACKEND_PATH=$work/clfuse-later/libggml-clfuse.so
tests/ggml/sample_ops.py "$later/bin/test-backend-ops" "$@"

listed=$("$work/host/bin/llama-bench" --list-devices 2>&1)
[[ $listed == *"built for another version of ggml"* && $listed != *CLFUSE0* ]] || fail "In the wrong host: $listed"
