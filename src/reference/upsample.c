#include "base/integer.h"
#include "reference/job.h"

#include <math.h>

/* Two neighbours along one axis, and the share of the second. */
typedef struct blend {
    int64_t low, high;
    double share;
} blend;

static blend find_source(const upsample_settings *settings, int64_t index, int64_t from, int64_t to)
{
    if (!settings->bilinear)
        return (blend){.low = index * from / to};
    const double place = settings->align_corners
                             ? (double)(index * (from - 1)) / (double)max64(to - 1, 1)
                             : fmax(((double)index + 0.5) * (double)from / (double)to - 0.5, 0);
    const int64_t low = (int64_t)place;
    return (blend){low, min64(low + 1, from - 1), place - (double)low};
}

/* A neighbour with no share is not read, so that an infinity there does not spread. */
static double mix(double low, double high, double share)
{
    return share == 0 ? low : (1 - share) * low + share * high;
}

static double compute_upsample(reference_job *job, const element *wanted)
{
    const upsample_settings *settings = &job->node->settings.upsample;
    const shape *from = &job_operand(job, 0)->shape, *to = job->result;
    const int last = to->rank - 1;
    const int64_t width = from->dims[last];
    const blend x = find_source(settings, wanted->at[last], width, to->dims[last]);
    const blend y =
        last == 3 ? find_source(settings, wanted->at[2], from->dims[2], to->dims[2]) : (blend){0};
    const float *plane =
        job_floats(job, 0) + wanted->index / count_from(to, 2) * count_from(from, 2);
    const float *upper = plane + y.low * width, *lower = plane + y.high * width;
    return mix(mix(upper[x.low], upper[x.high], x.share), mix(lower[x.low], lower[x.high], x.share),
               y.share);
}

const reference_op clf_reference_upsample = {.compute = compute_upsample};
