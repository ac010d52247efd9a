/* Non-maximum suppression. A list is worked out when one of its entries is first wanted. */
#include "reference/job.h"

#include <math.h>

/* Entries are 0 until then, and after it 2 more than the result. */
static void *prepare(reference_job *job)
{
    return ARENA_NEW(&job->pool, int64_t, clf_shape_count(job->result));
}

static double overlap_along(const float *a, const float *b)
{
    return fmax(0, (double)fminf(fmaxf(a[0], a[2]), fmaxf(b[0], b[2])) -
                       fmaxf(fminf(a[0], a[2]), fminf(b[0], b[2])));
}

static double shared_area(const float *a, const float *b)
{
    return overlap_along(a, b) * overlap_along(a + 1, b + 1);
}

static bool suppresses(const float *a, const float *b, float threshold)
{
    const double shared = shared_area(a, b);
    return shared > 0 &&
           (float)(shared / (shared_area(a, a) + shared_area(b, b) - shared)) > threshold;
}

static void choose(const reference_job *job, int64_t list, int64_t *kept)
{
    const int64_t box_count = job_operand(job, 0)->shape.dims[1], room = job->result->dims[2],
                  length = job_operand(job, 1)->shape.dims[2];
    const float *boxes = job_floats(job, 0) + list / job->result->dims[1] * box_count * 4;
    int64_t count = 0;
    for (int64_t i = 0; i < length && count < room; i++) {
        const int64_t box = job_integer(job, 1, list * length + i);
        bool is_kept = box >= 0 && box < box_count;
        for (int64_t j = 0; is_kept && j < count; j++)
            is_kept = !suppresses(boxes + 4 * (kept[j] - 2), boxes + 4 * box, *job_floats(job, 2));
        if (is_kept)
            kept[count++] = box + 2;
    }
    while (count < room)
        kept[count++] = 1;
}

static exact_number compute(reference_job *job, const element *wanted)
{
    int64_t *entries = job->state;
    if (!entries[wanted->index])
        choose(job, wanted->index / job->result->dims[2], entries + wanted->index - wanted->at[2]);
    return integer_number(entries[wanted->index] - 2);
}

const reference_op clf_reference_nms = {prepare, .exact = compute};
