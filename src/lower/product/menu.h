/* The few kernels that between them serve a product best, whatever its count of rows. Keeping to
 * them keeps programs few. */
#ifndef CLF_LOWER_PRODUCT_MENU_H
#define CLF_LOWER_PRODUCT_MENU_H

#include <stdint.h>

enum { MOST_MENU_KERNELS = 64 };

/* In clock cycles; infinite if the kernel cannot take that many rows. */
typedef double kernel_cycles(const void *context, int kernel, int64_t rows);

/* Gives a bit for each of at most `places` kernels. */
uint64_t clf_choose_menu(kernel_cycles *cycles, const void *context, int kernel_count, int places);

#endif
