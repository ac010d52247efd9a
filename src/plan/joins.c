/* Lays the operands of a concat side by side as they are made, so that it need not copy them.
 * Likewise the operand of an output's reshape. */
#include "plan/planning.h"

enum { ALIGNED_BYTES = 16 }; /* Vector loads, and the copy engines of tensor cores, need this. */

static bool is_in_buffers(const planning *work, const graph_value *declared)
{
    return (declared->storage ? declared->storage : work->build.options->storage) != CLF_IMAGE;
}

static bool can_move(const planning *work, clf_value value, const graph_node *concat)
{
    const graph_value *part = &work->graph->values[value];
    const int axis = concat->settings.concat.axis;
    if (part->kind != VALUE_RESULT || part->is_output || work->joins[value].concat ||
        work->fused.uses[value].constant || work->replacements[value].updates ||
        part->dtype != work->graph->values[concat->results[0]].dtype ||
        !clf_shape_count(&part->shape) || !is_in_buffers(work, part))
        return false;
    /* A product takes its leading axes as one set of rows only while they are evenly spaced. */
    const op_id maker = work->graph->nodes[work->fused.group_of[part->producer]].op;
    return maker != OP_matmul || axis == part->shape.rank - 1;
}

static void note_reshaped_output(planning *work, const graph_node *reshape)
{
    const clf_value from = reshape->inputs[0], to = reshape->results[0];
    const graph_value *source = &work->graph->values[from], *output = &work->graph->values[to];
    if (output->is_output && source->dtype == output->dtype && !work->boundaries[to].same_as &&
        !work->replacements[to].updates && !work->replacements[from].updates &&
        !work->build.options->no_mirrors)
        work->joins[from].reshaped_output = to;
}

/* Later concats come first. Where each repeats the last one's operands, as in a DenseNet, the
 * others are then parts of the longest. */
void clf_planning_find_joins(planning *work)
{
    const clf_graph *graph = work->graph;
    for (int i = graph->node_count - 1; i >= 0 && !work->build.options->no_fuse; i--) {
        const graph_node *node = &graph->nodes[i];
        const graph_value *whole = &graph->values[node->results[0]];
        if (node->op == OP_reshape && work->fused.group_of[i] == i)
            note_reshaped_output(work, node);
        if (node->op != OP_concat || node->settings.concat.interleaved ||
            work->fused.group_of[i] < 0 || !is_in_buffers(work, whole) ||
            axis_changes(&whole->shape, node->settings.concat.axis))
            continue;
        int64_t start = 0;
        for (int j = 0; j < node->input_count; j++) {
            if (can_move(work, node->inputs[j], node)) {
                work->joins[node->inputs[j]].concat = node;
                work->joins[node->inputs[j]].start = start;
            }
            start += input_shape(graph, node, j)->dims[node->settings.concat.axis];
        }
    }
}

static bool is_aligned(const view *part)
{
    const int64_t unit = max64(ALIGNED_BYTES / dtype_bytes(part->dtype), 1);
    const view alone =
        clf_view_dense(&part->shape, part->dtype, clf_order_of(&part->shape, part->strides));
    bool aligned = part->offset % unit == 0;
    for (int i = 0; i < part->shape.rank; i++)
        aligned &= part->strides[i] % unit == 0 || part->strides[i] == alone.strides[i];
    return aligned;
}

static bool is_in_order(const view *array, axis_order order)
{
    view sorted = clf_view_permute(array, order.axes);
    return clf_view_reshape(&sorted, &SHAPE(clf_shape_count(&array->shape)), &sorted);
}

bool clf_planning_reshaped_output(planning *work, clf_value value, axis_order order, view *place)
{
    const clf_value output = work->joins[value].reshaped_output;
    const graph_value *declared = &work->graph->values[value];
    if (!output || !clf_shape_count(&declared->shape) || !is_in_buffers(work, declared) ||
        !clf_build_is_plain(&work->build, work->bound[output]) ||
        !clf_view_reshape(work->bound[output], &declared->shape, place) ||
        !is_in_order(place, order))
        return false;
    clf_view_set_changing(place, declared->shape.changing);
    return work->joins[output].is_written = true;
}

/* An output's own tensor serves, unless something else is done with it. */
static const view *output_array(const planning *work, const graph_node *concat)
{
    const clf_value value = concat->results[0];
    const bool serves = work->graph->values[value].is_output && !work->boundaries[value].same_as &&
                        !work->replacements[value].updates && !work->fused.uses[value].reader_count;
    return serves && clf_build_is_plain(&work->build, work->bound[value]) ? work->bound[value]
                                                                          : NULL;
}

/* The array in which a concat's operands lie, which the first of them lays out. */
static const view *joined_array(planning *work, const graph_node *concat, axis_order order)
{
    const clf_value value = concat->results[0];
    const graph_value *whole = &work->graph->values[value];
    join *own = &work->joins[value];
    if (own->has_array)
        return &own->array;
    placement placed = {
        clf_view_dense(&whole->shape, whole->dtype, order),
        clf_tiling_of_buffers(whole->dtype, clf_shape_count(&whole->shape), work->build.limits)};
    if (clf_tile_count(&placed.tiling) > 1)
        return NULL;
    const view *output = output_array(work, concat);
    if (output && is_in_order(output, order))
        own->array = *output;
    else if (!clf_planning_joined_part(work, value, order, &own->array))
        own->array = clf_planning_add_tensor(work, &placed, 0, false);
    own->has_array = true;
    return &own->array;
}

static view part_of(const planning *work, clf_value value, const view *array)
{
    const join *own = &work->joins[value];
    const int axis = own->concat->settings.concat.axis;
    return clf_view_slice(array, axis, own->start, work->graph->values[value].shape.dims[axis], 1);
}

bool clf_planning_joined_part(planning *work, clf_value value, axis_order order, view *part)
{
    const graph_node *concat = work->joins[value].concat;
    if (!concat)
        return false;
    const graph_value *whole = &work->graph->values[concat->results[0]];
    const join *shared = &work->joins[concat->results[0]];
    const view array =
        shared->has_array ? shared->array : clf_view_dense(&whole->shape, whole->dtype, order);
    const view wanted = part_of(work, value, &array);
    /* Any kernel can write anywhere, but readers would be slow. */
    const bool suits = is_aligned(&wanted) || work->fused.uses[value].reader_count == 1;
    const view *made = suits ? joined_array(work, concat, order) : NULL;
    if (made)
        *part = part_of(work, value, made);
    return made;
}

bool clf_planning_is_joined(const planning *work, const graph_node *concat, view *whole)
{
    const view *values = work->build.out->values;
    *whole = values[concat->inputs[0]];
    bool joined = work->joins[concat->inputs[0]].concat != NULL &&
                  !concat->settings.concat.interleaved &&
                  !clf_build_store(&work->build, whole)->value;
    for (int i = 1; joined && i < concat->input_count; i++)
        joined = clf_view_extend(whole, concat->settings.concat.axis, &values[concat->inputs[i]]);
    return joined;
}
