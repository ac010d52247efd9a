/* ggml's ops, structs and tables of functions all change between versions of one API number. */
#pragma once

#include <stdbool.h>

/* Whether the host's are those that this was built with. If not, it logs why. */
bool host_matches(void);
