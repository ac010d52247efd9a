#!/usr/bin/env bash
# Kernel text and the code that plans it name no vendor, outside the back ends' own folders.
set -euo pipefail

names='nvidia|hopper|ampere|wgmma|\bmma\b|\bptx\b|__asm__|clblast'
grep -rqiE "$names" templates/nvidia src/backend
status=0
grep -rniE "$names" --exclude-dir=nvidia templates src/stage src/lower src/plan || status=$?
((status == 1)) # No match; more is grep's own failure.
