/* Map, and the ops that only rearrange. The latter run only when their result must be stored. */
#include "lower/lower.h"

void clf_lower_map(builder *build, const lowering *op)
{
    clf_build_epilogue(build, op->results);
}

bool clf_view_of_op(op_id op, const op_settings *settings, const view *in, const shape *dims,
                    view *out)
{
    if (op == OP_reshape)
        return clf_view_reshape(in, dims, out);
    const slice_settings *slice = &settings->slice;
    *out = op == OP_transpose ? clf_view_permute(in, settings->perm)
                              : clf_view_slice(in, slice->axis, slice->start,
                                               dims->dims[slice->axis], slice->step);
    return true;
}

static bool copy_view(builder *build, op_id kind, const lowering *op)
{
    view seen;
    if (!clf_view_of_op(kind, op->settings, op->inputs, &op->results->shape, &seen))
        return false;
    clf_build_copy(build, &seen, op->results);
    return true;
}

void clf_lower_reshape(builder *build, const lowering *op)
{
    if (copy_view(build, OP_reshape, op))
        return;
    target as_input;
    if (!clf_target_has_images(build, op->results) &&
        clf_target_reshape(build, op->results, &op->inputs->shape, &as_input)) {
        clf_build_copy(build, op->inputs, &as_input);
        return;
    }
    const view dense = clf_build_reshape(build, op->inputs, &op->results->shape);
    clf_build_copy(build, &dense, op->results);
}

void clf_lower_transpose(builder *build, const lowering *op)
{
    (void)copy_view(build, OP_transpose, op);
}

void clf_lower_slice(builder *build, const lowering *op)
{
    (void)copy_view(build, OP_slice, op);
}
