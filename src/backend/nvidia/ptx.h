/* NVIDIA's OpenCL front end refuses the instructions of sm_90a, but keeps comments in inline PTX,
 * and loads PTX text as a binary. */
#pragma once

#include "base/text.h"

/* Gives `ptx` for target sm_90a and version 8.3 or later. A comment whose text starts and ends with
 * 90a is uncovered where it stands. One that starts with 90a-entry is uncovered just before the
 * body of the .entry, where directives such as .maxnreg belong. The caller frees `out`. */
clf_status clf_ptx_retarget(const char *ptx, text *out, clf_error *error);
