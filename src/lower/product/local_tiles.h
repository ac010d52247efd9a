/* For cores that give each work-group a tile, which it fetches through local memory. */
#pragma once

#include "lower/product/geometry.h"

enum { MOST_LOCAL_TILES = 8 };

typedef struct local_tile {
    int rows, columns, depth;
    int item_rows, item_columns; /* The sums of one work-item. */
    double speed;                /* Against the core's other tiles, when the device is full. */
} local_tile;

static inline int64_t local_tile_items(const local_tile *tile)
{
    return (int64_t)(tile->rows / tile->item_rows) * (tile->columns / tile->item_columns);
}

typedef struct local_core {
    const char *name, *template_name;
    const local_tile *tiles;
    int tile_count, lanes;
    /* Adds what only this core's template needs. May be NULL. */
    void (*describe)(builder *build, const geometry *form, const local_tile *tile,
                     const struct local_core *core, stage *kernel);
    const void *context; /* For `describe`. */
} local_core;

/* Chooses a tile, and whether to split the sum, and adds the stages. The runs must be set. */
void clf_product_in_local_tiles(builder *build, const geometry *form, const local_core *core);
