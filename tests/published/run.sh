#!/usr/bin/env bash
# Builds the wheel, installs it afresh, and runs published models with it outside the checkout.
# CLFUSE_FULL=1 adds the large ones. Arguments name tests.
# shellcheck source=tools/scripts/common.sh
. "$(dirname "$0")/../../tools/scripts/common.sh"

away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
python3 -m venv "$away/venv"
"$away/venv/bin/pip" wheel -q --no-deps -w "$away" .
"$away/venv/bin/pip" install -q -c .ci/requirements.txt "$away"/clfuse-*.whl huggingface_hub onnxruntime
cp tests/published/check_published.py "$away"
cd "$away" || exit
env -u CLFUSE_LIBRARY -u PYTHONPATH PATH="$away/venv/bin:$PATH" python check_published.py -v "$@"
