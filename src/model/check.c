/* Running a model, and deciding whether its outputs are right. */
#include "model/check.h"

#include "base/params.h"
#include "device/queue.h"

#include <math.h>
#include <stdlib.h>

/* Beyond either of these the whole reference takes too long, or too much memory. */
#define MOST_REFERENCE_FLOPS 1e10
#define MOST_REFERENCE_ELEMENTS ((int64_t)1 << 30)

static bool has_expected(const model_check *check, const spec_output *output)
{
    return output->expected.kind != DATA_NONE && !check->params.ignore_expected;
}

static bool has_updates(const clf_spec *spec)
{
    for (int i = 0; i < spec->input_count; i++)
        if (spec->graph->values[spec->inputs[i].value].update)
            return true;
    return false;
}

static int64_t distinct_steps(const model_check *check)
{
    return has_updates(check->model->spec) ? check->params.steps : 1;
}

/* The index of the first op that has no reference, or -1. */
static int first_template(const clf_graph *graph)
{
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].op == OP_template)
            return i;
    return -1;
}

static bool needs_sampling(const model_check *check)
{
    const clf_spec *spec = check->model->spec;
    bool needs_reference = false, is_huge = false;
    for (int i = 0; i < spec->output_count; i++)
        needs_reference |= !has_expected(check, &spec->outputs[i]);
    for (int i = 1; i < spec->graph->value_count; i++)
        is_huge |= clf_shape_count(&spec->graph->values[i].shape) > MOST_REFERENCE_ELEMENTS;
    return needs_reference &&
           (is_huge || first_template(spec->graph) >= 0 ||
            clf_spec_flops(spec) * (double)distinct_steps(check) > MOST_REFERENCE_FLOPS);
}

/* Brings the updated inputs back to the spec's data. */
static clf_status restart(const model_check *check)
{
    clf_model *model = check->model;
    for (int i = 0; i < model->spec->input_count; i++)
        if (model->spec->graph->values[i + 1].update)
            model->inputs[i] = INPUT_EMPTY;
    model->loaded = false;
    report_progress(check, "loading", 0, 1);
    return clf_model_load(model, check->error);
}

static clf_status poison_outputs(const model_check *check)
{
    const clf_spec *spec = check->model->spec;
    for (int i = 0; i < spec->output_count; i++) {
        const graph_value *value = &spec->graph->values[spec->outputs[i].value];
        const data_source poison = clf_data_poison(value->dtype);
        TRY(clf_model_upload(check->model, spec->outputs[i].value, &poison, check->error));
    }
    return CLF_OK;
}

/* Leaves the last step to the caller. */
static clf_status run_up_to_last_step(const model_check *check)
{
    TRY(restart(check));
    for (int64_t step = 1; step < check->params.steps; step++) {
        report_progress(check, "running", step, check->params.steps);
        TRY(clf_model_run(check->model, NULL, check->error));
        /* The driver holds memory for each launch that is queued. */
        if (step % (QUEUED_LAUNCHES / (check->model->plan->schedule.launch_count + 1) + 1) == 0)
            TRY(clf_context_finish(check->model->plan->context, check->error));
    }
    return poison_outputs(check);
}

/* Gives each updated input its next value, all at once, and drops the results. `next` is scratch.
 */
static clf_status apply_updates(const clf_spec *spec, host_tensor *values, host_tensor *next,
                                clf_error *error)
{
    for (clf_value input = 1; input <= spec->input_count; input++) {
        if (!spec->graph->values[input].update)
            continue;
        const host_tensor *source = &values[spec->graph->values[input].update];
        TRY(clf_host_create(&source->shape, source->dtype, &next[input], error));
        memcpy(next[input].data, source->data, host_bytes(source));
    }
    for (clf_value value = 1; value < spec->graph->value_count; value++) {
        if (value <= spec->input_count && !next[value].data)
            continue;
        clf_host_free(&values[value]);
        values[value] = next[value];
        next[value].data = NULL;
    }
    return CLF_OK;
}

static clf_status run_reference(const model_check *check, host_tensor *values)
{
    const clf_spec *spec = check->model->spec;
    for (int i = 0; i < spec->input_count; i++) {
        const graph_value *input = &spec->graph->values[i + 1];
        TRY(clf_data_host(&spec->inputs[i].data, &input->shape, input->dtype, &values[i + 1],
                          check->error));
    }
    const int64_t steps = distinct_steps(check);
    for (int64_t step = 0; step < steps; step++) {
        report_progress(check, "computing the reference", step, steps);
        if (step)
            TRY(apply_updates(spec, values, values + spec->graph->value_count, check->error));
        TRY(clf_reference_graph(spec->graph, values, check->error));
    }
    return CLF_OK;
}

static clf_status compare_output(const model_check *check, int index, const host_tensor *want)
{
    clf_model *model = check->model;
    host_tensor got;
    TRY(clf_model_download(model, index, &got, check->error));
    const bool fits = clf_shape_equal(&got.shape, &want->shape);
    model->verdicts[index] =
        (verdict){CLF_CHECKED_FULL, .has_other_shape = !fits, .shape = got.shape};
    if (fits)
        model->verdicts[index].found = clf_difference_of(&got, want);
    clf_host_free(&got);
    return CLF_OK;
}

