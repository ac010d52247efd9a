/* Comparing a result that is too large to compute on the host with the reference, at some places.
 */
#include "reference/reference.h"

#include "base/hash.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_SAMPLES = 256, MOST_SAMPLES = 16384, MOST_SUSPECTS = 16 };
#define FLOPS_A_RESULT 2e7

typedef struct sample_set {
    int64_t indices[MOST_SAMPLES + MOST_SUSPECTS];
    double wanted[MOST_SAMPLES + MOST_SUSPECTS];
} sample_set;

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

clf_status clf_difference_sampled(const clf_graph *graph, const host_tensor *values,
                                  clf_value value, double flops, difference *found,
                                  clf_error *error)
{
    sample_set *samples = calloc(1, sizeof *samples);
    TRY_ALLOC(samples, error);
    const host_tensor *got = &values[value];
    const double affordable = FLOPS_A_RESULT * (double)clf_shape_count(&got->shape) / (flops + 1);
    const size_t count = choose_samples(
        got, (int64_t)fmax(FEWEST_SAMPLES, fmin(affordable, MOST_SAMPLES)), samples->indices);
    const clf_status status = clf_reference_samples(graph, values, value, samples->indices, count,
                                                    samples->wanted, error);
    *found = (difference){0};
    for (size_t i = 0; status == CLF_OK && i < count; i++)
        clf_difference_add(found, samples->indices[i], host_get(got, samples->indices[i]),
                           samples->wanted[i]);
    free(samples);
    return status;
}
