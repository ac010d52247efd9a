/* Checking one step a group of launches at a time. */
#include "model/check.h"

typedef struct value_state {
    int readers; /* Operands of nodes that have not run yet. */
    int output;  /* Its place among the outputs, from 1, or 0. */
    int group;   /* The last group that computed it, from 1. */
    int visit;   /* The last group that needed it. */
} value_state;

typedef struct group_checker {
    const model_check *check;
    const clf_plan *plan;
    const clf_graph *graph;
    group_fault *fault;
    verdict *verdicts;
    tolerance float_limit;
    host_tensor *values; /* Each stays on the host until its last reader has run. */
    value_state *states;
    clf_value *needed; /* By the present group. */
    int needed_count, group;
} group_checker;

static bool is_stored(const group_checker *self, clf_value value)
{
    return self->plan->schedule.values[value].store >= 0;
}

static void need_operands(group_checker *self, const graph_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        value_state *state = &self->states[node->inputs[i]];
        if (state->visit != self->group && state->group != self->group)
            self->needed[self->needed_count++] = node->inputs[i];
        state->visit = self->group;
    }
}

/* Brings to the host what the group reads. A value that is never stored stands for its operands.
 * Inputs come from the spec where they can, so that a bad upload shows too. */
static clf_status fetch_operands(group_checker *self, const launch_group *group, clf_error *error)
{
    const clf_spec *spec = self->check->model->spec;
    for (int i = 0; i < group->node_count; i++)
        need_operands(self, &self->graph->nodes[group->nodes[i]]);
    for (int i = 0; i < self->needed_count; i++) {
        const clf_value id = self->needed[i];
        const graph_value *value = &self->graph->values[id];
        host_tensor *copy = &self->values[id];
        if (copy->data)
            continue;
        if (value->kind != VALUE_RESULT)
            TRY(clf_data_host(&spec->inputs[id - 1].data, &value->shape, value->dtype, copy,
                              error));
        else if (is_stored(self, id))
            TRY(clf_plan_download(self->plan, id, copy, error));
        else
            need_operands(self, &self->graph->nodes[value->producer]);
    }
    return CLF_OK;
}

static clf_status check_result(group_checker *self, const launch_group *group, double flops,
                               clf_value value, clf_error *error)
{
    host_tensor *got = &self->values[value];
    self->needed[self->needed_count++] = value;
    TRY(clf_plan_download(self->plan, value, got, error));
    difference found;
    const int output = self->states[value].output;
    const tolerance limit = output ? self->check->model->spec->outputs[output - 1].limit
                            : dtype_is_integer(got->dtype) ? (tolerance){0, 0}
                                                           : self->float_limit;
    const bool in_full = self->check->every_element;
    TRY(clf_difference_sampled(self->graph, self->values, value, in_full ? 0 : flops + 1, limit,
                               self->float_limit.nmse, &found, error));
    if (output && self->verdicts)
        self->verdicts[output - 1] =
            (verdict){in_full ? CLF_CHECKED_FULL : CLF_CHECKED_SAMPLED, .found = found};
    if (!self->fault->value && !clf_difference_within(&found, limit))
        *self->fault = (group_fault){value, group->nodes[0], found, limit};
    return CLF_OK;
}

static clf_status check_results(group_checker *self, const launch_group *group, clf_error *error)
{
    double flops = 0;
    TRY(fetch_operands(self, group, error));
    for (int i = 0; i < group->node_count; i++) {
        const graph_node *node = &self->graph->nodes[group->nodes[i]];
        flops += clf_node_flops(self->graph, node);
        for (int j = 0; j < node->result_count; j++)
            if (is_stored(self, node->results[j]))
                TRY(check_result(self, group, flops, node->results[j], error));
    }
    return CLF_OK;
}

