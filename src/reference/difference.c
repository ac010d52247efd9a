#include "reference/reference.h"

#include <math.h>

double clf_distance(exact_number got, exact_number want)
{
    if (got.is_integer && want.is_integer)
        return (double)((uint64_t)max64(got.integer, want.integer) -
                        (uint64_t)min64(got.integer, want.integer));
    if (isfinite(got.real) && isfinite(want.real))
        return fabs(got.real - want.real);
    return got.real == want.real || (isnan(got.real) && isnan(want.real)) ? 0 : INFINITY;
}

void clf_difference_add(difference *total, int64_t index, exact_number got, exact_number want)
{
    const double error = clf_distance(got, want);
    if (isinf(error)) {
        total->misplaced++;
    } else if (isfinite(want.real)) {
        total->squared_error += error * error;
        total->squared_want += want.real * want.real;
    }
    if (error > total->max_abs) {
        total->max_abs = error;
        total->worst = index;
        total->worst_got = got;
        total->worst_want = want;
    }
}

difference clf_difference_of(const host_tensor *got, const host_tensor *want)
{
    difference total = {0};
    const int64_t count = clf_shape_count(&want->shape);
    for (int64_t i = 0; i < count; i++)
        clf_difference_add(&total, i, host_read(got, i), host_read(want, i));
    return total;
}

double clf_difference_nmse(const difference *total)
{
    if (total->max_abs == 0)
        return 0;
    if (total->misplaced || total->squared_want == 0)
        return INFINITY;
    return total->squared_error / total->squared_want;
}

bool clf_difference_within(const difference *total, tolerance limit)
{
    return !total->misplaced && total->max_abs <= limit.max_abs &&
           clf_difference_nmse(total) <= limit.nmse;
}

tolerance clf_default_tolerance(const clf_graph *graph, clf_math math, clf_dtype dtype)
{
    static const double limits[DTYPE_COUNT] = {
        [CLF_F32] = 1e-10, [CLF_F16] = 1e-5, [CLF_BF16] = 5e-4, [CLF_Q8_0] = 1e-5};
    if (dtype_is_integer(dtype))
        return (tolerance){0, 0};
    double nmse = limits[math == CLF_MATH_TF32 ? CLF_F16 : CLF_F32];
    for (const graph_value *value = graph->values + 1; value < graph->values + graph->value_count;
         value++) {
        /* Blocks are read exactly. */
        if (!dtype_is_quantised(value->dtype) ||
            (value->kind == VALUE_RESULT && graph->nodes[value->producer].op == OP_scatter))
            nmse = fmax(nmse, limits[value->dtype]);
        if (dtype_is_quantised(value->dtype) && math == CLF_MATH_ROUNDED)
            nmse = limits[CLF_BF16];
    }
    return (tolerance){nmse, INFINITY};
}
