#include "ops/window.h"

static clf_status read_sizes(op_check *op, const shape *x, int64_t sizes[2])
{
    const bool scaled = clf_attr_find(op, "scale") != NULL;
    if (scaled == (clf_attr_find(op, "size") != NULL))
        return BAD_ATTR(op, "scale", "takes either scale or size, but has %s",
                        scaled ? "both" : "neither");
    int64_t from[2], scale[2] = {1, 1};
    spatial_sizes(x, from);
    TRY(clf_attr_spatial(op, "scale", x->rank, 1, scale));
    for (int axis = 0; axis < 2; axis++) {
        /* Finding a source multiplies a size by an index. */
        if (from[axis] > MAX_ATTR_INTEGER / scale[axis])
            return BAD_OP(
                op, "x has shape %s, but spatial sizes, once scaled, must be at most %" PRId64,
                clf_shape_name(x).text, MAX_ATTR_INTEGER);
        if (from[axis] == 0 && !scaled)
            return BAD_ATTR(op, "size",
                            "x has shape %s, but size needs spatial sizes of at least 1",
                            clf_shape_name(x).text);
        sizes[axis] = from[axis] * scale[axis];
    }
    return clf_attr_spatial(op, "size", x->rank, 1, sizes);
}

static clf_status check_upsample(op_check *op)
{
    static const char *const modes[] = {"nearest", "bilinear", NULL};
    const shape *x = operand_shape(op, 0);
    int64_t sizes[2];
    int mode = 0;
    TRY(clf_check_rank(op, "x", x, 3, 4));
    TRY(read_sizes(op, x, sizes));
    TRY(clf_attr_choice(op, "mode", modes, &mode));
    const upsample_settings settings = {mode == 1, clf_attr_number(op, "align_corners", 0) != 0};
    if (settings.align_corners && !settings.bilinear)
        return BAD_ATTR(op, "align_corners",
                        "align_corners is true, but only mode bilinear takes that");
    op->node->settings.upsample = settings;
    op->results[0] = spatial_shape(x->rank, x->dims[0], x->dims[1], sizes);
    return CLF_OK;
}

DEFINE_OP(upsample, 1, 1, 1, check_upsample,
          ATTRS(OPTIONAL_ATTR("scale", LIST), OPTIONAL_ATTR("size", LIST),
                OPTIONAL_ATTR("mode", TEXT), OPTIONAL_ATTR("align_corners", BOOLEAN)));
