/* Comparing one result with the reference on its own operands, at some places or at all. */
#include "reference/reference.h"

#include "base/hash.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_SAMPLES = 256, MOST_SAMPLES = 16384, MOST_SUSPECTS = 16, BATCH = 1 << 16 };
#define FLOPS_A_RESULT 2e7
/* A nudge that moves a result by this many times its own size has taken it across a threshold. */
#define JUMP 8

typedef struct sampler {
    const clf_graph *graph;
    const host_tensor *values;
    clf_value value;
    clf_error *error;
    size_t count;
    int64_t indices[BATCH];
    exact_number plain[BATCH], other[BATCH], nearest[BATCH];
} sampler;

/* One element from each of `wanted` equal stretches, the first and last among them; then some that
 * are NaN or infinite, since poison that was never overwritten is. */
static size_t choose_samples(const host_tensor *got, int64_t wanted, int64_t *indices)
{
    const int64_t total = clf_shape_count(&got->shape), count = min64(wanted, total);
    for (int64_t i = 0; i < count; i++) {
        const int64_t start = total * i / count, length = total * (i + 1) / count - start;
        indices[i] = i == 0 ? 0
                     : i == count - 1
                         ? total - 1
                         : start + (int64_t)(clf_hash(&i, sizeof i).low % (uint64_t)length);
    }
    int64_t chosen = count;
    for (int64_t i = 0; count < total && i < total && chosen < count + MOST_SUSPECTS; i++)
        if (!isfinite(host_get(got, i)))
            indices[chosen++] = i;
    return (size_t)chosen;
}

static clf_status compute(sampler *self, float_leeway leeway, exact_number *samples)
{
    return clf_reference_samples(self->graph, self->values, self->value, self->indices, self->count,
                                 leeway, samples, self->error);
}

/* Takes each element that this leeway brings nearer to the result. A nudge must not excuse a plain
 * error, so it counts only where it makes a jump. */
static clf_status allow(sampler *self, float_leeway leeway)
{
    TRY(compute(self, leeway, self->other));
    difference size = {0};
    for (size_t i = 0; i < self->count; i++)
        clf_difference_add(&size, 0, self->plain[i], self->plain[i]);
    const double typical =
        self->plain->is_integer ? 0 : sqrt(size.squared_want / (double)self->count);
    for (size_t i = 0; i < self->count; i++) {
        const exact_number got = host_read(&self->values[self->value], self->indices[i]);
        const double scale = self->plain->is_integer || !isfinite(self->plain[i].real)
                                 ? 0
                                 : fmax(typical, fabs(self->plain[i].real));
        if (clf_distance(self->other[i], self->plain[i]) > JUMP * fabs(leeway.nudge) * scale &&
            clf_distance(got, self->other[i]) < clf_distance(got, self->nearest[i]))
            self->nearest[i] = self->other[i];
    }
    return CLF_OK;
}

/* `wanted` is 0 for every element. Unless `nudge` is 0, it allows for the device's arithmetic. */
static clf_status compare(sampler *self, int64_t wanted, double nudge, difference *found)
{
    const host_tensor *got = &self->values[self->value];
    const int64_t total = clf_shape_count(&got->shape);
    *found = (difference){0};
    for (int64_t first = 0; first < total; first += wanted ? total : BATCH) {
        self->count = wanted ? choose_samples(got, wanted, self->indices)
                             : (size_t)min64(BATCH, total - first);
        for (size_t i = 0; !wanted && i < self->count; i++)
            self->indices[i] = first + (int64_t)i;
        TRY(compute(self, (float_leeway){0}, self->plain));
        memcpy(self->nearest, self->plain, self->count * sizeof *self->plain);
        for (int side = -1; nudge != 0 && side <= 1; side++)
            TRY(allow(self, (float_leeway){.as_device = side == 0, .nudge = side * nudge}));
        for (size_t i = 0; i < self->count; i++)
            clf_difference_add(found, self->indices[i], host_read(got, self->indices[i]),
                               self->nearest[i]);
    }
    return CLF_OK;
}

clf_status clf_difference_sampled(const clf_graph *graph, const host_tensor *values,
                                  clf_value value, double flops, tolerance limit, double float_nmse,
                                  difference *found, clf_error *error)
{
    sampler *self = calloc(1, sizeof *self);
    TRY_ALLOC(self, error);
    self->graph = graph;
    self->values = values;
    self->value = value;
    self->error = error;
    const double affordable =
        FLOPS_A_RESULT * (double)clf_shape_count(&values[value].shape) / (flops + 1);
    const int64_t wanted =
        flops == 0 ? 0 : (int64_t)fmax(FEWEST_SAMPLES, fmin(affordable, MOST_SAMPLES));
    clf_status status = compare(self, wanted, 0, found);
    if (status == CLF_OK && !clf_difference_within(found, limit))
        status = compare(self, wanted, sqrt(float_nmse), found);
    free(self);
    return status;
}
