/* The core for matrix units, which each vendor's back end gives its own instructions and tiles. */
#pragma once

#include "lower/product/local_tiles.h"

typedef struct matrix_unit {
    const char *name, *file; /* The latter is under templates/, less its suffix. */
    const local_tile *tiles; /* Their depth is that of 16-bit factors. */
    int tile_count;
    clf_dtype dtype; /* What it multiplies; f32 stands for tf32. */
    bool transposes; /* It can read a tile that lies across the sum. */
    bool copies;     /* To local memory, while the work-items go on. */
    void (*describe)(const builder *build, stage *kernel); /* Or NULL. */
    int64_t local_bytes; /* If it may use more than the device reports. */
} matrix_unit;

/* The 16-bit type in which `math` lets the product be done, or else f32. */
clf_dtype clf_matrix_type(const builder *build, const geometry *form);
/* Returns false if the device has no room for any of the tiles. */
bool clf_product_on_matrix_unit(builder *build, const geometry *given, const matrix_unit *unit);
/* For a unit of 16-bit types: the hook `beats_thin`. */
bool clf_halves_beat_thin(const builder *build, const geometry *form);
