/* Ops that move elements. */
#include "ops/op.h"

/* Only a scatter writes blocks. */
static value quantise(op_job *job)
{
    const value rows =
        OP("map",
           CLF_ATTRS(CLF_TEXT("expr", "index(0)"), sizes_attr("shape", SHAPE(job->shape.dims[2]))),
           .dtype = CLF_I32);
    const value base = job->node->view_src ? READ(job->node) : refuse(job->work);
    return OP("scatter", CLF_INPUTS(base, rows, READ_AS(SRC(0), job->shape)),
              CLF_ATTRS(CLF_NUMBERS("axis", 2)), .dtype = job->dtype);
}

static value copy(op_job *job)
{
    const ggml_tensor *from = SRC(0);
    const bool truncates = job->dtype >= CLF_I32 && dtype_of(from->type) < CLF_I32;
    if (ggml_is_quantized(job->node->type))
        return quantise(job);
    /* Blocks cannot be reshaped, but what they give can. */
    if (ggml_is_quantized(from->type))
        job->shape = shape_of(from);
    const value x = READ_AS(from, job->shape);
    return MAP_TO(job->dtype, truncates ? "where(x < 0, ceil(x), floor(x))" : "x", x);
}

static value repeat(op_job *job)
{
    return MAP_OVER(job->shape, job->dtype, "x", read_repeated(job, view_of(SRC(0)), job->shape));
}

static value sum_repeats(op_job *job)
{
    shape have = shape_of(SRC(0));
    value x = READ(SRC(0));
    for (int axis = 0; axis < have.rank; axis++) {
        const int64_t repeats = have.dims[axis] / job->shape.dims[axis];
        have.dims[axis] = job->shape.dims[axis];
        if (repeats > 1)
            x = REDUCE(job->dtype, "sum",
                       RESHAPE(x, SHAPE(count_between(have, 0, axis), repeats,
                                        count_between(have, axis, have.rank))),
                       1);
    }
    return MAP_TO(job->dtype, "x", RESHAPE(x, job->shape));
}

static value concat(op_job *job)
{
    return CONCAT(3 - INTEGER(0), READ(SRC(0)), READ(SRC(1)));
}

static shape as_rows(const ggml_tensor *table)
{
    return SHAPE(ggml_nrows(table), table->ne[0]);
}

/* Each matrix of a table has its own indices. These count through the rows of all. */
static value read_row_numbers(op_job *job, const ggml_tensor *indices, const ggml_tensor *table)
{
    const shape dims = SHAPE(1, table->ne[3], table->ne[2], indices->ne[0]);
    const value given = read_repeated(job, view_of(indices), dims);
    if (ggml_nrows(table) > EXACT_INDICES)
        return refuse(job->work);
    return MAP_OVER(dims, CLF_I32, "i + (index(1) * matrices + index(2)) * rows", given,
                    SCALAR(table->ne[2]), SCALAR(table->ne[1]));
}

static value get_rows(op_job *job)
{
    const ggml_tensor *table = SRC(0), *indices = SRC(1);
    const shape dims = SHAPE(indices->ne[2], indices->ne[1], indices->ne[0]);
    const value rows = ggml_is_matrix(table) ? READ_AS(indices, dims)
                                             : RESHAPE(read_row_numbers(job, indices, table), dims);
    return OP("gather", CLF_INPUTS(READ_AS(table, as_rows(table)), rows), .dtype = job->dtype);
}

static value set_rows(op_job *job)
{
    const ggml_tensor *rows = SRC(0), *indices = SRC(1), *table = job->node, *viewed = rows->src[0];
    const shape count = SHAPE(ggml_nrows(rows));
    /* Rows that are a view of heads keep those, so that the scatter can take on their rope. */
    const bool has_heads = rows->view_src && viewed &&
                           viewed->ne[0] * viewed->ne[1] == rows->ne[0] &&
                           viewed->ne[0] % ggml_blck_size(table->type) == 0;
    const int64_t depth = has_heads ? viewed->ne[0] : rows->ne[0], heads = rows->ne[0] / depth;
    job->shape = SHAPE(1, ggml_nrows(table), heads, depth);
    const value base = read_scatter_base(job->work, table, job->shape);
    const value places = ggml_is_matrix(table)
                             ? READ_AS(indices, count)
                             : RESHAPE(read_row_numbers(job, indices, table), count);
    return OP("scatter",
              CLF_INPUTS(base, places, READ_AS(rows, SHAPE(1, count.dims[0], heads, depth))),
              CLF_ATTRS(CLF_NUMBERS("axis", 1)), .dtype = job->dtype);
}

