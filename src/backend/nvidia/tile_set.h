/* The few kernels that between them serve a product best, whatever its count of rows. Keeping to
 * them keeps programs few. */
#pragma once

#include <stdint.h>

enum { MOST_SET_KERNELS = 64 };

/* Fills in each kernel's time in clock cycles; infinite if it cannot take that many rows. */
typedef void kernel_cycles(const void *context, int64_t rows, double *each);

/* Gives a bit for each of at most `places` kernels. */
uint64_t clf_choose_tile_set(kernel_cycles *cycles, const void *context, int kernel_count,
                             int places);
