#!/usr/bin/env bash
# On Debian or Ubuntu: installs what is missing, builds opencl-bench, and runs a fused convolution.
# Arguments go to `opencl-bench replay`.
. "$(dirname "$0")/scripts/common.sh"

install_basics
build build opencl-bench
build/opencl-bench devices
build/opencl-bench replay docs/examples/conv-bias-silu.json "$@"
