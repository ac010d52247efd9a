/* Turns one fused group into launches. */
#include "plan/planning.h"

#include "lower/lower.h"

static clf_value result_of(const planning *work, const fused_group *group, int member)
{
    return work->graph->nodes[group->nodes[member]].results[0];
}

static int member_of(const planning *work, const fused_group *group, clf_value value)
{
    for (int i = 0; i < group->node_count; i++)
        if (result_of(work, group, i) == value)
            return i;
    return -1;
}

static view store_result(planning *work, const fused_group *group, clf_value value)
{
    const bool is_output = work->graph->values[value].is_output;
    const clf_value replaced = work->boundaries[value].same_as;
    view *stored = &work->build.out->values[value];
    if (is_output && (!replaced || clf_planning_overwrite(work, group, value, replaced)))
        *stored = *work->bound[value];
    else if (is_output || !clf_planning_update_in_place(work, group, value, stored))
        *stored = work->joins[value].has_array && group->node_count == 1 && !is_output
                      ? work->joins[value].array
                      : clf_planning_place(work, value, head_of(work, group), work->build.constant);
    return *stored;
}

/* An output that is also an update is stored a second time, by a step that only repeats it. These
 * steps come after the maps, and the one with view 0 last of all. */
static void add_mirrors(planning *work, const fused_group *group, int shift, target *result,
                        view *views, epilogue_step *steps)
{
    for (int i = group->node_count - 1; i >= 0 && !work->build.options->no_mirrors; i--) {
        const graph_value *declared = &work->graph->values[result_of(work, group, i)];
        if (declared->is_output && work->graph->nodes[group->nodes[0]].op != OP_scatter &&
            clf_planning_update_in_place(work, group, result_of(work, group, i),
                                         &views[result->written_count])) {
            const int *source = BUILD_COPY(&work->build, &(int){step_source(i + shift)}, 1);
            const expr_node operand = {EXPR_OPERAND,
                                       .is_integer = dtype_is_integer(declared->dtype)};
            steps[result->step_count++] =
                (epilogue_step){{BUILD_COPY(&work->build, &operand, 1), 1, .name_count = 1},
                                source,
                                declared->dtype,
                                result->written_count++,
                                true};
        }
    }
    if (result->written_count > 1) {
        const epilogue_step first = steps[group->node_count + shift];
        steps[group->node_count + shift] = steps[result->step_count - 1];
        steps[result->step_count - 1] = first;
    }
}

static int add_operand(target *result, view *views, clf_value *held, clf_value value,
                       const view *in)
{
    for (int i = result->written_count; i < result->view_count; i++)
        if (held[i] == value)
            return i;
    held[result->view_count] = value;
    views[result->view_count] = clf_view_broadcast(in, &result->shape);
    return result->view_count++;
}

/* The group's maps as an epilogue. An op's own value is step 0; a map at the head is step 1. */
static void make_target(planning *work, const fused_group *group, target *result)
{
    const clf_graph *graph = work->graph;
    builder *build = &work->build;
    const int shift = graph->nodes[group->nodes[0]].op == OP_map, last = group->node_count - 1;
    int most = 2 * group->node_count;
    for (int i = 1 - shift; i <= last; i++)
        most += graph->nodes[group->nodes[i]].input_count +
                graph->nodes[group->nodes[i]].settings.formula.index_count;
    view *views = BUILD_NEW(build, view, most);
    clf_value *held = BUILD_NEW(build, clf_value, most);
    epilogue_step *steps = BUILD_NEW(build, epilogue_step, 2 * group->node_count + shift);

    *result = (target){graph->values[result_of(work, group, 0)].shape, views, .steps = steps,
                       .step_count = group->node_count + shift};
    steps[0] = (epilogue_step){.rounding = CLF_F32, .stored_in = -1};
    add_mirrors(work, group, shift, result, views, steps);
    for (int i = last; i >= 0; i--) {
        const clf_value value = result_of(work, group, i);
        const bool stored = i == last || work->fused.uses[value].escapes;
        const clf_dtype dtype = graph->values[value].dtype;
        steps[i + shift].rounding = stored || dtype_is_integer(dtype) ? dtype : CLF_F32;
        steps[i + shift].stored_in = stored ? result->written_count : -1;
        if (stored)
            views[result->written_count++] = store_result(work, group, value);
    }
    result->view_count = result->written_count;
    result->shape.changing |= views[0].shape.changing;
    for (int i = 1 - shift; i <= last; i++) {
        const graph_node *node = &graph->nodes[group->nodes[i]];
        expr formula = node->settings.formula;
        int *sources = BUILD_NEW(build, int, node->input_count + formula.index_count);
        for (int j = 0; j < node->input_count; j++) {
            const clf_value value = node->inputs[j];
            const int member = member_of(work, group, value);
            sources[j] = member >= 0
                             ? step_source(member + shift)
                             : add_operand(result, views, held, value, &build->out->values[value]);
        }
        for (int j = 0; j < formula.index_count; j++) {
            const int axis = (formula.index_axes[j] + result->shape.rank) % result->shape.rank;
            sources[formula.name_count++] = result->view_count;
            views[result->view_count++] = clf_build_indices(build, &result->shape, axis);
        }
        steps[i + shift].formula = formula;
        steps[i + shift].sources = sources;
    }
}

