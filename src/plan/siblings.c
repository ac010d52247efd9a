/* A product of few rows takes little longer than its launch. So it takes on the RMS norm or the map
 * before it, and its siblings: other products of the same rows. */
#include "plan/planning.h"

/* It can be read at any time in a step. */
static bool is_steady(const planning *work, clf_value value)
{
    const graph_value *declared = &work->graph->values[value];
    return declared->kind != VALUE_RESULT && !declared->update;
}

static bool has_few_rows(const planning *work, const graph_node *node)
{
    if (node->op != OP_matmul || node->input_count != 2 || node->settings.matmul.trans_a ||
        !node->settings.matmul.trans_b)
        return false;
    const graph_value *b = &work->graph->values[node->inputs[1]];
    const placement *placed = &work->boundaries[node->inputs[1]].placement;
    return is_steady(work, node->inputs[1]) && b->shape.rank == 2 && clf_shape_count(&b->shape) &&
           placed->view.strides[1] == 1 && placed->tiling.storage == CLF_BUFFER &&
           clf_tile_count(&placed->tiling) == 1 && !work->fused.uses[node->inputs[0]].constant &&
           clf_dots_suit(&work->build,
                         clf_shape_count(input_shape(work->graph, node, 0)) / b->shape.dims[1],
                         b->shape.dims[1], b->dtype, true);
}

bool clf_planning_is_only_stored(const planning *work, const fused_group *group)
{
    const clf_value result = head_of(work, group)->results[0];
    return group->node_count == 1 && !work->graph->values[result].is_output &&
           !work->replacements[result].updates;
}

int clf_planning_reads_by(const planning *work, const fused_group *group, clf_value value)
{
    int reads = 0;
    for (int i = 0; i < group->node_count; i++)
        for (int j = 0; j < work->graph->nodes[group->nodes[i]].input_count; j++)
            reads += work->graph->nodes[group->nodes[i]].inputs[j] == value;
    return reads;
}

void clf_planning_adopt(planning *work, const fused_group *leader, const fused_group *sibling)
{
    op_family *family = &work->families[head_of(work, leader)->results[0]];
    family->siblings[family->sibling_count++] = sibling->nodes;
    work->families[head_of(work, sibling)->results[0]].is_adopted = true;
}

/* Either the later one moves up to the earlier; or, if only its maps read that, the earlier waits.
 */
static bool try_to_pair(planning *work, const fused_group *earlier, const fused_group *later)
{
    const graph_node *first = head_of(work, earlier), *second = head_of(work, later);
    const int64_t columns = input_shape(work->graph, first, 1)->dims[0],
                  later_columns = input_shape(work->graph, second, 1)->dims[0];
    const int taken = work->families[first->results[0]].sibling_count;
    if (clf_planning_is_only_stored(work, later) && earlier->has_readers && taken < MOST_SIBLINGS &&
        later_columns <= columns) {
        clf_planning_adopt(work, earlier, later);
        return true;
    }
    if (clf_planning_is_only_stored(work, earlier) && !taken && later_columns == columns &&
        clf_planning_reads_by(work, later, first->results[0]) ==
            work->fused.uses[first->results[0]].reader_count)
        clf_planning_adopt(work, later, earlier);
    return false;
}

static bool map_suits_prologue(const planning *work, const graph_node *map)
{
    enum { MOST_PROLOGUE_NODES = 32, MOST_ROW_OPERANDS = 3 };
    const clf_graph *graph = work->graph;
    const graph_value *rows = &graph->values[map->results[0]];
    for (int i = 0; i < map->input_count; i++)
        if (!dtype_is_float(graph->values[map->inputs[i]].dtype))
            return false;
    return dtype_is_float(rows->dtype) && map->input_count >= 1 &&
           map->input_count <= MOST_ROW_OPERANDS && !map->settings.formula.index_count &&
           map->settings.formula.node_count <= MOST_PROLOGUE_NODES &&
           clf_dots_take_strips(&work->build, rows->shape.dims[rows->shape.rank - 1]);
}

/* Whether only products of few rows read the group's result, and they can compute it. */
static bool suits_prologue(const planning *work, const fused_group *group)
{
    const graph_node *node = head_of(work, group);
    const int readers = work->families[node->results[0]].product_readers;
    if (!readers || readers != work->fused.uses[node->results[0]].reader_count ||
        !clf_planning_is_only_stored(work, group))
        return false;
    if (node->op == OP_rms_norm)
        return node->input_count == 1 ||
               (is_steady(work, node->inputs[1]) && input_shape(work->graph, node, 1)->rank == 1);
    return node->op == OP_map && map_suits_prologue(work, node);
}

void clf_planning_find_families(planning *work)
{
    const fusion *fused = &work->fused;
    for (const fused_group *group = fused->groups;
         group < fused->groups + fused->group_count && !work->build.options->no_fuse; group++) {
        const graph_node *node = head_of(work, group);
        if (!has_few_rows(work, node))
            continue;
        op_family *rows = &work->families[node->inputs[0]];
        rows->product_readers++;
        if (!rows->latest_reader || !try_to_pair(work, rows->latest_reader, group))
            rows->latest_reader = group;
    }
    for (const fused_group *group = fused->groups; group < fused->groups + fused->group_count;
         group++)
        work->families[head_of(work, group)->results[0]].is_late = suits_prologue(work, group);
}

const op_extras *clf_planning_gather_extras(planning *work, const graph_node *node)
{
    if (node->op == OP_scatter || node->op == OP_attention)
        return clf_planning_decoding_extras(work, node);
    if (node->op == OP_conv)
        return clf_planning_conv_extras(work, node);
    const clf_graph *graph = work->graph;
    const op_family *family = &work->families[node->results[0]];
    const graph_node *before =
        node->op == OP_matmul ? clf_planning_late_op(work, node->inputs[0]) : NULL;
    if (!before && !family->sibling_count)
        return NULL;
    view *values = work->build.out->values;
    op_extras *extras = BUILD_NEW(&work->build, op_extras, 1);
    if (before && before->op == OP_rms_norm) {
        *extras = (op_extras){.normalises = true,
                              .has_gamma = before->input_count > 1,
                              .eps = before->settings.norm.eps,
                              .gamma = values[before->inputs[before->input_count - 1]]};
    } else if (before) {
        extras->prologue = &before->settings.formula;
        for (int i = 0; i < before->input_count; i++)
            extras->mapped[i] =
                clf_view_broadcast(&values[before->inputs[i]], result_shape(graph, before));
    }
    extras->sibling_count = family->sibling_count;
    for (int i = 0; i < family->sibling_count; i++) {
        const graph_node *sibling = &graph->nodes[*family->siblings[i]];
        extras->weights[i] = values[sibling->inputs[1]];
        extras->results[i] = values[sibling->results[0]] =
            clf_planning_place(work, sibling->results[0], sibling, false);
    }
    return extras;
}
