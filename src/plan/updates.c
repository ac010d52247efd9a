/* Results that replace an input: updates, and outputs that are bound to an input's very memory.
 * Each is written in place if nothing reads the old contents later, or else copied at the end. */
#include "plan/planning.h"

clf_status clf_check_overwrites(const clf_graph *graph, const boundary *boundaries,
                                clf_error *error)
{
    for (clf_value output = 1; output < graph->value_count; output++) {
        const clf_value input = graph->values[output].is_output ? boundaries[output].same_as : 0;
        for (int i = 0; input && i < graph->node_count; i++) {
            const graph_node *node = &graph->nodes[i];
            const bool elementwise =
                node->op == OP_map && clf_shape_equal(&graph->values[node->results[0]].shape,
                                                      &graph->values[input].shape);
            for (int j = node->op == OP_scatter && node->results[0] == output;
                 !elementwise && j < node->input_count; j++)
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

void clf_planning_find_updates(planning *work)
{
    for (clf_value value = 1; value < work->graph->value_count; value++)
        if (work->graph->values[value].update)
            work->replacements[work->graph->values[value].update].updates = value;
}

void clf_planning_count_reads(planning *work)
{
    const clf_graph *graph = work->graph;
    replacement *of = work->replacements;
    for (clf_value value = 1; value < graph->value_count; value++) {
        const graph_node *node =
            graph->values[value].producer < 0 ? NULL : &graph->nodes[graph->values[value].producer];
        const bool may_alias = node && (clf_result_order(node->op) == ORDER_VIEW ||
                                        clf_planning_is_folded(work, value));
        of[value].root = may_alias ? of[node->inputs[0]].root : value;
        of[of[value].root].reads_left += work->fused.uses[value].reader_count;
    }
}

/* A late op reads until its last reader has. */
static void note_reads_of(planning *work, const graph_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const graph_node *late = clf_planning_late_op(work, node->inputs[i]);
        work->replacements[work->replacements[node->inputs[i]].root].reads_left--;
        if (late && ++work->families[node->inputs[i]].late_reads ==
                        work->fused.uses[node->inputs[i]].reader_count)
            note_reads_of(work, late);
    }
}

void clf_planning_note_reads(planning *work, const fused_group *group)
{
    for (int i = 0; i < group->node_count; i++) {
        const graph_node *node = &work->graph->nodes[group->nodes[i]];
        if (!clf_planning_late_op(work, node->results[0]))
            note_reads_of(work, node);
    }
}

/* Reads by the group's maps, each of which takes an element just before that is replaced; or as the
 * base of its scatter. */
static int reads_in_step(const planning *work, const fused_group *group, clf_value input)
{
    int reads = 0;
    for (int i = 0; i < group->node_count; i++) {
        const graph_node *node = &work->graph->nodes[group->nodes[i]];
        for (int j = 0; j < (node->op == OP_map ? node->input_count : node->op == OP_scatter); j++)
            reads += node->inputs[j] == input;
    }
    return reads;
}

bool clf_planning_should_wait(const planning *work, const fused_group *group)
{
    for (int i = 0; i < group->node_count && !group->has_readers; i++) {
        const clf_value input =
            work->replacements[work->graph->nodes[group->nodes[i]].results[0]].updates;
        if (input && work->replacements[input].reads_left > reads_in_step(work, group, input))
            return true;
    }
    return false;
}

bool clf_planning_overwrite(planning *work, const fused_group *group, clf_value result,
                            clf_value input)
{
    const int left = work->replacements[input].reads_left;
    const graph_node *producer = &work->graph->nodes[work->graph->values[result].producer];
    /* A launch cannot both read and write an image. */
    if (left && (producer->results[0] != result || left > reads_in_step(work, group, input) ||
                 work->boundaries[input].placement.tiling.storage == CLF_IMAGE))
        return false;
    work->build.in_place |= left > 0;
    return true;
}

bool clf_planning_update_in_place(planning *work, const fused_group *group, clf_value result,
                                  view *stored)
{
    const clf_value input = work->replacements[result].updates;
    if (!input || work->build.constant || !clf_planning_overwrite(work, group, result, input))
        return false;
    work->replacements[input].is_updated = true;
    *stored = clf_planning_add_tensor(work, &work->boundaries[input].placement, input, false);
    return true;
}

static void add_copy(planning *work, const view *from, const view *to, clf_value value)
{
    const build_mark mark = clf_build_mark(&work->build);
    do
        clf_build_copy(&work->build, from, clf_into(&work->build, to));
    while (clf_planning_undo_refused(work, mark));
    clf_planning_end_group(work, &(fused_group){0}, value, mark.launches);
}

/* The copies all take effect at once. So a source that is itself
 * about to be replaced is first set aside. */
void clf_planning_end_step(planning *work)
{
    const clf_graph *graph = work->graph;
    builder *build = &work->build;
    const view *values = build->out->values;
    const view **sources = ARENA_NEW(&work->pool, const view *, graph->value_count);
    bool *replaced = ARENA_NEW(&work->pool, bool, graph->value_count);
    build->op_name = "update";
    build->constant = build->in_place = false;
    for (clf_value value = 1; value < graph->value_count; value++) {
        const graph_value *declared = &graph->values[value];
        const bool is_due =
            declared->update && declared->update != value && !work->replacements[value].is_updated;
        sources[value] = &values[is_due ? declared->update : value];
        replaced[value] |= is_due;
        if (declared->is_output && work->boundaries[value].same_as)
            replaced[work->boundaries[value].same_as] = true;
    }
    for (clf_value value = 1; value < graph->value_count; value++) {
        const view *from = sources[value];
        const clf_value holder = clf_build_store(build, from)->value;
        if (!graph->values[value].update || !replaced[value] || !replaced[holder])
            continue;
        view *aside = ARENA_NEW(&work->pool, view, 1);
        *aside = clf_build_scratch(build, &from->shape, from->dtype, clf_order_row_major());
        add_copy(work, from, sources[value] = aside, value);
    }
    for (clf_value value = 1; value < graph->value_count; value++)
        if (work->bound[value] && sources[value]->store != work->bound[value]->store)
            add_copy(work, sources[value], work->bound[value], value);
}
