#include "plan/planning.h"

static clf_status check_overwrites(const clf_graph *graph, const boundary *boundaries,
                                   clf_error *error)
{
    for (clf_value output = 1; output < graph->value_count; output++) {
        const clf_value input = graph->values[output].is_output ? boundaries[output].same_as : 0;
        for (int i = 0; input && i < graph->node_count; i++) {
            const graph_node *node = &graph->nodes[i];
            const bool elementwise =
                node->op == OP_map && clf_shape_equal(&graph->values[node->results[0]].shape,
                                                      &graph->values[input].shape);
            for (int j = 0; !elementwise && j < node->input_count; j++)
                if (node->inputs[j] == input)
                    return INVALID(
                        error,
                        "output %s overlaps %s, which %s reads; an output may only replace "
                        "an elementwise operand of its own shape",
                        graph->values[output].name, graph->values[input].name,
                        clf_op_name(node->op));
        }
    }
    return CLF_OK;
}

static void bind_values(planning *work)
{
    for (clf_value value = 1; value < work->graph->value_count; value++) {
        const graph_value *declared = &work->graph->values[value];
        view *bound = &work->bound[value];
        bound->store = -1;
        if (declared->kind == VALUE_SCALAR) {
            const store scalar = {.tiling = clf_tiling_of_buffers(CLF_F32, 1, work->build.limits),
                                  .value = value,
                                  .is_scalar = true};
            *bound = clf_build_add_store(&work->build, &scalar, &(view){.dtype = CLF_F32});
        } else if (declared->kind != VALUE_RESULT || declared->is_output) {
            *bound = clf_planning_add_tensor(work, &work->boundaries[value].placement, value,
                                             declared->kind == VALUE_CONSTANT);
        }
        work->build.out->values[value] =
            declared->kind == VALUE_RESULT ? (view){.store = -1} : *bound;
    }
}

static void end_group(planning *work, const fused_group *group, clf_value result, int first_launch)
{
    schedule *out = work->build.out;
    const int *nodes =
        clf_arena_copy(&out->pool, group->nodes, (size_t)group->node_count, sizeof *nodes);
    if (!nodes)
        BUILD_OUT_OF_MEMORY(&work->build);
    out->groups[out->group_count++] = (launch_group){nodes, group->node_count, result, first_launch,
                                                     out->launch_count - first_launch};
    clf_build_end_op(&work->build);
}

static void add_copy(planning *work, const view *from, const view *to, clf_value value)
{
    const int first_launch = work->build.out->launch_count;
    const target destination = clf_target_of(&work->build, to);
    clf_build_copy(&work->build, from, &destination);
    end_group(work, &(fused_group){0}, value, first_launch);
}

/* Updates, and outputs that replace an input, all take effect at once. So a source that is itself
 * about to be replaced is first set aside. */
static void end_step(planning *work)
{
    const clf_graph *graph = work->graph;
    builder *build = &work->build;
    const view *values = build->out->values;
    view *sources = ARENA_NEW(&work->pool, view, graph->value_count);
    bool *replaced = ARENA_NEW(&work->pool, bool, graph->value_count);
    if (!sources || !replaced) {
        BUILD_OUT_OF_MEMORY(build);
        return;
    }
    build->op_name = "update";
    build->constant = build->in_place = false;
    for (clf_value value = 1; value < graph->value_count; value++) {
        const graph_value *declared = &graph->values[value];
        sources[value] = values[declared->update ? declared->update : value];
        replaced[value] |= declared->update && declared->update != value;
        if (declared->is_output && work->boundaries[value].same_as)
            replaced[work->boundaries[value].same_as] = true;
    }
    for (clf_value value = 1; value < graph->value_count; value++) {
        const view from = sources[value];
        const clf_value holder = clf_build_store(build, &from)->value;
        if (!graph->values[value].update || graph->values[value].update == value || !holder ||
            !replaced[holder])
            continue;
        sources[value] = clf_build_scratch(build, &from.shape, from.dtype, clf_order_row_major());
        add_copy(work, &from, &sources[value], value);
    }
    for (clf_value value = 1; value < graph->value_count; value++)
        if (work->bound[value].store >= 0 && sources[value].store != work->bound[value].store)
            add_copy(work, &sources[value], &work->bound[value], value);
}

static void plan(planning *work)
{
    const clf_graph *graph = work->graph;
    builder *build = &work->build;
    schedule *out = build->out;
    out->values = ARENA_NEW(&out->pool, view, graph->value_count);
    out->groups = ARENA_NEW(&out->pool, launch_group, graph->node_count + 2 * graph->value_count);
    work->bound = ARENA_NEW(&work->pool, view, graph->value_count);
    work->statistics = ARENA_NEW(&work->pool, norm_statistics, graph->value_count);
    if (!out->values || !out->groups || !work->bound || !work->statistics ||
        !clf_fuse(graph, build->options, &work->pool, &work->fused)) {
        BUILD_OUT_OF_MEMORY(build);
        return;
    }
    out->values[0].store = -1;
    bind_values(work);
    clf_planning_find_norms(work);
    for (int i = 0; i < work->fused.group_count && build->status == CLF_OK; i++) {
        const fused_group *group = &work->fused.groups[i];
        const int first_launch = out->launch_count;
        clf_planning_run_group(work, group);
        end_group(work, group, graph->nodes[group->nodes[group->node_count - 1]].results[0],
                  first_launch);
    }
    if (build->status == CLF_OK)
        end_step(work);
    clf_planning_find_packs(work);
    if (build->status == CLF_OK)
        clf_planning_assign_memory(work);
}

clf_status clf_plan_schedule(const clf_graph *graph, const boundary *boundaries,
                             const plan_options *options, schedule *out, clf_error *error)
{
    *out = (schedule){.core = options->core};
    TRY(check_overwrites(graph, boundaries, error));
    planning work = {
        .graph = graph,
        .boundaries = boundaries,
        .build = {.out = out, .options = options, .limits = &options->limits, .error = error}};
    plan(&work);
    clf_arena_free(&work.build.pool);
    clf_arena_free(&work.pool);
    if (work.build.status != CLF_OK) {
        clf_arena_free(&out->pool);
        *out = (schedule){0};
    }
    return work.build.status;
}
