/* Ops that are one map. An entry's detail is its expression. */
#include "ops/op.h"

static value unary(op_job *job)
{
    return MAP_TO(job->dtype, job->detail, READ(SRC(0)));
}

static value with_one_number(op_job *job)
{
    return MAP_TO(job->dtype, job->detail, READ(SRC(0)), SCALAR(REAL(0)));
}

static value with_two_numbers(op_job *job)
{
    return MAP_TO(job->dtype, job->detail, READ(SRC(0)), SCALAR(REAL(0)), SCALAR(REAL(1)));
}

#define EXPM1(x) "where(abs(" x ") < 0.01, " x " * (1 + " x " * (0.5 + " x " / 6)), exp(" x ") - 1)"

static value xielu(op_job *job)
{
    return MAP_TO(job->dtype,
                  "where(x > 0, above * x * x, below * (" EXPM1("min(x, eps)") " - x)) + beta * x",
                  READ(SRC(0)), SCALAR(REAL(2)), SCALAR(REAL(1)), SCALAR(REAL(4)), SCALAR(REAL(3)));
}

static value binary(op_job *job)
{
    const value x = READ(SRC(0));
    return MAP_TO(job->dtype, job->detail, x, read_repeated(job, view_of(SRC(1)), job->shape));
}

/* A norm with its weight is one op, which the planner can move into the products after it. */
static value multiply(op_job *job)
{
    const int64_t length = job->node->ne[0];
    recipe_call norm;
    if (!recipe_find_op(RECIPE, READ(SRC(0)), "rms_norm", &norm) || norm.operands[1] ||
        norm.dtype != job->dtype || SRC(1)->ne[0] != length || ggml_nelements(SRC(1)) != length)
        return binary(job);
    norm.operands[1] = READ_AS(SRC(1), SHAPE(length));
    return recipe_append(RECIPE, norm);
}

/* The gate, or with 1 what it lets through. With one operand, they are the halves of each row. */
static value read_half(op_job *job, int half)
{
    const int64_t length = job->node->ne[0], start = (half != INTEGER(1)) * length;
    return SRC(1)
               ? READ(SRC(half))
               : read_view(job->work, view_narrowed(view_of(SRC(0)), 3, start, length), job->shape);
}

static value gated(op_job *job)
{
    return MAP_TO(job->dtype, job->detail, read_half(job, 0), read_half(job, 1));
}

static value swiglu_clamp(op_job *job)
{
    return MAP_TO(job->dtype, "silu(min(gate, limit)) * clamp(x, -limit, limit)", read_half(job, 0),
                  SCALAR(REAL(3)), read_half(job, 1));
}

static value swiglu_oai(op_job *job)
{
    return MAP_TO(
        job->dtype,
        "min(gate, limit) * sigmoid(slope * min(gate, limit)) * (clamp(x, -limit, limit) + 1)",
        read_half(job, 0), SCALAR(REAL(3)), SCALAR(REAL(2)), read_half(job, 1));
}

/* An id of -1 adds nothing. */
static value add_by_index(op_job *job)
{
    const ggml_tensor *rows = SRC(1), *ids = SRC(2);
    const value table = READ_AS(rows, SHAPE(rows->ne[1], rows->ne[0]));
    const value id = READ_AS(ids, SHAPE(1, ids->ne[1], ids->ne[0]));
    const value marks = READ_AS(ids, SHAPE(1, ids->ne[1], ids->ne[0], 1));
    return MAP_TO(job->dtype, "x + where(id < 0, 0, y)", READ(SRC(0)), marks,
                  OP("gather", CLF_INPUTS(table, id)));
}

static value descend(op_job *job)
{
    const view settings = view_of(SRC(2));
    const value rate = read_view(job->work, view_narrowed(settings, 3, 0, 1), SHAPE(1));
    const value decay = read_view(job->work, view_narrowed(settings, 3, 1, 1), SHAPE(1));
    return MAP_TO(job->dtype, "w * (1 - rate * decay) - rate * gradient", READ(SRC(0)), rate, decay,
                  READ(SRC(1)));
}

static value fill(op_job *job)
{
    return MAP_OVER(job->shape, job->dtype, "x", SCALAR(REAL(0)));
}

static value count_up(op_job *job)
{
    return MAP_OVER(job->shape, job->dtype, "start + step * index(3)", SCALAR(REAL(0)),
                    SCALAR(REAL(2)));
}

static value spread(op_job *job)
{
    return MAP_OVER(job->shape, job->dtype, job->detail, READ(SRC(0)));
}

static value hide_future(op_job *job)
{
    return MAP_TO(job->dtype, job->detail, SCALAR(INTEGER(0)), READ(SRC(0)));
}

static value triangle(op_job *job)
{
    /* In the order of ggml_tri_type. */
    static const char *const formulas[] = {
        "where(index(3) >= index(2), x, 0)", "where(index(3) > index(2), x, 0)",
        "where(index(3) <= index(2), x, 0)", "where(index(3) < index(2), x, 0)"};
    return (unsigned)INTEGER(0) < 4 ? MAP_TO(job->dtype, formulas[INTEGER(0)], READ(SRC(0)))
                                    : refuse(job->work);
}

