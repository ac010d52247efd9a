/* The parts of the wgmma core: its operands, its tiles, and its stage. */
#pragma once

#include "backend/nvidia/nvidia.h"
#include "backend/nvidia/tensor_map.h"

enum { SLAB_ROWS = 64, GROUP_ROWS = 8, MOST_SET_KERNELS = 64 };

/* A product whose factors tensor copies can read. */
typedef struct wgmma_work {
    geometry form;
    bool across[2];           /* A factor is contiguous along its lines, not along the sum. */
    bool in_planes;           /* Exact f32, as three tf32 products. */
    int64_t depths[MAX_AXES]; /* A step's box along each summed axis. */
    int64_t depth_bytes, steps;
    double flops_a_result;
    int copies;            /* The launches that brought the factors into shape. */
    bool copies_each_step; /* Not all of those are of constants. */
} wgmma_work;

/* Along the width or the height of a conv: the taps that one copy of a patch serves. */
typedef struct halo_axis {
    int tap;             /* An axis of the space, if `taps` is over 1. */
    int64_t taps, lines; /* And the patch's size. */
} halo_axis;

/* What two warpgroups each take: half of a tile's rows, half of its columns, or every other tile.
 */
typedef enum tile_sharing { BY_ROWS, BY_COLUMNS, IN_TURNS } tile_sharing;

typedef struct wgmma_tile {
    int rows, columns;
    tile_sharing sharing;
    int64_t parts;           /* Of the sum. */
    int64_t boxes[MAX_AXES]; /* Along each axis of the result. */
    int64_t count;           /* Tiles in all, for one part. */
    halo_axis halo[2];
    int64_t a_bytes, a_stages, stages;
    bool stages_rows; /* Its results leave through local memory. */
} wgmma_tile;

static inline int count_consumers(const wgmma_tile *tile)
{
    return tile->rows > SLAB_ROWS || tile->sharing != BY_ROWS ? 2 : 1;
}

static inline int consumer_columns(const wgmma_tile *tile)
{
    return tile->sharing == BY_COLUMNS ? tile->columns / 2 : tile->columns;
}

static inline int64_t halo_taps(const wgmma_tile *tile)
{
    return tile->halo[0].taps * tile->halo[1].taps;
}

/* The axes whose sizes stay out of the source. */
static inline axis_set open_axes(const geometry *form)
{
    return form->work.varying | form->work.space.changing;
}

/* Adds whatever copies the factors need. Returns false if the core cannot do the product, perhaps
 * after adding some. */
bool clf_wgmma_prepare(builder *build, const geometry *given, wgmma_work *out);
/* For small work, copying the factors in each step costs more than the faster core gains. */
bool clf_wgmma_pays(const builder *build, const wgmma_work *work);
/* Where a conv's channels are too few to fill a step, reads each row of its window as one run. */
void clf_join_channels_and_taps(builder *build, geometry *form, clf_dtype dtype);
/* The most points along an axis of the space that one copy of this factor can cover. */
int64_t clf_wgmma_longest_box(const factor *in, int axis);
/* Whether a prologue adds less to the product than a launch of its own would. */
bool clf_wgmma_mapping_pays(const builder *build, const geometry *form);
double clf_wgmma_cycles(const builder *build, const wgmma_work *work, const wgmma_tile *tile);
wgmma_tile clf_wgmma_choose_tile(builder *build, const wgmma_work *work);
/* Whether a view of the target has an element for each of the result's, and is not broadcast. */
bool clf_wgmma_is_full_size(const view *in);
/* Such as "wgmma 128x256". */
choice_name clf_wgmma_tile_name(const wgmma_tile *tile);

/* Fills in each kernel's time in clock cycles; infinite if it cannot take that many rows. */
typedef void kernel_cycles(const void *context, int64_t rows, double *each);
/* Gives a bit for each of at most `places` kernels. */
uint64_t clf_choose_tile_set(kernel_cycles *cycles, const void *context, int kernel_count,
                             int places);