static clf_status compare_with_expected(const model_check *check)
{
    const clf_spec *spec = check->model->spec;
    for (int i = 0; i < spec->output_count; i++) {
        if (!has_expected(check, &spec->outputs[i]))
            continue;
        const graph_value *value = &spec->graph->values[spec->outputs[i].value];
        host_tensor want;
        TRY(clf_data_host(&spec->outputs[i].expected, &spec->outputs[i].expected_shape,
                          decoded_type(value->dtype), &want, check->error));
        const clf_status status = compare_output(check, i, &want);
        clf_host_free(&want);
        TRY(status);
    }
    return CLF_OK;
}

static clf_status check_in_full(const model_check *check)
{
    const clf_spec *spec = check->model->spec;
    TRY(clf_model_run(check->model, NULL, check->error));
    const size_t count = 2 * (size_t)spec->graph->value_count;
    host_tensor *values = calloc(count, sizeof *values);
    TRY_ALLOC(values, check->error);
    clf_status status = CLF_OK;
    for (int i = 0; i < spec->output_count && status == CLF_OK; i++) {
        if (has_expected(check, &spec->outputs[i]))
            continue;
        const host_tensor *want = &values[spec->outputs[i].value];
        if (!want->data)
            status = run_reference(check, values);
        if (status == CLF_OK)
            status = compare_output(check, i, want);
    }
    for (size_t i = 0; i < count; i++)
        clf_host_free(&values[i]);
    free(values);
    return status;
}

static clf_status check_by_samples(const model_check *check, group_fault *fault)
{
    clf_model *model = check->model;
    const clf_graph *graph = model->spec->graph;
    TRY(clf_check_groups(check, fault, model->verdicts));
    model->has_run = true;
    bool *after_template = calloc((size_t)graph->value_count, sizeof *after_template);
    TRY_ALLOC(after_template, check->error);
    for (clf_value value = 1; value < graph->value_count; value++) {
        if (graph->values[value].kind != VALUE_RESULT)
            continue;
        const graph_node *node = &graph->nodes[graph->values[value].producer];
        after_template[value] = node->op == OP_template;
        for (int i = 0; i < node->input_count; i++)
            after_template[value] |= after_template[node->inputs[i]];
    }
    for (int i = 0; i < model->spec->output_count; i++)
        if (after_template[model->spec->outputs[i].value])
            model->verdicts[i].checked = CLF_CHECKED_NONE;
    free(after_template);
    return CLF_OK;
}

static clf_status check_each_step(const model_check *check, group_fault *fault, verdict *verdicts)
{
    *fault = (group_fault){0};
    TRY(restart(check));
    for (int64_t step = 1; step <= check->params.steps; step++) {
        TRY(poison_outputs(check));
        TRY(clf_check_groups(check, fault, verdicts));
    }
    return CLF_OK;
}

static clf_status hash_outputs(const model_check *check, hash128 *hash)
{
    for (int i = 0; i < check->model->spec->output_count; i++) {
        host_tensor got;
        TRY(clf_plan_download(check->model->plan, check->model->spec->outputs[i].value, &got,
                              check->error));
        *hash = clf_hash_more(*hash, got.data, host_bytes(&got));
        clf_host_free(&got);
    }
    return CLF_OK;
}

/* The reference rounds every result and computes in double, which a device need not. So a result
 * that differs is still right if each launch is, on every element, and gives the same bits again.
 * A limit that the spec sets is for the whole graph. */
static clf_status recheck_by_launches(const model_check *check)
{
    clf_model *model = check->model;
    const clf_spec *spec = model->spec;
    bool differs = false;
    for (int i = 0; i < spec->output_count; i++) {
        const bool within =
            clf_difference_within(&model->verdicts[i].found, spec->outputs[i].limit);
        if (!within && spec->outputs[i].has_own_limit)
            return CLF_OK;
        differs |= !within;
    }
    if (!differs)
        return CLF_OK;
    const model_check thorough = {model, check->params, check->error, .every_element = true};
    verdict *verdicts = ARENA_NEW(&model->texts, verdict, spec->output_count);
    hash128 before = {0}, after = {0};
    group_fault fault;
    TRY_ALLOC(verdicts, check->error);
    TRY(hash_outputs(check, &before));
    TRY(check_each_step(&thorough, &fault, verdicts));
    TRY(hash_outputs(check, &after));
    if (fault.value || !hash_equal(before, after))
        return CLF_OK;
    memcpy(model->verdicts, verdicts, (size_t)spec->output_count * sizeof *verdicts);
    clf_text_add(&model->note,
                 "the outputs differ from the reference only by rounding that the spec "
                 "allows: each launch is right for its own inputs\n");
    return CLF_OK;
}

