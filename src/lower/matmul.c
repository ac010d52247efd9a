#include "lower/lower.h"

#include "lower/backend.h"

/* Where b serves every batch, the batches are just more rows. If it `may_sort`, they are counted in
 * the order in which the result lies. */
static void fold_batches(builder *build, view *a, view *b, target *result, bool may_sort)
{
    const int64_t depth = b->shape.dims[b->shape.rank - 2],
                  columns = b->shape.dims[b->shape.rank - 1];
    if (!depth || !columns || clf_shape_count(&b->shape) != depth * columns)
        return;
    const int64_t rows = clf_shape_count(&result->shape) / columns;
    if (clf_shape_count(&a->shape) != rows * depth)
        return;
    view flat = *a;
    target sorted = *result;
    const axis_order order = clf_order_of(&result->shape, result->views->strides);
    const int last = result->shape.rank - 1;
    if (may_sort && a->shape.rank == last + 1 && order.axes[last] == last) {
        flat = clf_view_permute(a, order.axes);
        sorted = clf_target_permute(build, result, order.axes);
    }
    if (clf_view_reshape(&flat, &SHAPE(rows, depth), &flat) &&
        clf_target_reshape(build, &sorted, &SHAPE(rows, columns), result)) {
        *a = flat;
        (void)clf_view_reshape(b, &SHAPE(depth, columns), b);
    }
}

static void follow_batches(factor *in, const shape *result)
{
    const int added = result->rank - in->view.shape.rank;
    for (int i = 0; i < in->view.shape.rank - 2; i++)
        if (in->view.shape.dims[i] > 1 && in->view.strides[i])
            in->reach[i] = reach_axis(added + i);
}

void clf_build_matmul(builder *build, const view *a, const view *b, const target *result)
{
    product work = {.result = *result, .factors = {{.view = *a}, {.view = *b}}};
    factor *left = &work.factors[0], *right = &work.factors[1];
    /* Rank-4 images have their lanes along axis 1, which must stay. */
    if (clf_shape_count(&result->shape) &&
        !(result->shape.rank == 4 && clf_target_has_images(build, result)))
        fold_batches(build, &left->view, &right->view, &work.result, true);
    const backend *library = build->options->library;
    const bool of_integers = dtype_is_integer(a->dtype);
    if (library && !build->constant && !of_integers &&
        library->matmul(build, &left->view, &right->view, &work.result))
        return;
    const shape *dims = &work.result.shape;
    const int64_t rows = dims->dims[dims->rank - 2], depth = a->shape.dims[a->shape.rank - 1];
    if (!of_integers && clf_view_unit_axis(b) == b->shape.rank - 2 && !build->shared_rows &&
        !clf_target_has_images(build, result) &&
        (clf_dots_suit(build, rows, depth, b->dtype, false) ||
         clf_dots_beat_tiles(build, rows, b)) &&
        clf_try_dots(build, &left->view, &right->view, NULL, NULL, &work.result))
        return;
    work.space = work.result.shape;
    const int row = work.space.rank - 2, column = row + 1, sum = work.space.rank++;
    work.space.dims[sum] = depth;
    work.space.changing |= axis_changes(&a->shape, a->shape.rank - 1) ? AXIS(sum) : 0;
    work.varying = of_integers ? 0 : AXIS(row);
    follow_batches(left, &work.result.shape);
    follow_batches(right, &work.result.shape);
    left->reach[left->view.shape.rank - 2] = reach_axis(row);
    left->reach[left->view.shape.rank - 1] = reach_axis(sum);
    right->reach[right->view.shape.rank - 2] = reach_axis(sum);
    right->reach[right->view.shape.rank - 1] = reach_axis(column);
    clf_build_product(build, &work);
}

static view transposed_if(bool transposed, const view *in)
{
    return transposed ? clf_view_swap(in, in->shape.rank - 2, in->shape.rank - 1) : *in;
}

static bool try_with_extras(builder *build, const view *a, const view *b, op_extras extras,
                            const target *result)
{
    view rows = *a, weights = *b;
    target flat = *result;
    fold_batches(build, &rows, &weights, &flat, false);
    bool is_flat = flat.shape.rank == 2;
    for (int i = 1; is_flat && extras.prologue && i < extras.prologue->name_count; i++)
        is_flat = clf_view_reshape(&extras.mapped[i], &rows.shape, &extras.mapped[i]);
    for (int i = 0; is_flat && i < extras.sibling_count; i++) {
        extras.weights[i] = transposed_if(true, &extras.weights[i]);
        is_flat = clf_view_reshape(&extras.results[i],
                                   &SHAPE(flat.shape.dims[0], extras.weights[i].shape.dims[1]),
                                   &extras.results[i]);
    }
    return is_flat && clf_try_dots(build, &rows, &weights, NULL, &extras, &flat);
}

static void build_apart(builder *build, const view *a, const view *b, const op_extras *extras,
                        const target *result)
{
    const int choices = build->out->choice_count;
    view rows = *a;
    if (extras->normalises || extras->prologue)
        rows = clf_build_scratch(build, &a->shape, CLF_F32, clf_order_row_major());
    if (extras->prologue)
        clf_build_formula(build, extras->prologue, extras->mapped, &rows);
    if (extras->normalises) {
        clf_lower_rms_norm(build, &(lowering){OP_rms_norm, &(op_settings){.norm.eps = extras->eps},
                                              (view[]){*a, extras->gamma}, 1 + extras->has_gamma,
                                              .results = clf_into(build, &rows)});
    }
    for (int i = 0; i < extras->sibling_count; i++) {
        const view weights = transposed_if(true, &extras->weights[i]);
        clf_build_matmul(build, &rows, &weights, clf_into(build, &extras->results[i]));
    }
    clf_build_matmul(build, &rows, b, result);
    /* Tuning runs a group on its own operands alone, which leaves out the siblings'. */
    build->out->choice_count = choices;
}

void clf_lower_matmul(builder *build, const lowering *op)
{
    const view *rows = op->extras && op->extras->prologue ? op->extras->mapped : op->inputs;
    const view a = transposed_if(op->settings->matmul.trans_a, rows);
    const view b = transposed_if(op->settings->matmul.trans_b, &op->inputs[1]);
    if (op->input_count == 3)
        (void)clf_try_dots(build, &a, &b, &op->inputs[2], NULL, op->results);
    else if (!op->extras)
        clf_build_matmul(build, &a, &b, op->results);
    else if (!try_with_extras(build, &a, &b, *op->extras, op->results))
        build_apart(build, &a, &b, op->extras, op->results);
}
