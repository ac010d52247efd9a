/* A product seen as matrices: result[batch, row, column] = sum of a[batch, row, k] * b[batch,
 * column, k]. */
#pragma once

#include "lower/product/product.h"

/* The first two are also the indices of the factors that they belong to. */
typedef enum set_id { SET_ROW, SET_COLUMN, SET_SUM, SET_BATCH, SET_COUNT } set_id;

/* Axes that are counted through as one index, innermost first. Only the batch may have none. */
typedef struct axis_list {
    int count, axes[MAX_AXES];
    int64_t pad; /* The innermost is rounded up to a multiple of this. */
} axis_list;

/* How a factor is fetched: `length` elements at a time along one axis of the space. */
typedef struct fetch_run {
    int axis, length;
} fetch_run;

typedef struct geometry {
    product work;
    axis_list sets[SET_COUNT];
    fetch_run runs[2];
    bool batch_is_inner; /* Neighbouring work-items take neighbouring batches, and so do copies. */
    int split_axis;      /* -1 unless the sum is split along one more axis of the result. */
    int64_t split_size;  /* Terms in each part. */
} geometry;

geometry clf_geometry_of(const builder *build, const product *work);
/* The same product with the factors, and so the rows and columns, exchanged. */
geometry clf_geometry_swapped(const geometry *form);
/* The form whose columns hold the axis that the result is best written along, if either does. */
geometry clf_geometry_oriented(const builder *build, const geometry *form);
/* The set that an axis of the space is in. */
set_id clf_geometry_set_of(const geometry *form, int axis);

static inline int innermost(const geometry *form, set_id set)
{
    return form->sets[set].axes[0];
}

/* Whether any size of the set follows a changing axis. */
static inline bool set_changes(const geometry *form, set_id set)
{
    bool changes = false;
    for (int i = 0; i < form->sets[set].count; i++)
        changes |= axis_changes(&form->work.space, form->sets[set].axes[i]);
    return changes;
}

/* A set's size, padding included, within a box or, for NULL, in all. */
int64_t clf_geometry_count(const geometry *form, set_id set, const box *part);
/* Whether each factor lies in a single buffer. */
bool clf_geometry_has_plain_factors(const builder *build, const geometry *form);
double clf_geometry_flops(const geometry *form);
/* Gives the result one more axis, along which `parts` parts of the sum go to `scratch`. */
geometry clf_geometry_split(builder *build, const geometry *form, int64_t parts, int64_t part_size);

/* Starts a stage over the product's space, with its lanes along the innermost column axis. */
void clf_geometry_start_stage(builder *build, stage *kernel, const char *template_name,
                              const geometry *form);
/* The product with this size along its varying axis. */
geometry clf_geometry_resized(const geometry *form, int64_t size);
/* The product with a varying size rounded up to one of a few. Kernels are chosen for this, so that
 * many sizes share a program. */
geometry clf_geometry_typical(const builder *build, const geometry *form);
/* Equal for products that the same kernel suits. */
hash128 clf_geometry_key(const builder *build, const geometry *form);

/* The coefficient of an axis of the space in the factor's reach, or 0. */
int64_t clf_factor_scale(const factor *in, int axis);
/* How far a factor's offset moves for a step along an axis of the space. */
int64_t clf_factor_step(const factor *in, int axis);
/* Whether some point of the space reaches outside this axis of the factor, or between its indices.
 */
bool clf_factor_is_checked(const factor *in, int own_axis, const shape *space);
/* The order for a copy of a factor in which the axes that follow `set` are innermost. */
axis_order clf_factor_order(const geometry *form, int side, set_id set);
