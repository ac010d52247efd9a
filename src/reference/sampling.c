/* Sorting, cumulative sums and random numbers. */
#include "base/hash.h"
#include "reference/job.h"

#include <math.h>
#include <stdlib.h>

/* The elements of the operand along one axis. */
typedef struct line {
    int64_t first, step, length;
} line;

static line line_through(const reference_job *job, element point, int axis)
{
    const shape *dims = &job_operand(job, 0)->shape;
    point.at[axis] = 0;
    return (line){index_in(dims, point.at, dims->rank), count_from(dims, axis + 1),
                  dims->dims[axis]};
}

/* An entry for each element of the operand. A line's are worked out when one is first wanted, and
 * lie side by side. */
typedef struct line_entry {
    exact_number value;
    int64_t index;
    bool descending, is_ready;
} line_entry;

static void *prepare_lines(reference_job *job)
{
    return ARENA_NEW(&job->pool, line_entry, clf_shape_count(&job_operand(job, 0)->shape));
}

static line_entry *entries_of(const reference_job *job, line along)
{
    const int64_t inner = along.first % along.step;
    return (line_entry *)job->state + along.first - inner + inner * along.length;
}

/* NaN is the largest, and equals keep their order. */
static int compare_entries(const void *first, const void *second)
{
    const line_entry *a = first, *b = second;
    const exact_number x = a->value, y = b->value;
    const int order = x.is_integer
                          ? (x.integer > y.integer) - (x.integer < y.integer)
                          : (x.real > y.real) - (x.real < y.real) + !isnan(y.real) - !isnan(x.real);
    return !order ? (a->index > b->index) - (a->index < b->index) : a->descending ? -order : order;
}

static exact_number compute_sorted(reference_job *job, const element *wanted)
{
    const sort_settings *settings = &job->node->settings.sort;
    const line along = line_through(job, *wanted, settings->axis);
    line_entry *entries = entries_of(job, along);
    if (!entries->is_ready) {
        for (int64_t i = 0; i < along.length; i++)
            entries[i] = (line_entry){host_read(job_operand(job, 0), along.first + i * along.step),
                                      i, settings->descending, true};
        qsort(entries, (size_t)along.length, sizeof *entries, compare_entries);
    }
    const line_entry *found = &entries[wanted->at[settings->axis]];
    return job->node->op == OP_top_k && !wanted->result ? found->value
                                                        : integer_number(found->index);
}

static exact_number compute_cumsum(reference_job *job, const element *wanted)
{
    const line along = line_through(job, *wanted, job->node->settings.axis);
    line_entry *entries = entries_of(job, along);
    exact_number sum = integer_number(0);
    for (int64_t i = entries->is_ready ? along.length : 0; i < along.length; i++) {
        const exact_number term = host_read(job_operand(job, 0), along.first + i * along.step);
        sum = term.is_integer ? integer_number(add_product(sum.integer, term.integer, 1))
                              : real_number(sum.real + term.real);
        entries[i] = (line_entry){sum, .is_ready = true};
    }
    return entries[wanted->at[job->node->settings.axis]].value;
}

static exact_number compute_random(reference_job *job, const element *wanted)
{
    const uint64_t bits = split_mix((uint64_t)job_integer(job, 0, 0), wanted->index);
    const double u = (double)(bits >> 40) * 0x1p-24, v = (double)(bits & 0xffffff) * 0x1p-24;
    return real_number(job->node->settings.normal ? sqrt(-2 * log(1 - u)) * cos(2 * acos(-1) * v)
                                                  : u);
}

const reference_op clf_reference_argsort = {prepare_lines, .exact = compute_sorted};
const reference_op clf_reference_top_k = {prepare_lines, .exact = compute_sorted};
const reference_op clf_reference_cumsum = {prepare_lines, .exact = compute_cumsum};
const reference_op clf_reference_random = {.exact = compute_random};
