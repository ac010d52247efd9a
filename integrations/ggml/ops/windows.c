/* Convs, pools and resampling. ggml gives each pair of numbers across and then down. */
#include "ops/op.h"

#define PAIR(name, first) CLF_NUMBERS(name, INTEGER((first) + 1), INTEGER(first))
#define WINDOW_ATTRS PAIR("stride", 0), PAIR("pad", 2), PAIR("dilation", 4)

static value conv(op_job *job)
{
    const value x = READ(SRC(1));
    const double groups = job->detail ? (double)SRC(1)->ne[2] : 1;
    return OP("conv", CLF_INPUTS(x, READ(SRC(0))),
              CLF_ATTRS(WINDOW_ATTRS, CLF_NUMBERS("groups", groups)), .dtype = job->dtype);
}

static value conv_transpose_2d(op_job *job)
{
    const value x = READ(SRC(1));
    return OP("conv_transpose", CLF_INPUTS(x, READ(SRC(0))),
              CLF_ATTRS(CLF_NUMBERS("stride", INTEGER(0))), .dtype = job->dtype);
}

/* Without the outermost axis. */
static shape as_lines(const ggml_tensor *tensor)
{
    return SHAPE(tensor->ne[2] * tensor->ne[3], tensor->ne[1], tensor->ne[0]);
}

static value conv_transpose_1d(op_job *job)
{
    const value x = READ_AS(SRC(1), as_lines(SRC(1)));
    job->shape = as_lines(job->node);
    return OP("conv_transpose", CLF_INPUTS(x, READ_AS(SRC(0), as_lines(SRC(0)))),
              CLF_ATTRS(CLF_NUMBERS("stride", INTEGER(0)), CLF_NUMBERS("pad", INTEGER(1)),
                        CLF_NUMBERS("dilation", INTEGER(2))),
              .dtype = job->dtype);
}

static value state_space_conv(op_job *job)
{
    const int64_t *w = SRC(1)->ne;
    const value x = READ_AS(SRC(0), as_lines(SRC(0)));
    const value y = OP("conv", CLF_INPUTS(x, READ_AS(SRC(1), SHAPE(w[1], 1, w[0]))),
                       CLF_ATTRS(CLF_NUMBERS("groups", (double)w[1])), .dtype = job->dtype);
    job->shape = as_lines(job->node);
    return TRANSPOSE(y, 0, 2, 1);
}

/* A line is an image of one row. Fills in four attributes, and returns the image's shape. */
static shape describe_columns(const op_job *job, const ggml_tensor *kernel,
                              const ggml_tensor *image, clf_attr *attrs)
{
    const clf_attr given[] = {CLF_NUMBERS("kernel", (double)kernel->ne[1], (double)kernel->ne[0]),
                              WINDOW_ATTRS};
    static const double across_only[] = {1, 1, 0, 1};
    const bool is_2d = INTEGER(6);
    for (int i = 0; i < 4; i++) {
        attrs[i] = given[i];
        attrs[i].numbers[0] = is_2d ? given[i].numbers[0] : across_only[i];
    }
    return is_2d ? shape_of(image) : SHAPE(image->ne[2], image->ne[1], 1, image->ne[0]);
}

/* In ggml a window is a row, not a column. */
static shape as_windows(const ggml_tensor *columns, shape image)
{
    return SHAPE(image.dims[0], ggml_nrows(columns) / image.dims[0], columns->ne[0]);
}

static value im2col(op_job *job)
{
    clf_attr attrs[4];
    const shape image = describe_columns(job, SRC(0), SRC(1), attrs);
    job->shape = as_windows(job->node, image);
    return TRANSPOSE(OP("im2col", CLF_INPUTS(READ_AS(SRC(1), image)), .attrs = attrs,
                        .attr_count = 4, .dtype = job->dtype),
                     0, 2, 1);
}

value product_as_conv(op_job *job)
{
    const view rows = view_of(SRC(0));
    const ggml_tensor *columns = rows.root;
    if (columns->op != GGML_OP_IM2COL || !columns->src[0] || !columns->src[1] ||
        !view_is_whole(&rows) || SRC(0)->ne[0] != columns->ne[0] || !ggml_is_matrix(SRC(0)) ||
        !ggml_is_matrix(SRC(1)) || ggml_is_quantized(SRC(1)->type))
        return 0;
    clf_attr attrs[4];
    const shape image =
        describe_columns(&(op_job){.node = columns}, columns->src[0], columns->src[1], attrs);
    recipe_call transpose, unfold;
    if (!recipe_find_op(RECIPE, READ_AS(columns, as_windows(columns, image)), "transpose",
                        &transpose) ||
        !recipe_find_op(RECIPE, transpose.operands[0], "im2col", &unfold))
        return 0;
    const int64_t filters = SRC(1)->ne[1], width = columns->ne[1];
    const value w = READ_AS(SRC(1), SHAPE(filters, image.dims[1], (int64_t)attrs->numbers[0],
                                          (int64_t)attrs->numbers[1]));
    const value x = MAP_TO(unfold.dtype, "x", unfold.operands[0]);
    const value y =
        OP("conv", CLF_INPUTS(x, w), .attrs = attrs + 1, .attr_count = 3, .dtype = job->dtype);
    job->shape = SHAPE(filters, image.dims[0], ggml_nrows(columns) / image.dims[0] / width, width);
    return TRANSPOSE(y, 1, 0, 2, 3);
}