static clf_status explain(const model_check *check, group_fault *fault)
{
    if (check->params.steps > 1 || !fault->value)
        TRY(check_each_step(check, fault, NULL));
    clf_report_explanation(check->model, fault, first_template(check->model->spec->graph));
    return CLF_OK;
}

/* The reference follows no control flow, so only expected values count. */
static clf_status check_parts(const model_check *check, clf_check_result *result)
{
    clf_model *model = check->model;
    TRY(clf_model_run(model, NULL, check->error));
    TRY(compare_with_expected(check));
    clf_report_findings(model, &(group_fault){0}, -1, result);
    if (result->checked == CLF_CHECKED_NONE)
        clf_text_add(&model->note, "a spec with count, if or loop has no reference; give the "
                                   "outputs \"expect\" entries\n");
    return CLF_OK;
}

/* No tensor in between is whole, so no launch can be checked by itself. */
static clf_status check_regions(const model_check *check)
{
    if (!needs_sampling(check))
        return check_in_full(check);
    clf_text_add(&check->model->note,
                 "it runs region by region, and has no quick reference; give the "
                 "outputs \"expect\" entries\n");
    return clf_model_run(check->model, NULL, check->error);
}

static clf_status check_plan(const model_check *check, clf_check_result *result)
{
    clf_model *model = check->model;
    group_fault fault = {0};
    TRY(run_up_to_last_step(check));
    TRY(clf_plan_ensure_schedule(model->plan, check->error));
    if (model->plan->passes) {
        TRY(check_regions(check));
    } else if (needs_sampling(check)) {
        TRY(check_by_samples(check, &fault));
    } else {
        TRY(check_in_full(check));
        TRY(recheck_by_launches(check));
    }
    TRY(compare_with_expected(check));
    clf_report_findings(model, &fault,
                        model->plan->passes ? -1 : first_template(model->spec->graph), result);
    if (!result->ok)
        clf_report_strays(model);
    if (!result->ok && check->params.explain && !model->plan->passes)
        TRY(explain(check, &fault));
    return CLF_OK;
}

static clf_status run_check(const model_check *check, clf_check_result *result)
{
    clf_model *model = check->model;
    TRY(model->parts ? check_parts(check, result) : check_plan(check, result));
    if (model->mismatch.failed || model->explanation.failed || model->note.failed)
        return OUT_OF_MEMORY(check->error);
    result->mismatch = clf_text_string(&model->mismatch);
    result->explanation = clf_text_string(&model->explanation);
    result->note = clf_text_string(&model->note);
    return CLF_OK;
}

clf_status clf_model_check(clf_model *model, const clf_check_params *params,
                           clf_check_result *result, clf_error *error)
{
    REQUIRE(model, error);
    model_check check = {.model = model, .error = error};
    clf_check_result own = {.mismatch = "", .explanation = "", .note = ""};
    TRY(clf_params_write(result, &own, sizeof own, "clf_check_result", error));
    TRY(clf_params_read(&check.params, sizeof check.params, params, "clf_check_params", error));
    TRY(clf_model_require_own_sizes(model, error));
    if (check.params.steps < 0)
        return INVALID(error, "steps is %" PRId64 ", but must be at least 1", check.params.steps);
    check.params.steps += !check.params.steps;
    for (int i = 0; i < model->spec->input_count; i++)
        if (model->inputs[i] == INPUT_FROM_CALLER)
            return INVALID(error, "\"%s\" has the caller's data, but a check needs the spec's own",
                           model->spec->graph->values[i + 1].name);
    memset(model->verdicts, 0, (size_t)model->spec->output_count * sizeof *model->verdicts);
    clf_arena_free(&model->texts);
    model->mismatch = model->explanation = model->note = (text){.pool = &model->texts};
    /* A check starts from the spec's data, so any step of it can be tried again. */
    clf_status status;
    int known;
    do {
        known = model->plan->refused.count;
        status = run_check(&check, &own);
    } while (status != CLF_OK && clf_plan_should_retry(model->plan, known));
    TRY(status);
    return clf_params_write(result, &own, sizeof own, "clf_check_result", error);
}

clf_status clf_model_output_check(const clf_model *model, size_t output, clf_output_check *check,
                                  clf_error *error)
{
    REQUIRE(model, error);
    TRY(clf_spec_check_index("output", output, model->spec->output_count, error));
    const difference *found = &model->verdicts[output].found;
    const tolerance limit = model->spec->outputs[output].limit;
    const clf_output_check own = {.ok = !model->verdicts[output].has_other_shape &&
                                        clf_difference_within(found, limit),
                                  .checked = model->verdicts[output].checked,
                                  .nmse = clf_difference_nmse(found),
                                  .max_abs = found->max_abs,
                                  .nmse_limit = limit.nmse,
                                  .max_abs_limit = limit.max_abs,
                                  .worst_index = found->worst,
                                  .worst_got = found->worst_got.real,
                                  .worst_want = found->worst_want.real};
    return clf_params_write(check, &own, sizeof own, "clf_output_check", error);
}
