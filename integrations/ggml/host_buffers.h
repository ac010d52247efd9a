/* Host memory that a GPU with its own can copy to directly, as for a token's logits. */
#pragma once

#include "device.h"

void host_buffer_type_init(device *owner);
