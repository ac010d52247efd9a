#include "reference/reference.h"

#include <math.h>

void clf_difference_add(difference *total, int64_t index, double got, double want)
{
    double error = 0;
    if (isfinite(got) && isfinite(want)) {
        error = fabs(got - want);
        total->squared_error += error * error;
        total->squared_want += want * want;
    } else if (got != want && !(isnan(got) && isnan(want))) {
        error = INFINITY;
        total->misplaced++;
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
        clf_difference_add(&total, i, host_get(got, i), host_get(want, i));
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
    static const double limits[CLF_I32 + 1] = {
        [CLF_F32] = 1e-10, [CLF_F16] = 1e-5, [CLF_BF16] = 5e-4};
    if (dtype == CLF_I32)
        return (tolerance){0, 0};
    double nmse = limits[math == CLF_MATH_TF32 ? CLF_F16 : CLF_F32];
    for (clf_value value = 1; value < graph->value_count; value++)
        nmse = fmax(nmse, limits[graph->values[value].dtype]);
    return (tolerance){nmse, INFINITY};
}
