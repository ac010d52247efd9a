/* Quantised blocks on the host. Counts are of elements, and are whole blocks. */
#pragma once

#include "tensor/view.h"

/* Refuses a shape whose rows are not whole blocks of the type. */
clf_status clf_check_rows(const shape *dims, clf_dtype dtype, clf_error *error);
void clf_blocks_decode(clf_dtype dtype, const void *blocks, int64_t count, float *values);
/* Takes each scale from its elements' range, and rounds to the nearest level. */
void clf_blocks_encode(clf_dtype dtype, const float *values, int64_t count, void *blocks);
/* The same memory as u8. A plain type gets one more axis, for the bytes of an element. */
view clf_view_of_bytes(const view *in);
