/* What the cores that read their factors through templates/product/space.cl have in common. */
#pragma once

#include "lower/backend.h"

enum { LONGEST_SUM = 32768 }; /* Beyond this, one running f32 sum loses too much. */

/* Copies a constant factor in buffers, once, so that it is contiguous along `set`. */
void clf_fetching_repack(builder *build, geometry *form, int side, set_id set);
/* Fetches a factor along whichever of its lines and its sum is contiguous, at most `longest`
 * elements at a time, and pads that set to suit. */
void clf_fetching_choose_run(const builder *build, geometry *form, int side, int longest);

/* A grid of blocks over the rows and columns of each batch. */
typedef struct block_grid {
    const geometry *form;
    int64_t rows, columns, items;
} block_grid;

int64_t clf_fetching_count_blocks(const block_grid *grid, const box *part);
/* Splits the sum if that is needed to reach `wanted_blocks` or to keep it accurate. Parts are a
 * multiple of `step` terms and, where it is only for speed, at least `shortest`. */
geometry clf_fetching_split(builder *build, const block_grid *grid, int64_t wanted_blocks,
                            int64_t step, int64_t shortest);
/* Starts the stage. `grid` may be NULL, and must last until the stage is added. */
void clf_fetching_start(builder *build, stage *kernel, const char *template_name,
                        const geometry *form, const block_grid *grid);
/* If `form` was split, adds its parts and writes them to `result`. */
void clf_fetching_sum_parts(builder *build, const geometry *form, const target *result);

/* The kernels for products that gain nothing from a core's tiles. All back ends share them. */
void clf_product_direct(builder *build, const geometry *given);
/* Returns false, having added nothing, for a product that does not suit it. */
bool clf_product_sliding(builder *build, const geometry *given);
/* The rows must be the few. */
void clf_product_thin(builder *build, const geometry *given);
