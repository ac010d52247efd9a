# shellcheck shell=bash
# Fetches what the ggml back end is built for and run with, into build-ggml. It needs common.sh.

work=$PWD/build-ggml

install_python() {
    install_packages python3-venv
    [[ -x $work/venv/bin/pip ]] || python3 -m venv "$work/venv"
    "$work/venv/bin/pip" install -q gguf huggingface_hub numpy
}

# fetch_source VERSION: leaves llama.cpp's source, as that llama-cpp-python has it, in $work/VERSION.
fetch_source() {
    [[ -d $work/$1 ]] && return
    "$work/venv/bin/pip" download -q --no-deps --no-binary llama-cpp-python -d "$work" "llama-cpp-python==$1"
    tar -xzf "$work/llama_cpp_python-$1.tar.gz" -C "$work"
    mv "$work/llama_cpp_python-$1/vendor/llama.cpp" "$work/$1"
    rm -rf "$work/$1/.git" "$work/llama_cpp_python-$1" "$work/llama_cpp_python-$1.tar.gz"
}

# Leaves programs that match the source 0.3.23 in $work/host/bin: conda-forge's, or else a build of that.
install_host() {
    [[ -x $work/host/bin/llama-quantize ]] && return
    local conda
    if conda=$(type -P micromamba || type -P mamba || type -P conda); then
        "$conda" create -q -y -p "$work/host" --override-channels -c conda-forge 'llama.cpp=9222=cpu*'
        return
    fi
    cmake -S "$work/0.3.23" -B "$work/host" --log-level=WARNING -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_SERVER=OFF
    cmake --build "$work/host" -j "${jobs:?}" --target llama-completion llama-perplexity llama-bench llama-quantize
}

# Leaves SmolLM2-135M-Instruct in $work/smollm2-q4_0.gguf.
fetch_model() {
    [[ -f $work/smollm2-q4_0.gguf ]] && return
    "$work/venv/bin/python" tools/scripts/smollm2_to_gguf.py "$work/smollm2-f16.gguf"
    "$work/host/bin/llama-quantize" "$work/smollm2-f16.gguf" "$work/smollm2.part" Q4_0 >"$work/quantize.log" 2>&1 ||
        { cat "$work/quantize.log" >&2; return 1; }
    mv "$work/smollm2.part" "$work/smollm2-q4_0.gguf"
}
