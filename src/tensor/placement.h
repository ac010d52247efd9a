/* Where a tensor's elements lie: a strided array, cut into tiles that are one memory object each.
 *
 * Element e of the array is in tile e / tile_elements. In an image tile, element t is lane t % 4 of
 * the texel at x = t / 4 % image_width, y = t / 4 / image_width. */
#pragma once

#include "base/limits.h"
#include "tensor/view.h"

enum { TEXEL_LANES = 4, VECTOR_BYTES = 16 };
enum { HEAP_ALIGNMENT = 256 }; /* In bytes, of arrays that share a buffer. */

/* The one whose elements share a texel, in an image. */
static inline int texel_lane_axis(const shape *dims)
{
    return dims->rank == 4 ? 1 : dims->rank - 1;
}

typedef struct tiling {
    clf_storage storage; /* CLF_BUFFER or CLF_IMAGE. */
    clf_dtype dtype;
    int64_t elements;      /* In the array, padding included. */
    int64_t tile_elements; /* At least 1. The last tile may hold fewer. */
    int64_t image_width;
    bool picture;    /* The caller's image, whose unused alpha lane is written as 1. */
    bool misaligned; /* The caller's buffer, at an offset that is no multiple of VECTOR_BYTES. */
} tiling;

typedef struct placement {
    view
        view; /* Its store is 0. So is its offset in one buffer, where that is given at run time. */
    tiling tiling;
} placement;

/* One memory object. bf16 images hold floats, since no image format has that type. */
typedef struct tile_size {
    clf_storage storage;
    int64_t bytes;
    int64_t width, height; /* Of an image, in texels. */
    bool half;             /* CL_HALF_FLOAT texels, or else CL_FLOAT. */
} tile_size;

/* Refuses a caller's bad shape or enum. */
clf_status clf_check_format(const shape *dims, clf_dtype dtype, clf_layout layout,
                            clf_storage storage, clf_error *error);
/* Places a new tensor. Images have one order: the channels of a rank-4 tensor, or else the last
 * axis, innermost and padded to whole texels. Only floats that have elements can be in images. */
clf_status clf_place(const shape *dims, clf_dtype dtype, clf_layout layout, clf_storage storage,
                     const device_limits *limits, placement *out, clf_error *error);
/* Tiles an array of `elements` into buffers. */
tiling clf_tiling_of_buffers(clf_dtype dtype, int64_t elements, const device_limits *limits);
/* Describes the caller's buffer. `strided` gives the shape, type, strides and offset. */
placement clf_place_in_buffer(const view *strided);
/* A dense array in the order of `like`, of any size. */
placement clf_place_on_host(const view *like);
/* Describes the caller's image as [1, C, H, W]. */
placement clf_place_in_picture(const shape *dims, clf_dtype dtype);
bool clf_placement_equal(const placement *a, const placement *b);

/* At least 1, so that an empty tensor too has an object to bind. */
int64_t clf_tile_count(const tiling *tiles);
tile_size clf_tile_size(const tiling *tiles, int64_t index);

int64_t clf_tiling_bytes(const tiling *tiles);