static void lower(planning *work, const graph_node *node, const target *results,
                  const view *partials)
{
#define LOWERING_OF(name, order, lowered_as) clf_lower_##lowered_as,
    static void (*const lowerings[])(builder *, const lowering *) = {EACH_OP(LOWERING_OF)};
#undef LOWERING_OF
    builder *build = &work->build;
    view *inputs = BUILD_NEW(build, view, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = *clf_planning_operand(work, node->inputs[i]);
    const lowering op = {node->op, &node->settings, inputs,      node->input_count,
                         results,  partials,        work->extras};
    if (node->op == OP_conv && !work->extras && clf_planning_is_folded(work, node->inputs[0]))
        clf_lower_upsampled_conv(build, &op);
    else
        lowerings[node->op](build, &op);
}

/* Returns false, having added nothing, unless the group gathers a later norm's statistics. */
static bool lower_with_partials(planning *work, const fused_group *group, const target *results)
{
    const graph_node *node = head_of(work, group);
    const clf_value result = result_of(work, group, group->node_count - 1);
    const build_mark mark = clf_build_mark(&work->build);
    const view *partials = clf_planning_ask_partials(work, node, result);
    if (partials) {
        lower(work, node, results, partials);
        if (clf_planning_keep_partials(work, result, mark))
            return true;
        work->build.target_refused = false;
    }
    clf_build_undo(&work->build, mark);
    return false;
}

static void lower_through_scratch(planning *work, const graph_node *node, const target *results)
{
    builder *build = &work->build;
    target plain[CLF_MAX_RESULTS] = {0};
    for (int i = 0; i < node->result_count; i++) {
        const clf_dtype dtype = results[i].step_count > 1
                                    ? computed_type(results[i].steps[0].rounding)
                                    : results[i].views[0].dtype;
        const view scratch =
            clf_build_scratch(build, &results[i].shape, dtype, clf_order_row_major());
        plain[i] = *clf_into(build, &scratch);
    }
    lower(work, node, plain, NULL);
    for (int i = 0; i < node->result_count; i++)
        clf_build_copy(build, &plain[i].views[0], &results[i]);
    if (build->target_refused)
        BUILD_FAIL(
            build, CLF_UNSUPPORTED,
            "%s: what one element of %s reads lies in more memory objects than a launch can take",
            build->op_name, work->graph->values[node->results[0]].name);
}

static void lower_group(planning *work, const fused_group *group, const target *results)
{
    const graph_node *node = head_of(work, group);
    const build_mark mark = clf_build_mark(&work->build);
    work->statistics[result_of(work, group, group->node_count - 1)].gathered = false;
    if (!lower_with_partials(work, group, results))
        lower(work, node, results, clf_planning_partials_for(work, node));
    if (work->build.target_refused) {
        work->build.target_refused = false;
        clf_build_undo(&work->build, mark);
        work->build.in_place &= node->op != OP_scatter;
        lower_through_scratch(work, node, results);
    }
}

static bool takes_view(planning *work, const fused_group *group)
{
    const graph_node *node = head_of(work, group);
    const graph_value *result = &work->graph->values[node->results[0]];
    view *values = work->build.out->values;
    const bool is_concat = node->op == OP_concat;
    if (work->joins[node->results[0]].is_written && group->node_count == 1) {
        values[node->results[0]] = *work->bound[node->results[0]];
        return true;
    }
    view seen;
    if ((clf_result_order(node->op) != ORDER_VIEW && !is_concat) || group->node_count > 1 ||
        result->is_output || result->dtype != values[node->inputs[0]].dtype ||
        !(is_concat ? clf_planning_is_joined(work, node, &seen)
                    : clf_view_of_op(node->op, &node->settings, &values[node->inputs[0]],
                                     &result->shape, &seen)))
        return false;
    seen.shape.changing = result->shape.changing;
    values[node->results[0]] = seen;
    return true;
}

/* Outputs are written in every step, since the caller may have changed them. */
static bool runs_once(const planning *work, const fused_group *group)
{
    const builder *build = &work->build;
    for (int i = 0; i < group->node_count; i++) {
        const graph_node *node = &work->graph->nodes[group->nodes[i]];
        for (int j = 0; j < node->result_count; j++)
            if (work->graph->values[node->results[j]].is_output)
                return false;
        for (int j = 0; j < node->input_count; j++)
            if (member_of(work, group, node->inputs[j]) < 0 &&
                !clf_build_store(build, &build->out->values[node->inputs[j]])->constant)
                return false;
    }
    return true;
}

void clf_planning_run_group(planning *work, const fused_group *group)
{
    builder *build = &work->build;
    const graph_node *node = head_of(work, group);
    if (takes_view(work, group) || clf_planning_is_folded(work, node->results[0]))
        return;
    build->op_name = clf_op_name(node->op);
    build->in_place = false;
    work->extras = clf_planning_gather_extras(work, node);
    build->constant = !work->extras && runs_once(work, group);

    target results[CLF_MAX_RESULTS];
    make_target(work, group, &results[0]);
    bool has_elements = clf_shape_count(&results[0].shape) > 0;
    for (int i = 1; i < node->result_count; i++) {
        const view out = store_result(work, group, node->results[i]);
        results[i] = *clf_into(build, &out);
        has_elements |= clf_shape_count(&out.shape) > 0;
    }
    /* Partial sums tie a group to another one. */
    const bool may_repeat =
        node->input_count + results->view_count + node->result_count +
                (work->extras ? MOST_PROLOGUE_OPERANDS + 2 * MOST_SIBLINGS : 0) <=
            MOST_REPEATED_STORES &&
        !work->statistics[result_of(work, group, group->node_count - 1)].groups &&
        !clf_planning_partials_for(work, node);
    lowered_group *first = may_repeat ? clf_planning_find_repeat(work, node, results) : NULL;
    if (may_repeat && !first)
        return;
    const build_mark mark = clf_build_mark(build);
    while (has_elements) {
        lower_group(work, group, results);
        if (!clf_planning_undo_refused(work, mark))
            break;
    }
    if (first)
        first->end = clf_build_mark(build);
}
