/* Chooses how the results that the caller never sees lie in memory. */
#include "plan/planning.h"

const graph_node *clf_planning_only_reader(const planning *work, clf_value value, op_id op)
{
    const value_use *use = &work->fused.uses[value];
    if (use->reader_count != 1 || use->last_reader < 0)
        return NULL;
    const graph_node *reader = &work->graph->nodes[use->last_reader];
    return reader->op == op ? reader : NULL;
}

/* Merging attention's heads is a transpose and a reshape. Both are free if the result is written
 * already transposed, which costs its kernel nothing while the last axis stays. */
static bool order_for_reshape(const planning *work, clf_value value, axis_order *order)
{
    const graph_node *transpose = clf_planning_only_reader(work, value, OP_transpose);
    const int rank = work->graph->values[value].shape.rank;
    if (!transpose || !rank || transpose->settings.perm[rank - 1] != rank - 1 ||
        !clf_planning_only_reader(work, transpose->results[0], OP_reshape))
        return false;
    for (int i = 0; i < rank; i++)
        order->axes[i] = transpose->settings.perm[i];
    return true;
}

static axis_order order_of_operand(const planning *work, const graph_node *producer,
                                   const shape *dims)
{
    for (int i = 0; i < producer->input_count; i++) {
        const view *in = &work->build.out->values[producer->inputs[i]];
        if (producer->op == OP_map ? clf_shape_equal(&in->shape, dims)
                                   : in->shape.rank == dims->rank)
            return clf_order_of(&in->shape, in->strides);
    }
    return clf_order_row_major();
}

static axis_order choose_order(const planning *work, clf_value value, const graph_node *producer)
{
    const shape *dims = &work->graph->values[value].shape;
    axis_order order = clf_order_row_major();
    switch (clf_result_order(producer->op)) {
    case ORDER_CHANNELS_LAST:
        return clf_order_channels_last(dims->rank);
    case ORDER_OF_OPERAND:
        return order_of_operand(work, producer, dims);
    case ORDER_ROW_MAJOR:
        (void)order_for_reshape(work, value, &order);
        break;
    case ORDER_VIEW:
        return producer->op == OP_slice ? order_of_operand(work, producer, dims) : order;
    }
    return order;
}

view clf_planning_add_tensor(planning *work, const placement *placed, clf_value value,
                             bool constant)
{
    const shape *dims = &placed->view.shape;
    const store added = {.tiling = placed->tiling,
                         .value = value,
                         .constant = constant,
                         .lane_size =
                             dims->rank ? dims->dims[dims->rank == 4 ? 1 : dims->rank - 1] : 1};
    view layout = placed->view;
    clf_view_set_changing(&layout, (value ? &work->graph->values[value].shape : dims)->changing);
    return clf_build_add_store(&work->build, &added, &layout);
}

view clf_planning_place(planning *work, clf_value value, const graph_node *producer, bool constant)
{
    builder *build = &work->build;
    const graph_value *declared = &work->graph->values[value];
    const clf_storage storage = declared->storage ? declared->storage : build->options->storage;
    const axis_order order = choose_order(work, value, producer);
    placement placed;
    if (!constant && !work->joins[value].has_array &&
        clf_planning_joined_part(work, value, order, &placed.view))
        return placed.view;
    BUILD_TRY(build, clf_place(&declared->shape, declared->dtype, CLF_NCHW, storage, build->limits,
                               &placed, build->error));
    if (placed.tiling.storage == CLF_BUFFER)
        placed.view = clf_view_dense(&declared->shape, declared->dtype, order);
    return clf_planning_add_tensor(work, &placed, 0, constant);
}