static value embed_timesteps(op_job *job)
{
    const int half = INTEGER(0) / 2;
    const value angles =
        MAP_OVER(job->shape, CLF_F32,
                 "t * exp(-log(period) * where(index(3) < half, index(3), index(3) - half) / half)",
                 READ_AS(SRC(0), SHAPE(SRC(0)->ne[0], 1)), SCALAR(INTEGER(1)), SCALAR(half));
    return MAP_TO(job->dtype,
                  "where(index(3) < half, cos(angle), where(index(3) < 2 * half, sin(angle), 0))",
                  SCALAR(half), angles);
}

const op_entry elementwise_ops[] = {
    {"ADD", binary, 2, 0, "x + y"},
    {"MUL", multiply, 2, 0, "x * y"},
    {"SUB", binary, 2, 0, "x - y"},
    {"DIV", binary, 2, 0, "x / y"},
    {"ADD1", binary, 2, 0, "x + y"},
    {"ADD_ID", add_by_index, 3, 0, NULL},
    {"SILU_BACK", binary, 2, 0, "silu_grad(dy, x)"},
    {"OPT_STEP_SGD", descend, 3, 0, NULL},
    {"SCALE", with_two_numbers, 1, 2, "x * scale + bias"},
    {"CLAMP", with_two_numbers, 1, 2, "clamp(x, low, high)"},
    {"LEAKY_RELU", with_one_number, 1, 1, "leaky_relu(x, slope)"},
    {"SQR", unary, 1, 0, "x * x"},
    {"SQRT", unary, 1, 0, "sqrt(x)"},
    {"LOG", unary, 1, 0, "log(x)"},
    {"SIN", unary, 1, 0, "sin(x)"},
    {"COS", unary, 1, 0, "cos(x)"},
    {"ABS", unary, 1, 1, "abs(x)"},
    {"SGN", unary, 1, 1, "(x > 0) - (x < 0)"},
    {"NEG", unary, 1, 1, "-x"},
    {"STEP", unary, 1, 1, "x > 0"},
    {"TANH", unary, 1, 1, "tanh(x)"},
    {"ELU", unary, 1, 1, "elu(x)"},
    {"RELU", unary, 1, 1, "relu(x)"},
    {"SIGMOID", unary, 1, 1, "sigmoid(x)"},
    {"GELU", unary, 1, 1, "gelu_tanh(x)"},
    {"GELU_ERF", unary, 1, 1, "gelu(x)"},
    {"GELU_QUICK", unary, 1, 1, "x * sigmoid(1.702 * x)"},
    {"SILU", unary, 1, 1, "silu(x)"},
    {"HARDSWISH", unary, 1, 1, "hardswish(x)"},
    {"HARDSIGMOID", unary, 1, 1, "hardsigmoid(x)"},
    {"EXP", unary, 1, 1, "exp(x)"},
    {"EXPM1", unary, 1, 1, EXPM1("x")},
    {"SOFTPLUS", unary, 1, 1, "softplus(x)"},
    {"FLOOR", unary, 1, 1, "floor(x)"},
    {"CEIL", unary, 1, 1, "ceil(x)"},
    {"TRUNC", unary, 1, 1, "where(x < 0, ceil(x), floor(x))"},
    {"ROUND", unary, 1, 1,
     "where(x < 0, ceil(x) - (ceil(x) - x >= 0.5), floor(x) + (x - floor(x) >= 0.5))"},
    {"XIELU", xielu, 1, 5, NULL},
    {"REGLU", gated, 2, 2, "relu(gate) * x"},
    {"GEGLU", gated, 2, 2, "gelu_tanh(gate) * x"},
    {"GEGLU_ERF", gated, 2, 2, "gelu(gate) * x"},
    {"GEGLU_QUICK", gated, 2, 2, "gate * sigmoid(1.702 * gate) * x"},
    {"SWIGLU", gated, 2, 2, "silu(gate) * x"},
    {"SWIGLU_OAI", swiglu_oai, 2, 4, NULL},
    {"SWIGLU_CLAMP", swiglu_clamp, 2, 4, NULL},
    {"FILL", fill, 1, 1, NULL},
    {"ARANGE", count_up, 0, 3, NULL},
    {"DIAG", spread, 1, 0, "where(index(2) == index(3), x, 0)"},
    {"DIAG_MASK_INF", hide_future, 1, 2, "where(index(3) > index(2) + past, -inf, x)"},
    {"DIAG_MASK_ZERO", hide_future, 1, 2, "where(index(3) > index(2) + past, 0, x)"},
    {"TRI", triangle, 1, 1, NULL},
    {"TIMESTEP_EMBEDDING", embed_timesteps, 1, 2, NULL},
    {0}};