static clf_status after_group(void *user, const clf_plan *plan, const launch_group *group,
                              clf_error *error)
{
    group_checker *self = user;
    report_progress(self->check, "checking launches", self->group++, plan->schedule.group_count);
    bool has_reference = true;
    for (int i = 0; i < group->node_count; i++) {
        const graph_node *node = &self->graph->nodes[group->nodes[i]];
        has_reference &= node->op != OP_template;
        for (int j = 0; j < node->input_count; j++)
            self->states[node->inputs[j]].readers--;
        for (int j = 0; j < node->result_count; j++)
            self->states[node->results[j]].group = self->group;
    }
    self->needed_count = 0;
    if (has_reference)
        TRY(check_results(self, group, error));
    /* A folded op reads late, when an updated input could not be fetched again. */
    for (int i = 0; i < self->needed_count; i++)
        if (self->states[self->needed[i]].readers <= 0 &&
            !self->graph->values[self->needed[i]].update)
            clf_host_free(&self->values[self->needed[i]]);
    return CLF_OK;
}

/* Whether `held` ends the step with what `value` was when its group ran. */
static clf_status check_kept(group_checker *self, clf_value held, clf_value value)
{
    host_tensor last;
    if (!self->values[value].data || self->fault->value)
        return CLF_OK;
    TRY(clf_plan_download(self->plan, held, &last, self->check->error));
    const difference found = clf_difference_of(&last, &self->values[value]);
    clf_host_free(&last);
    if (found.max_abs > 0)
        *self->fault = (group_fault){value, self->graph->values[value].producer, found, {0, 0}};
    return CLF_OK;
}

/* No group covers the copies that end a step, nor a launch that writes where it should not. */
static clf_status check_step_end(group_checker *self)
{
    for (clf_value value = 1; value < self->graph->value_count; value++) {
        const graph_value *declared = &self->graph->values[value];
        if (declared->is_output)
            TRY(check_kept(self, value, value));
        if (declared->update)
            TRY(check_kept(self, value, declared->update));
    }
    return CLF_OK;
}

static clf_status run_checker(group_checker *self)
{
    const clf_model *model = self->check->model;
    for (int i = 0; i < self->graph->node_count; i++)
        for (int j = 0; j < self->graph->nodes[i].input_count; j++)
            self->states[self->graph->nodes[i].inputs[j]].readers++;
    for (int i = 0; i < model->spec->output_count; i++)
        self->states[model->spec->outputs[i].value].output = i + 1;
    self->float_limit = clf_default_tolerance(self->graph, self->plan->params.math, CLF_F32);
    clf_status status = CLF_OK;
    /* The group that reads one of these may also overwrite it. */
    for (clf_value value = 1; value < self->graph->value_count && status == CLF_OK; value++) {
        const graph_value *declared = &self->graph->values[value];
        if (declared->update)
            status = clf_plan_download(self->plan, value, &self->values[value], self->check->error);
        self->states[declared->is_output ? value : 0].readers += self->check->every_element;
        self->states[declared->update].readers += self->check->every_element;
    }
    if (status == CLF_OK)
        status = clf_plan_run_groups(model->plan, after_group, self, self->check->error);
    if (status == CLF_OK && self->check->every_element)
        status = check_step_end(self);
    for (int i = 0; i < self->graph->value_count; i++)
        clf_host_free(&self->values[i]);
    return status;
}

clf_status clf_check_groups(const model_check *check, group_fault *fault, verdict *verdicts)
{
    arena pool = {0};
    const clf_plan *plan = check->model->plan;
    group_checker self = {check,
                          plan,
                          plan->graph,
                          fault,
                          verdicts,
                          .values = ARENA_NEW(&pool, host_tensor, plan->graph->value_count),
                          .states = ARENA_NEW(&pool, value_state, plan->graph->value_count),
                          .needed = ARENA_NEW(&pool, clf_value, plan->graph->value_count)};
    const clf_status status = self.values && self.states && self.needed
                                  ? run_checker(&self)
                                  : OUT_OF_MEMORY(check->error);
    clf_arena_free(&pool);
    return status;
}
