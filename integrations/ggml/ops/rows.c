/* Norms, softmaxes, sums and sorts. */
#include "ops/op.h"

static value norm(op_job *job)
{
    return OP(job->detail, CLF_INPUTS(READ(SRC(0))), CLF_ATTRS(CLF_NUMBERS("eps", REAL(0))),
              .dtype = job->dtype);
}

static value group_norm(op_job *job)
{
    return OP("group_norm", CLF_INPUTS(READ(SRC(0))),
              CLF_ATTRS(CLF_NUMBERS("groups", INTEGER(0)), CLF_NUMBERS("eps", REAL(1))),
              .dtype = job->dtype);
}

static value l2_norm(op_job *job)
{
    const value x = READ(SRC(0));
    return MAP_TO(job->dtype, "x / max(sqrt(squares), eps)", x,
                  REDUCE(CLF_F32, "sum", MAP("x * x", x), 3), SCALAR(REAL(0)));
}

static value rms_norm_gradient(op_job *job)
{
    const value dy = READ(SRC(0)), x = READ(SRC(1));
    const value square =
        MAP("square + eps", REDUCE(CLF_F32, "mean", MAP("x * x", x), 3), SCALAR(REAL(0)));
    return MAP_TO(job->dtype, "(dy - x * product / square) * rsqrt(square)", dy, x,
                  REDUCE(CLF_F32, "mean", MAP("x * y", x, dy), 3), square);
}

/* A head's sink is one more score, whose weight is then dropped. */
static value softmax(op_job *job)
{
    const ggml_tensor *mask = SRC(1), *sinks = SRC(2);
    const int64_t *dims = job->shape.dims;
    value scores = READ(SRC(0));
    if (mask)
        scores = MAP("x * scale + mask", scores, SCALAR(REAL(0)),
                     read_mask(job, mask, job->shape, REAL(1)));
    else if (REAL(0) != 1)
        scores = MAP("x * scale", scores, SCALAR(REAL(0)));
    if (sinks)
        scores = CONCAT(3, scores,
                        MAP_OVER(SHAPE(dims[0], dims[1], dims[2], 1), CLF_F32, "x",
                                 READ_AS(sinks, SHAPE(dims[1], 1, 1))));
    const value weights = OP("softmax", CLF_INPUTS(scores), .dtype = job->dtype);
    return sinks ? SLICE(weights, 3, 0, dims[3]) : weights;
}

static value softmax_gradient(op_job *job)
{
    const value dy = READ(SRC(0));
    return MAP_TO(job->dtype, "x * scale", OP("softmax_grad", CLF_INPUTS(dy, READ(SRC(1)))),
                  SCALAR(REAL(0)));
}

static value cross_entropy(op_job *job)
{
    const value logs = OP("log_softmax", CLF_INPUTS(READ(SRC(0))), .dtype = CLF_F32);
    const value terms = MAP("-x * label / rows", logs, READ(SRC(1)), SCALAR(ggml_nrows(SRC(0))));
    return REDUCE(job->dtype, "sum", terms, 0, 1, 2, 3);
}

static value cross_entropy_gradient(op_job *job)
{
    const value weights = OP("softmax", CLF_INPUTS(READ(SRC(1))), .dtype = CLF_F32);
    return MAP_TO(job->dtype, "(x - label) * dy / rows", weights, READ(SRC(2)), READ(SRC(0)),
                  SCALAR(ggml_nrows(SRC(1))));
}

static value reduce_rows(op_job *job)
{
    job->shape = shape_of(SRC(0));
    job->shape.dims[3] = 1;
    return REDUCE(job->dtype, job->detail, READ(SRC(0)), 3);
}

static value sum(op_job *job)
{
    return REDUCE(job->dtype, "sum", READ(SRC(0)), 0, 1, 2, 3);
}

static value count_equal(op_job *job)
{
    const value x = READ(SRC(0));
    return REDUCE(job->dtype, "sum", MAP_TO(CLF_I32, "x == y", x, READ(SRC(1))), 0, 1, 2, 3);
}

static value cumsum(op_job *job)
{
    return OP("cumsum", CLF_INPUTS(READ(SRC(0))), .dtype = job->dtype);
}

static value argsort(op_job *job)
{
    return OP("argsort", CLF_INPUTS(READ(SRC(0))),
              CLF_ATTRS(CLF_NUMBERS("descending", INTEGER(0) == GGML_SORT_ORDER_DESC)));
}

static value top_k(op_job *job)
{
    return OP("top_k", CLF_INPUTS(READ(SRC(0))),
              CLF_ATTRS(CLF_NUMBERS("k", (double)job->node->ne[0])));
}

const op_entry row_ops[] = {{"RMS_NORM", norm, 1, 1, "rms_norm"},
                            {"NORM", norm, 1, 1, "layer_norm"},
                            {"GROUP_NORM", group_norm, 1, 2, NULL},
                            {"L2_NORM", l2_norm, 1, 1, NULL},
                            {"RMS_NORM_BACK", rms_norm_gradient, 2, 1, NULL},
                            {"SOFT_MAX", softmax, 3, 2, NULL},
                            {"SOFT_MAX_BACK", softmax_gradient, 2, 1, NULL},
                            {"CROSS_ENTROPY_LOSS", cross_entropy, 2, 0, NULL},
                            {"CROSS_ENTROPY_LOSS_BACK", cross_entropy_gradient, 3, 0, NULL},
                            {"SUM_ROWS", reduce_rows, 1, 0, "sum"},
                            {"MEAN", reduce_rows, 1, 0, "mean"},
                            {"ARGMAX", reduce_rows, 1, 0, "argmax"},
                            {"SUM", sum, 1, 0, NULL},
                            {"COUNT_EQUAL", count_equal, 2, 0, NULL},
                            {"CUMSUM", cumsum, 1, 0, NULL},
                            {"ARGSORT", argsort, 1, 1, NULL},
                            {"TOP_K", top_k, 1, 0, NULL},
                            {0}};
