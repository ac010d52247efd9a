/* In a step of decoding, a rope or a write to a cache takes little longer than its launch. So the
 * rope moves into its reader, and two such writes share a launch. */
#include "plan/planning.h"

enum { SCATTERED_VALUES = 2 };

/* Whole rows, at a few indices. */
static bool scatters_few_rows(const clf_graph *graph, const graph_node *node)
{
    const shape *indices = input_shape(graph, node, 1),
                *values = input_shape(graph, node, SCATTERED_VALUES);
    return !node->settings.scatter.elements && indices->rank == 1 && clf_shape_count(values) &&
           indices->dims[0] <= MOST_DOT_ROWS && node->settings.scatter.axis < values->rank - 1;
}

static bool may_fold_rope(const planning *work, const fused_group *group)
{
    const graph_node *rope = head_of(work, group);
    const clf_value result = rope->results[0];
    const shape *dims = result_shape(work->graph, rope);
    if (!clf_planning_is_only_stored(work, group) || work->fused.uses[result].constant ||
        !rope->settings.rope.dims)
        return false;
    const graph_node *scatter = clf_planning_only_reader(work, result, OP_scatter),
                     *attend = clf_planning_only_reader(work, result, OP_attention);
    if (scatter)
        return scatter->inputs[SCATTERED_VALUES] == result &&
               scatters_few_rows(work->graph, scatter);
    return attend && attend->inputs[0] == result && attend->settings.attention.lengths &&
           dims->dims[dims->rank - 2] <= MOST_DOT_ROWS;
}

/* It is sure to be written in place, whenever it runs. */
static bool writes_cache(const planning *work, const fused_group *group)
{
    const graph_node *node = head_of(work, group);
    if (node->op != OP_scatter || !group->has_readers || !scatters_few_rows(work->graph, node))
        return false;
    const clf_value base = node->inputs[0], result = node->results[0];
    const tiling *tiles = &work->boundaries[base].placement.tiling;
    return work->replacements[result].updates == base && work->fused.uses[base].reader_count == 1 &&
           !work->graph->values[result].is_output && tiles->storage == CLF_BUFFER &&
           clf_tile_count(tiles) == 1;
}

static bool may_pair(const planning *work, const graph_node *first, const graph_node *second)
{
    const clf_graph *graph = work->graph;
    return clf_shape_equal(result_shape(graph, first), result_shape(graph, second)) &&
           clf_shape_equal(input_shape(graph, first, 1), input_shape(graph, second, 1)) &&
           graph->values[first->results[0]].dtype == graph->values[second->results[0]].dtype &&
           first->settings.scatter.axis == second->settings.scatter.axis &&
           first->settings.scatter.add == second->settings.scatter.add &&
           !(work->families[first->inputs[SCATTERED_VALUES]].is_late &&
             work->families[second->inputs[SCATTERED_VALUES]].is_late);
}

void clf_planning_find_decoding(planning *work)
{
    const fusion *fused = &work->fused;
    /* The latest write to a cache that nothing has read since. */
    const fused_group *waiting = NULL;
    for (const fused_group *group = fused->groups;
         group < fused->groups + fused->group_count && !work->build.options->no_fuse; group++) {
        const graph_node *node = head_of(work, group);
        if (node->op == OP_rope)
            work->families[node->results[0]].is_late = may_fold_rope(work, group);
        if (waiting && clf_planning_reads_by(work, group, head_of(work, waiting)->results[0]))
            waiting = NULL;
        if (!writes_cache(work, group))
            continue;
        const bool pairs = waiting && may_pair(work, head_of(work, waiting), node);
        if (pairs)
            clf_planning_adopt(work, group, waiting);
        waiting = pairs ? NULL : group;
    }
}

const graph_node *clf_planning_late_op(const planning *work, clf_value value)
{
    return work->families[value].is_late ? &work->graph->nodes[work->graph->values[value].producer]
                                         : NULL;
}

static rotation rotation_before(const planning *work, clf_value value)
{
    const graph_node *rope = clf_planning_late_op(work, value);
    if (!rope)
        return (rotation){0};
    view inputs[3];
    for (int i = 0; i < rope->input_count; i++)
        inputs[i] = work->build.out->values[rope->inputs[i]];
    return clf_rotation_of(&rope->settings.rope, inputs, rope->input_count);
}

const op_extras *clf_planning_decoding_extras(planning *work, const graph_node *node)
{
    const op_family *family = &work->families[node->results[0]];
    const clf_value rows = node->inputs[node->op == OP_scatter ? SCATTERED_VALUES : 0];
    if (!family->sibling_count && !work->families[rows].is_late)
        return NULL;
    op_extras *extras = BUILD_NEW(&work->build, op_extras, 1);
    extras->rotation = rotation_before(work, rows);
    extras->sibling_count = family->sibling_count;
    if (!family->sibling_count)
        return extras;
    const graph_node *sibling = &work->graph->nodes[*family->siblings[0]];
    view *values = work->build.out->values;
    extras->sibling = (scattered){values[sibling->inputs[1]],
                                  *clf_planning_operand(work, sibling->inputs[SCATTERED_VALUES]),
                                  rotation_before(work, sibling->inputs[SCATTERED_VALUES])};
    (void)clf_planning_update_in_place(work, &(fused_group){family->siblings[0], 1, true},
                                       sibling->results[0], extras->results);
    values[sibling->results[0]] = extras->results[0];
    return extras;
}
