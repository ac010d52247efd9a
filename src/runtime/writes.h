/* Notices writes to constants, through whichever tensor or context they go. Any thread may call any
 * function. */
#pragma once

#include "runtime/tensor.h"

/* From now on its `writes` also count those to other tensors that share memory with it. */
void clf_writes_watch(clf_tensor *tensor);
/* Before a watched tensor is closed. */
void clf_writes_forget(clf_tensor *tensor);
/* Once a write to the tensor is enqueued. */
void clf_writes_note(clf_tensor *tensor);
