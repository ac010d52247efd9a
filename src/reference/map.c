#include "reference/job.h"

/* Room for the operands' values, and then for those of the expression's nodes. */
static void *prepare_map(reference_job *job)
{
    return ARENA_NEW(&job->pool, double,
                     job->node->input_count + job->node->settings.formula.node_count);
}

static double compute_map(reference_job *job, const element *wanted)
{
    double *operands = job->state;
    const int count = job->node->input_count;
    for (int i = 0; i < count; i++) {
        const host_tensor *operand = job_operand(job, i);
        operands[i] = host_get(operand, index_in(&operand->shape, wanted->at, job->result->rank));
    }
    return clf_expr_evaluate(&job->node->settings.formula, operands, operands + count);
}

const reference_op clf_reference_map = {prepare_map, compute_map};
