/* Plain OpenCL C with tiles in local memory. Every other core falls back on it in the end. */
#pragma once

#include "lower/backend.h"

extern const backend clf_backend_portable;

/* One launch with an online softmax. */
bool clf_portable_attention(builder *build, const attention *job);
bool clf_portable_lone_queries(builder *build, const attention *job);
/* Adds q, k, v, the mask and DEPTH, and returns v. */
stage_operand *clf_portable_attention_operands(stage *kernel, const attention *job, int key_axis);
bool clf_portable_suits_lone_queries(const builder *build, const attention *job);
