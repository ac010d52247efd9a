#include "reference/job.h"

void clf_map_indices(const expr *formula, const shape *dims, const int64_t *at, int rank,
                     exact_number *operands)
{
    for (int i = 0; i < formula->index_count; i++) {
        const int axis = (formula->index_axes[i] + dims->rank) % dims->rank;
        operands[formula->name_count + i] =
            integer_number(dims->dims[axis] == 1 ? 0 : at[rank - dims->rank + axis]);
    }
}

/* Room for the values of the expression's nodes, and then for those of its operands. */
static void *prepare_map(reference_job *job)
{
    return ARENA_NEW(&job->pool, exact_number, 2 * job->node->settings.formula.node_count);
}

static exact_number compute_map(reference_job *job, const element *wanted)
{
    const expr *formula = &job->node->settings.formula;
    exact_number *scratch = job->state, *operands = scratch + formula->node_count;
    for (int i = 0; i < formula->name_count; i++) {
        const host_tensor *operand = job_operand(job, i);
        operands[i] = host_read(operand, index_in(&operand->shape, wanted->at, job->result->rank));
    }
    clf_map_indices(formula, job->result, wanted->at, job->result->rank, operands);
    return clf_expr_evaluate(formula, operands, job->leeway, scratch);
}

const reference_op clf_reference_map = {prepare_map, .exact = compute_map};
