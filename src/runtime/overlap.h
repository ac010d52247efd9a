/* Whether tensors share memory. The answers are exact, but for strides so tangled that a bounded
 * search cannot tell: those count as overlapping. */
#pragma once

#include "runtime/tensor.h"

/* Whether two indices give one element. */
bool clf_view_overlaps_itself(const view *in);
/* Whether two views of one object, with their first elements at these bytes, share a byte. */
bool clf_views_overlap(const view *a, int64_t a_start, const view *b, int64_t b_start);

bool clf_tensors_overlap(const clf_tensor *a, const clf_tensor *b);
/* Whether each index gives the very same element in both. Empty tensors never coincide. */
bool clf_tensors_coincide(const clf_tensor *a, const clf_tensor *b);
