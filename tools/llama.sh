#!/usr/bin/env bash
# On Debian or Ubuntu: fetches llama.cpp, builds the back end for it, and generates text on the best
# OpenCL device. Arguments go to llama-completion; without `-m FILE` it fetches a small model.
. "$(dirname "$0")/scripts/common.sh"
caller=$OLDPWD
. tools/scripts/ggml.sh

install_basics
install_python
fetch_source 0.3.23
install_host
build "$work/clfuse" ggml-clfuse -DCLFUSE_GGML_SOURCE="$work/0.3.23/ggml"
export GGML_BACKEND_PATH=$work/clfuse/libggml-clfuse.so

defaults=()
[[ " $* " =~ \ (-m|--model)\  ]] || { fetch_model; defaults+=(-m "$work/smollm2-q4_0.gguf"); }
[[ " $* " =~ \ (-dev|--device)\  ]] || defaults+=(-dev CLFUSE0)
(($#)) || defaults+=(-p "What is the capital of France?" --single-turn -n 64 --temp 0 --no-warmup)
cd "$caller" || exit
exec "$work/host/bin/llama-completion" "${defaults[@]}" "$@"
