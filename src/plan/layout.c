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

/* An op on rows leaves them in the order in which it finds them. A product can then take all as one
 * axis, and a residual needs no copy. */
static axis_order order_of_rows(const planning *work, clf_value value, const graph_node *producer)
{
    const graph_value *values = work->graph->values;
    const shape *dims = &values[value].shape;
    const view *in = clf_planning_operand(work, producer->inputs[0]);
    const axis_order order = clf_order_of(&in->shape, in->strides);
    const bool keeps_rows = producer->op == OP_layer_norm || producer->op == OP_rms_norm ||
                            (producer->op == OP_matmul && !producer->settings.matmul.trans_a &&
                             values[producer->inputs[1]].shape.rank == 2);
    if (!keeps_rows || in->shape.rank != dims->rank || order.axes[dims->rank - 1] != dims->rank - 1)
        return clf_order_row_major();
    const graph_node *reshape = clf_planning_only_reader(work, value, OP_reshape);
    view stored = clf_view_dense(dims, values[value].dtype, order);
    const bool pays =
        !clf_view_reshape(&stored, &SHAPE(clf_shape_count(dims)), &stored) &&
        (!reshape || clf_view_reshape(&stored, result_shape(work->graph, reshape), &stored));
    return pays ? order : clf_order_row_major();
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
        return order_for_reshape(work, value, &order) ? order
                                                      : order_of_rows(work, value, producer);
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
                         .lane_size = dims->rank ? dims->dims[texel_lane_axis(dims)] : 1};
    view layout = placed->view;
    clf_view_set_changing(&layout, (value ? &work->graph->values[value].shape : dims)->changing);
    return clf_build_add_store(&work->build, &added, &layout);
}

/* Between two convs on a GPU, each position's channels start at a whole vector. */
static shape padded_shape(const planning *work, clf_value value, const graph_node *producer)
{
    const graph_value *declared = &work->graph->values[value];
    const graph_node *reader = clf_planning_only_reader(work, value, OP_conv);
    const int lanes = dtype_lanes(declared->dtype);
    shape dims = declared->shape;
    if (producer->op == OP_conv && reader && reader->inputs[0] == value &&
        !work->build.limits->is_cpu && !axis_changes(&dims, 1) && dims.dims[1] > 2 * (int64_t)lanes)
        dims.dims[1] = round_up(dims.dims[1], lanes);
    return dims;
}

view clf_planning_place(planning *work, clf_value value, const graph_node *producer, bool constant)
{
    builder *build = &work->build;
    const graph_value *declared = &work->graph->values[value];
    const clf_storage storage = declared->storage ? declared->storage : build->options->storage;
    const axis_order order = choose_order(work, value, producer);
    placement placed;
    if (!constant && !work->joins[value].has_array &&
        (clf_planning_joined_part(work, value, order, &placed.view) ||
         clf_planning_reshaped_output(work, value, order, &placed.view)))
        return placed.view;
    BUILD_TRY(build, clf_place(&declared->shape, declared->dtype, CLF_NCHW, storage, build->limits,
                               &placed, build->error));
    if (placed.tiling.storage == CLF_BUFFER) {
        const shape padded = padded_shape(work, value, producer);
        placed.tiling =
            clf_tiling_of_buffers(declared->dtype, clf_shape_count(&padded), build->limits);
        placed.view = clf_view_dense(&padded, declared->dtype, order);
        placed.view.shape = declared->shape;
    }
    return clf_planning_add_tensor(work, &placed, 0, constant);
}