static value add_rows(op_job *job)
{
    job->shape = as_rows(job->node);
    const value zeros = MAP_OVER(job->shape, job->dtype, "x", SCALAR(0));
    return OP(
        "scatter",
        CLF_INPUTS(zeros, READ_AS(SRC(1), SHAPE(SRC(1)->ne[0])), READ_AS(SRC(0), as_rows(SRC(0)))),
        CLF_ATTRS(CLF_NUMBERS("add", 1)), .dtype = job->dtype);
}

/* The parameters are the part's three outer strides and its offset, in bytes. */
static value write_part(op_job *job)
{
    const int64_t count = ggml_nelements(job->node);
    const double bytes = (double)ggml_element_size(job->node);
    const shape part = shape_of(SRC(1));
    if (count > EXACT_INDICES)
        return refuse(job->work);
    const value places = MAP_OVER(
        part, CLF_I32, "index(3) + index(2) * row + index(1) * matrix + index(0) * batch + start",
        SCALAR(INTEGER(0) / bytes), SCALAR(INTEGER(1) / bytes), SCALAR(INTEGER(2) / bytes),
        SCALAR(INTEGER(3) / bytes));
    job->shape = SHAPE(count);
    const value base = job->node->view_src ? read_scatter_base(job->work, SRC(0), job->shape)
                                           : READ_AS(SRC(0), job->shape);
    return OP("scatter", CLF_INPUTS(base, places, READ(SRC(1))),
              CLF_ATTRS(CLF_NUMBERS("add", job->detail != NULL)), .dtype = job->dtype);
}

/* Index i of each axis takes index i - shift of the operand, wrapped round. */
static value wrap(op_job *job, const int32_t *shifts, int step)
{
    const shape given = shape_of(SRC(0));
    value x = READ(SRC(0));
    for (int axis = 0; axis < given.rank; axis++) {
        const int shift = shifts[(ptrdiff_t)(3 - axis) * step];
        if (!shift && given.dims[axis] == job->shape.dims[axis])
            continue;
        if (job->shape.dims[axis] > EXACT_INDICES)
            return refuse(job->work);
        const value from =
            MAP_OVER(SHAPE(job->shape.dims[axis]), CLF_I32, "mod(index(0) - shift, size)",
                     SCALAR(shift), SCALAR(given.dims[axis]));
        x = OP("gather", CLF_INPUTS(x, from), CLF_ATTRS(CLF_NUMBERS("axis", axis)));
    }
    return MAP_TO(job->dtype, "x", x);
}

static value roll(op_job *job)
{
    return wrap(job, &INTEGER(0), 1);
}

static value pad(op_job *job)
{
    const int32_t *pads = &INTEGER(0);
    const bool is_circular = INTEGER(8);
    if (is_circular)
        return wrap(job, pads, 2);
    return OP("pad", CLF_INPUTS(READ(SRC(0))),
              CLF_ATTRS(CLF_NUMBERS("pad", pads[6], pads[4], pads[2], pads[0], pads[7], pads[5],
                                    pads[3], pads[1])));
}

static value reflect(op_job *job)
{
    return OP("pad", CLF_INPUTS(READ(SRC(0))),
              CLF_ATTRS(CLF_NUMBERS("pad", 0, 0, 0, INTEGER(0), 0, 0, 0, INTEGER(1)),
                        CLF_TEXT("mode", "reflect")));
}

const op_entry move_ops[] = {{"CPY", copy, 2, 0, NULL},
                             {"CONT", copy, 1, 0, NULL},
                             {"DUP", copy, 1, 0, NULL},
                             {"GET_ROWS", get_rows, 2, 0, NULL},
                             {"SET_ROWS", set_rows, 3, 0, NULL},
                             {"GET_ROWS_BACK", add_rows, 2, 0, NULL},
                             {"REPEAT", repeat, 1, 0, NULL},
                             {"REPEAT_BACK", sum_repeats, 1, 0, NULL},
                             {"CONCAT", concat, 2, 1, NULL},
                             {"SET", write_part, 2, 5, NULL},
                             {"ACC", write_part, 2, 5, "adds"},
                             {"ROLL", roll, 1, 4, NULL},
                             {"PAD", pad, 1, 9, NULL},
                             {"PAD_REFLECT_1D", reflect, 1, 2, NULL},
                             {0}};
