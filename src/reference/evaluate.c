/* Computing nodes and graphs, in full or by samples. */
#include "reference/job.h"

#include <math.h>

#define REFERENCE(name, order, lowered_as) &clf_reference_##name,
static const reference_op *const references[OP_COUNT] = {EACH_OP(REFERENCE)};

/* Only a device can run a user's kernel. */
const reference_op clf_reference_template = {0};

typedef enum need { NEED_NOTHING, NEED_SAMPLES, NEED_ALL } need;

typedef struct demand {
    need need;
    bool kept;       /* It is the caller's to free. */
    int last_reader; /* A node. */
    exact_number *samples;
} demand;

typedef struct evaluation {
    const clf_graph *graph;
    host_tensor *values;
    demand *demands; /* Indexed by clf_value. */
    /* Each sample as a point of rank `rank`, which all sampled values broadcast to. */
    element *points;
    size_t count;
    int rank;
    clf_value sampled;
    float_leeway leeway;
    arena pool;
    clf_error *error;
} evaluation;

static clf_status check_present(const evaluation *run, clf_value value)
{
    if (!run->values[value].data)
        return INVALID(run->error, "the reference needs %s, which has no data",
                       run->graph->values[value].name);
    return CLF_OK;
}

static bool has_integers(const reference_job *job)
{
    return job->node->input_count && dtype_is_integer(job_operand(job, 0)->dtype);
}

static exact_number compute(reference_job *job, const element *wanted)
{
    const reference_op *op = references[job->node->op];
    return !op->compute || has_integers(job) ? op->exact(job, wanted)
                                             : real_number(op->compute(job, wanted));
}

static clf_status compute_result(evaluation *run, reference_job *job, int result)
{
    const graph_value *value = &run->graph->values[job->node->results[result]];
    host_tensor *tensor = &run->values[job->node->results[result]];
    TRY(clf_host_create(&value->shape, value->dtype, tensor, run->error));
    const int64_t count = clf_shape_count(&value->shape);
    for (element next = {.result = result}; next.index < count; next.index++) {
        clf_host_write(tensor, next.index, compute(job, &next));
        next_point(&value->shape, next.at);
    }
    return CLF_OK;
}

static need need_of_node(const evaluation *run, const graph_node *node)
{
    need most = NEED_NOTHING;
    for (int i = 0; i < node->result_count; i++)
        if (run->demands[node->results[i]].need > most)
            most = run->demands[node->results[i]].need;
    return most;
}

static void spread_needs(evaluation *run)
{
    for (int index = run->graph->node_count - 1; index >= 0; index--) {
        const graph_node *node = &run->graph->nodes[index];
        const need own = need_of_node(run, node), passed = node->op == OP_map ? own : NEED_ALL;
        for (int i = 0; own != NEED_NOTHING && i < node->input_count; i++) {
            demand *operand = &run->demands[node->inputs[i]];
            if (!run->values[node->inputs[i]].data && passed > operand->need)
                operand->need = passed;
            if (index > operand->last_reader)
                operand->last_reader = index;
        }
    }
}

static exact_number sample_of(const evaluation *run, clf_value value, size_t sample)
{
    const host_tensor *tensor = &run->values[value];
    if (!tensor->data)
        return run->demands[value].samples[sample];
    return host_read(tensor, index_in(&tensor->shape, run->points[sample].at, run->rank));
}

static exact_number as_sample(const evaluation *run, clf_value value, exact_number exact)
{
    const clf_dtype dtype = run->graph->values[value].dtype;
    if (value == run->sampled || dtype_is_integer(dtype))
        return clf_dtype_convert(dtype, exact);
    return run->leeway.as_device ? clf_dtype_convert(CLF_F32, exact) : real_number(exact.real);
}

