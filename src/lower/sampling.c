/* Sorting, cumulative sums and random numbers. */
#include "lower/lower.h"

/* What one work-item sorts, merges or sums. */
enum { SORTED_RUN = 16, SUMMED_RUN = 64 };

static void add_lines(stage *kernel, const char *name, const view *in, int axis)
{
    clf_stage_aligned_operand(kernel, name, in)->reach[axis] = (reach){0};
}

/* Sorts the first runs; or merges the runs of `order` in pairs, and keeps the first `kept` of each.
 */
static view sorting_pass(builder *build, const lowering *op, const view *order, int64_t width,
                         int64_t kept)
{
    const int axis = op->settings->sort.axis;
    shape dims = order ? order->shape : op->inputs->shape;
    const int64_t length = dims.dims[axis];
    if (order)
        dims.dims[axis] = length / (2 * width) * kept + min64(length % (2 * width), kept);
    const view merged = clf_build_scratch(build, &dims, CLF_I32, clf_order_row_major());
    stage kernel;
    clf_stage_start(build, &kernel, "merge_sort.cl", clf_into(build, &merged));
    kernel.block[axis] = kernel.grain[axis] = SORTED_RUN;
    kernel.varying = AXIS(axis);
    kernel.integer_value = true;
    add_lines(&kernel, "x", op->inputs, axis);
    if (order) {
        add_lines(&kernel, "order", order, axis);
        clf_stage_parameter(&kernel, "width", width);
        clf_stage_parameter(&kernel, "kept", kept);
        clf_stage_parameter(&kernel, "entries", length);
    }
    clf_stage_define(&kernel, "SORT_AXIS", axis);
    clf_stage_define(&kernel, "DESCENDING", op->settings->sort.descending);
    clf_stage_add(build, &kernel);
    return merged;
}

void clf_lower_sort(builder *build, const lowering *op)
{
    const int axis = op->settings->sort.axis;
    const int64_t wanted = round_up(op->results->shape.dims[axis], SORTED_RUN);
    view order = sorting_pass(build, op, NULL, 0, 0);
    for (int64_t width = SORTED_RUN; width < order.shape.dims[axis];
         width = min64(2 * width, wanted))
        order = sorting_pass(build, op, &order, width, min64(2 * width, wanted));
    order = clf_view_slice(&order, axis, 0, op->results->shape.dims[axis], 1);
    clf_build_copy(build, &order, &op->results[op->id == OP_top_k]);
    if (op->id != OP_top_k)
        return;
    stage kernel;
    clf_stage_start(build, &kernel, "take_along.cl", op->results);
    kernel.integer_value = dtype_is_integer(op->inputs->dtype);
    add_lines(&kernel, "x", op->inputs, axis);
    clf_stage_aligned_operand(&kernel, "indices", &order);
    clf_stage_define(&kernel, "TAKEN_AXIS", axis);
    clf_stage_add(build, &kernel);
}

static void start_runs(builder *build, stage *kernel, const view *x, int axis, bool totals,
                       const target *result)
{
    clf_stage_start(build, kernel, "cumsum.cl", result);
    kernel->integer_value = dtype_is_integer(x->dtype);
    stage_operand *terms = clf_stage_aligned_operand(kernel, "x", x);
    if (totals)
        terms->reach[axis] = (reach){{axis}, {SUMMED_RUN}, 0, SUMMED_RUN - 1, 1, false};
    else
        kernel->block[axis] = kernel->grain[axis] = SUMMED_RUN;
    kernel->varying = AXIS(axis);
    clf_stage_define(kernel, "SUM_AXIS", axis);
    clf_stage_define(kernel, "RUN", SUMMED_RUN);
    clf_stage_define(kernel, "TOTALS", totals);
}

/* Each run starts from the cumulative sum of the earlier runs' totals. */
static void build_cumsum(builder *build, const view *x, int axis, const target *result)
{
    stage kernel;
    shape runs = x->shape;
    runs.dims[axis] = (runs.dims[axis] - 1) / SUMMED_RUN;
    view before = {0};
    if (runs.dims[axis]) {
        const view totals = clf_build_scratch(build, &runs, computed_type(x->dtype),
                                              clf_order_of(&x->shape, x->strides));
        start_runs(build, &kernel, x, axis, true, clf_into(build, &totals));
        clf_stage_add(build, &kernel);
        before = clf_build_scratch_like(build, &totals, totals.dtype);
        build_cumsum(build, &totals, axis, clf_into(build, &before));
    }
    start_runs(build, &kernel, x, axis, false, result);
    if (runs.dims[axis])
        add_lines(&kernel, "before", &before, axis);
    clf_stage_add(build, &kernel);
}

void clf_lower_cumsum(builder *build, const lowering *op)
{
    build_cumsum(build, op->inputs, op->settings->axis, op->results);
}

void clf_lower_random(builder *build, const lowering *op)
{
    stage kernel;
    clf_stage_start(build, &kernel, "random.cl", op->results);
    view counter = clf_view_dense(&kernel.space, CLF_I64, clf_order_row_major());
    counter.store = clf_build_indices(build, &kernel.space, 0).store;
    clf_stage_aligned_operand(&kernel, "counter", &counter);
    clf_stage_operand(&kernel, "seed", op->inputs);
    clf_stage_vectorise(build, &kernel, TEXEL_LANES);
    clf_stage_define(&kernel, "NORMAL", op->settings->normal);
    clf_stage_add(build, &kernel);
}
