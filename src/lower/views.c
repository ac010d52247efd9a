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

void clf_lower_view(builder *build, const lowering *op)
{
    view seen = *op->inputs;
    target result = *op->results;
    /* Where a reshape is no view of its operand, the operand's shape may be one of the result. */
    if (!clf_view_of_op(op->id, op->settings, op->inputs, &result.shape, &seen) &&
        (clf_target_has_images(build, &result) ||
         !clf_target_reshape(build, op->results, &seen.shape, &result)))
        seen = clf_build_reshape(build, op->inputs, &result.shape);
    clf_build_copy(build, &seen, &result);
}