static clf_status sample_map(evaluation *run, const graph_node *node)
{
    const expr *formula = &node->settings.formula;
    exact_number *operands = ARENA_NEW(&run->pool, exact_number, 2 * formula->node_count);
    exact_number *samples = ARENA_NEW(&run->pool, exact_number, run->count);
    TRY_ALLOC(operands && samples, run->error);
    for (int i = 0; i < node->input_count; i++)
        if (!run->demands[node->inputs[i]].samples)
            TRY(check_present(run, node->inputs[i]));
    for (size_t sample = 0; sample < run->count; sample++) {
        for (int i = 0; i < node->input_count; i++)
            operands[i] = sample_of(run, node->inputs[i], sample);
        clf_map_indices(formula, result_shape(run->graph, node), run->points[sample].at, run->rank,
                        operands);
        samples[sample] = as_sample(
            run, node->results[0],
            clf_expr_evaluate(formula, operands, run->leeway, operands + formula->node_count));
    }
    run->demands[node->results[0]].samples = samples;
    return CLF_OK;
}

static element element_at(const shape *dims, int result, int64_t index)
{
    element found = {.result = result, .index = index};
    for (int axis = dims->rank - 1; axis >= 0; axis--) {
        found.at[axis] = index % dims->dims[axis];
        index /= dims->dims[axis];
    }
    return found;
}

static void nudge(exact_number *samples, size_t count, double share)
{
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += isfinite(samples[i].real) ? samples[i].real * samples[i].real : 0;
    for (size_t i = 0; i < count; i++)
        samples[i].real += share * sqrt(squares / (double)count);
}

static clf_status sample_result(evaluation *run, reference_job *job, int result)
{
    const clf_value id = job->node->results[result];
    const graph_value *value = &run->graph->values[id];
    exact_number *samples = ARENA_NEW(&run->pool, exact_number, run->count);
    TRY_ALLOC(samples, run->error);
    for (size_t i = 0; i < run->count; i++) {
        const int64_t index = index_in(&value->shape, run->points[i].at, run->rank);
        const element wanted = element_at(&value->shape, result, index);
        samples[i] = as_sample(run, id, compute(job, &wanted));
    }
    if (run->leeway.nudge != 0 && id != run->sampled && !dtype_is_integer(value->dtype))
        nudge(samples, run->count, run->leeway.nudge);
    run->demands[id].samples = samples;
    return CLF_OK;
}

/* Gives the node's absent results in full, or those that are to be sampled as samples. */
static clf_status run_job(evaluation *run, reference_job *job, need wanted)
{
    const clf_graph *graph = run->graph;
    const graph_node *node = job->node;
    const reference_op *op = references[node->op];
    if (!op->compute && !op->exact)
        return FAIL(run->error, CLF_UNSUPPORTED,
                    "%s is the result of a %s op, which has no host reference",
                    graph->values[node->results[0]].name, clf_op_name(node->op));
    for (int i = 0; i < node->input_count; i++)
        TRY(check_present(run, node->inputs[i]));
    bool is_empty = true;
    for (int i = 0; i < node->result_count; i++)
        is_empty = is_empty && clf_shape_count(&graph->values[node->results[i]].shape) == 0;
    if (op->prepare && !is_empty && !(op->compute && has_integers(job)) &&
        !(job->state = op->prepare(job)))
        return OUT_OF_MEMORY(run->error);
    for (int i = 0; i < node->result_count; i++) {
        if (wanted == NEED_ALL && !run->values[node->results[i]].data)
            TRY(compute_result(run, job, i));
        else if (wanted == NEED_SAMPLES && run->demands[node->results[i]].need == NEED_SAMPLES)
            TRY(sample_result(run, job, i));
    }
    return CLF_OK;
}

static clf_status run_node(evaluation *run, const graph_node *node, need wanted)
{
    if (wanted == NEED_SAMPLES && node->op == OP_map)
        return sample_map(run, node);
    reference_job job = {.node = node,
                         .values = run->values,
                         .result = result_shape(run->graph, node),
                         .result_type = run->graph->values[node->results[0]].dtype,
                         .leeway = run->leeway};
    const clf_status status = run_job(run, &job, wanted);
    clf_arena_free(&job.pool);
    return status;
}