static value col2im(op_job *job)
{
    clf_attr attrs[5];
    job->shape = describe_columns(job, SRC(1), job->node, attrs);
    attrs[4] = sizes_attr("size", SHAPE(job->shape.dims[2], job->shape.dims[3]));
    const value columns = TRANSPOSE(READ_AS(SRC(0), as_windows(SRC(0), job->shape)), 0, 2, 1);
    return OP("col2im", CLF_INPUTS(columns), .attrs = attrs, .attr_count = 5, .dtype = job->dtype);
}

/* ggml's mean counts the padding of a plane, but not that of a line. */
static value pool_1d(op_job *job)
{
    const bool is_mean = INTEGER(0) == GGML_OP_POOL_AVG;
    const clf_attr attrs[] = {CLF_NUMBERS("kernel", INTEGER(1)), CLF_NUMBERS("stride", INTEGER(2)),
                              CLF_NUMBERS("pad", INTEGER(3)), CLF_NUMBERS("count_pad", 0)};
    job->shape = as_lines(job->node);
    return OP(is_mean ? "avg_pool" : "max_pool", CLF_INPUTS(READ_AS(SRC(0), as_lines(SRC(0)))),
              .attrs = attrs, .attr_count = is_mean ? 4 : 3, .dtype = job->dtype);
}

static value pool_2d(op_job *job)
{
    static const char *const ops[2][2] = {{"max_pool", "avg_pool"},
                                          {"max_pool_grad", "avg_pool_grad"}};
    const bool is_gradient = SRC(1);
    const value operands[] = {READ(SRC(0)), is_gradient ? READ(SRC(1)) : 0};
    return OP(ops[is_gradient][INTEGER(0) == GGML_OP_POOL_AVG], .inputs = operands,
              .input_count = 1 + (size_t)is_gradient,
              CLF_ATTRS(PAIR("kernel", 1), PAIR("stride", 3), PAIR("pad", 5)), .dtype = job->dtype);
}

/* For other scales ggml's nearest pixel depends on how a float is rounded, so those are left to it.
 */
static value upscale(op_job *job)
{
    const int64_t *from = SRC(0)->ne, *to = job->node->ne;
    const bool is_nearest =
        INTEGER(0) == GGML_SCALE_MODE_NEAREST && to[0] % from[0] == 0 && to[1] % from[1] == 0;
    const bool aligns = INTEGER(0) == (GGML_SCALE_MODE_BILINEAR | GGML_SCALE_FLAG_ALIGN_CORNERS);
    const clf_attr attrs[] = {sizes_attr("size", SHAPE(to[1], to[0])), CLF_TEXT("mode", "bilinear"),
                              CLF_NUMBERS("align_corners", aligns)};
    if (!is_nearest && !aligns && INTEGER(0) != GGML_SCALE_MODE_BILINEAR)
        return refuse(job->work);
    return OP("upsample", CLF_INPUTS(READ(SRC(0))), .attrs = attrs,
              .attr_count = is_nearest ? 1 : 3, .dtype = job->dtype);
}

const op_entry window_ops[] = {{"CONV_2D", conv, 2, 6, NULL},
                               {"CONV_2D_DW", conv, 2, 6, "depthwise"},
                               {"CONV_TRANSPOSE_1D", conv_transpose_1d, 2, 3, NULL},
                               {"CONV_TRANSPOSE_2D", conv_transpose_2d, 2, 1, NULL},
                               {"SSM_CONV", state_space_conv, 2, 0, NULL},
                               {"IM2COL", im2col, 2, 7, NULL},
                               {"IM2COL_BACK", col2im, 2, 7, NULL},
                               {"POOL_1D", pool_1d, 1, 4, NULL},
                               {"POOL_2D", pool_2d, 1, 7, NULL},
                               {"POOL_2D_BACK", pool_2d, 2, 7, NULL},
                               {"UPSCALE", upscale, 1, 1, NULL},
                               {0}};