clf_status clf_reference_node(const clf_graph *graph, const graph_node *node, host_tensor *values,
                              clf_error *error)
{
    for (int i = 0; i < node->result_count; i++)
        clf_host_free(&values[node->results[i]]);
    return run_node(&(evaluation){.graph = graph, .values = values, .error = error}, node,
                    NEED_ALL);
}

static void free_after(evaluation *run, int reader, const clf_value *values, int count)
{
    for (int i = 0; i < count; i++)
        if (!run->demands[values[i]].kept && run->demands[values[i]].last_reader <= reader)
            clf_host_free(&run->values[values[i]]);
}

/* Meets the demands, and frees all that it made and that is not to be kept. */
static clf_status evaluate(evaluation *run)
{
    const clf_graph *graph = run->graph;
    for (clf_value value = 1; value < graph->value_count; value++)
        run->demands[value].kept |= run->values[value].data != NULL;
    spread_needs(run);
    clf_status status = CLF_OK;
    for (int index = 0; index < graph->node_count; index++) {
        const graph_node *node = &graph->nodes[index];
        const need wanted = status == CLF_OK ? need_of_node(run, node) : NEED_NOTHING;
        if (wanted != NEED_NOTHING)
            status = run_node(run, node, wanted);
        free_after(run, index, node->inputs, node->input_count);
        free_after(run, index, node->results, node->result_count);
    }
    return status;
}

static void demand_all(evaluation *run, clf_value value)
{
    run->demands[value].kept = true;
    run->demands[value].need = run->values[value].data ? NEED_NOTHING : NEED_ALL;
}

clf_status clf_reference_graph(const clf_graph *graph, host_tensor *values, clf_error *error)
{
    evaluation run = {.graph = graph, .values = values, .error = error};
    run.demands = ARENA_NEW(&run.pool, demand, graph->value_count);
    TRY_ALLOC(run.demands, error);
    for (clf_value value = 1; value < graph->value_count; value++) {
        if (graph->values[value].is_output)
            demand_all(&run, value);
        if (graph->values[value].update)
            demand_all(&run, graph->values[value].update);
    }
    const clf_status status = evaluate(&run);
    clf_arena_free(&run.pool);
    return status;
}

static clf_status take_samples(evaluation *run, clf_value value, const int64_t *indices,
                               exact_number *samples)
{
    const graph_value *result = &run->graph->values[value];
    TRY_ALLOC(run->values && run->demands && run->points, run->error);
    if (result->kind != VALUE_RESULT)
        return INVALID(run->error, "%s is not the result of an op, so has no reference",
                       result->name);
    for (size_t i = 0; i < run->count; i++) {
        if (indices[i] < 0 || indices[i] >= clf_shape_count(&result->shape))
            return INVALID(run->error, "sample %" PRId64 " is outside %s, of shape %s", indices[i],
                           result->name, clf_shape_name(&result->shape).text);
        run->points[i] = element_at(&result->shape, 0, indices[i]);
    }
    run->values[value].data = NULL;
    run->demands[value].need = NEED_SAMPLES;
    TRY(evaluate(run));
    for (size_t i = 0; i < run->count; i++)
        samples[i] = sample_of(run, value, i);
    return CLF_OK;
}

clf_status clf_reference_samples(const clf_graph *graph, const host_tensor *values, clf_value value,
                                 const int64_t *indices, size_t count, float_leeway leeway,
                                 exact_number *samples, clf_error *error)
{
    evaluation run = {.graph = graph,
                      .count = count,
                      .rank = graph->values[value].shape.rank,
                      .sampled = value,
                      .leeway = leeway,
                      .error = error};
    run.values = clf_arena_copy(&run.pool, values, (size_t)graph->value_count, sizeof *values);
    run.demands = ARENA_NEW(&run.pool, demand, graph->value_count);
    run.points = ARENA_NEW(&run.pool, element, count);
    const clf_status status = take_samples(&run, value, indices, samples);
    clf_arena_free(&run.pool);
    return status;
}
