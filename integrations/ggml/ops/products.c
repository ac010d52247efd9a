/* Products of matrices, attention, and the rotation before it. */
#include "ops/op.h"

#include <math.h>

/* Up to these counts, clfuse rounds rows as it reads them, and can fuse the norm before. */
enum { FEW_ROWS = 4, FEW_ROWS_BY_BLOCKS = 48 };
/* A product's parameters, which are 0 unless it must be finer than usual. */
enum { SUM_PRECISION = 0, ROWS_PRECISION = 3 };

/* From ggml_prec, which has them only in later versions. Finer ones have lower numbers. */
enum { PRECISION_BF16 = 15, PRECISION_F16 = 20 };

/* `rounded` math may take a lone row to 8 bits, and many to f16. */
static void note_precision(op_job *job)
{
    const int wanted = INTEGER(ROWS_PRECISION);
    const bool is_lone =
        ggml_is_quantized(SRC(0)->type) && (SRC(1)->ne[1] == 1 || job->node->op != GGML_OP_MUL_MAT);
    RECIPE->is_exact |= wanted && SRC(0)->type != GGML_TYPE_F32 &&
                        wanted <= (is_lone ? PRECISION_F16 : GGML_PREC_F32);
}

/* Tensor cores want both factors in 16 bits, and ggml's own back ends round many rows so too. */
static value round_like(op_job *job, value x, const ggml_tensor *own, const ggml_tensor *partner)
{
    const bool rounds = own->type == GGML_TYPE_F32 && own->ne[1] > FEW_ROWS &&
                        (partner->type == GGML_TYPE_F16 || partner->type == GGML_TYPE_BF16);
    return rounds ? MAP_TO(dtype_of(partner->type), "x", x) : x;
}

/* Here the map fuses into what gives the rows. Models ask for f32 sums where a half would overflow.
 */
static value round_for_product(op_job *job, value x)
{
    const int wanted = INTEGER(ROWS_PRECISION);
    if (!ggml_is_quantized(SRC(0)->type))
        return wanted || INTEGER(SUM_PRECISION) ? x : round_like(job, x, SRC(1), SRC(0));
    const bool needs_range = wanted == PRECISION_BF16 || (!wanted && INTEGER(SUM_PRECISION));
    if (SRC(1)->type != GGML_TYPE_F32 || wanted == GGML_PREC_F32 ||
        SRC(1)->ne[1] <= (needs_range ? FEW_ROWS : FEW_ROWS_BY_BLOCKS))
        return x;
    return MAP_TO(needs_range ? CLF_BF16 : CLF_F16, "x", x);
}

/* In ggml the weights come first, and neighbouring matrices of the other operand share one. */
static value product(op_job *job)
{
    const value convolved = job->node->op == GGML_OP_MUL_MAT ? product_as_conv(job) : 0;
    if (convolved)
        return convolved;
    const int64_t *w = SRC(0)->ne, *x = SRC(1)->ne;
    shape weights = shape_of(SRC(0)), rows = shape_of(SRC(1));
    if (ggml_is_matrix(SRC(0))) {
        weights = SHAPE(w[1], w[0]);
    } else if ((w[2] > 1 && w[2] != x[2]) || (w[3] > 1 && w[3] != x[3])) {
        weights = SHAPE(w[3], 1, w[2], 1, w[1], w[0]);
        rows = SHAPE(w[3], x[3] / w[3], w[2], x[2] / w[2], x[1], x[0]);
        job->shape = rows;
        job->shape.dims[4] = job->node->ne[1];
        job->shape.dims[5] = job->node->ne[0];
    }
    note_precision(job);
    value a = READ_AS(SRC(1), rows);
    if (job->node->op == GGML_OP_MUL_MAT)
        a = round_for_product(job, a);
    return OP("matmul", CLF_INPUTS(a, READ_AS(SRC(0), weights)),
              CLF_ATTRS(CLF_NUMBERS(job->detail, 1)), .dtype = job->dtype);
}

/* An id of -1 gives zeros. */
static value product_by_experts(op_job *job)
{
    const int64_t *w = SRC(0)->ne, used = SRC(2)->ne[0], tokens = SRC(2)->ne[1];
    view rows = view_of(SRC(1));
    if (!view_reshape(&rows, SHAPE(tokens, SRC(1)->ne[1], 1, w[0]), &rows))
        return refuse(job->work);
    note_precision(job);
    const value a = read_repeated(job, rows, SHAPE(tokens, used, 1, w[0]));
    job->shape = SHAPE(tokens, used, 1, w[1]);
    const value experts = READ_AS(SRC(0), SHAPE(w[2], w[1], w[0])),
                ids = READ_AS(SRC(2), SHAPE(tokens, used));
    const value y = OP("matmul", CLF_INPUTS(a, experts, ids), CLF_ATTRS(CLF_NUMBERS("trans_b", 1)),
                       .dtype = CLF_F32);
    return MAP_TO(job->dtype, "where(id < 0, 0, y)", READ_AS(SRC(2), SHAPE(tokens, used, 1, 1)), y);
}

/* Attention can rotate its own queries, if no transpose comes between. */
static value read_few_queries(op_job *job, const ggml_tensor *q)
{
    const ggml_tensor *root = root_of(q);
    const bool is_transposed = q->ne[0] == root->ne[0] && q->ne[1] == root->ne[2] &&
                               q->ne[2] == root->ne[1] && q->ne[3] == root->ne[3] &&
                               q->nb[0] == root->nb[0] && q->nb[1] == root->nb[2] &&
                               q->nb[2] == root->nb[1] && q->nb[3] == root->nb[3];
    recipe_call rope;
    if (!is_transposed || root->op != GGML_OP_ROPE ||
        !recipe_find_op(RECIPE, READ(root), "rope", &rope))
        return READ(q);
    rope.operands[0] = TRANSPOSE(rope.operands[0], 0, 2, 1, 3);
    rope.operands[1] = RESHAPE(rope.operands[1], SHAPE(q->ne[1]));
    return recipe_append(RECIPE, rope);
}

static value attention(op_job *job)
{
    const ggml_tensor *q = SRC(0), *k = SRC(1), *mask = SRC(3);
    value operands[5] = {q->ne[1] <= FEW_ROWS ? read_few_queries(job, q)
                                              : round_like(job, READ(q), q, k),
                         READ(k), READ(SRC(2))};
    size_t count = 3;
    if (mask)
        operands[count++] =
            read_mask(job, mask, SHAPE(q->ne[3], q->ne[2], q->ne[1], k->ne[1]), REAL(1));
    /* Hosts round a cache's length up, and hide the rest. A step of decoding then need not read
     * that. */
    if (mask && q->ne[1] <= FEW_ROWS)
        operands[count++] =
            RESHAPE(REDUCE(CLF_I32, "max",
                           MAP_TO(CLF_I32, "where(mask == -inf, 0, index(3) + 1)", operands[3]), 0,
                           1, 2, 3),
                    SHAPE(1));
    const clf_attr attrs[] = {CLF_NUMBERS("scale", REAL(0)), CLF_NUMBERS("soft_cap", REAL(2))};
    const value heads = OP("attention", .inputs = operands, .input_count = count, .attrs = attrs,
                           .attr_count = REAL(2) != 0 ? 2 : 1, .dtype = job->dtype);
    return TRANSPOSE(heads, 0, 2, 1, 3);
}

/* A rope's parameters. */
enum {
    DIMS = 1,
    MODE,
    KEEPS_FRACTIONS,
    CONTEXT,
    BASE,
    SCALE,
    BLEND,
    GAIN,
    FAST_TURNS,
    SLOW_TURNS,
    SECTIONS,
    OFFSET = 15
};

/* The pair that turns so often over the context of training. */
static double pair_with_turns(const op_job *job, double turns)
{
    return INTEGER(DIMS) * log(INTEGER(CONTEXT) / (turns * 2 * acos(-1))) /
           (2 * log((double)REAL(BASE)));
}

/* For each pair, what multiplies its scaled frequency; or 0 for nothing. YaRN leaves the fast pairs
 * unscaled. */
static value find_factors(op_job *job, bool is_backward)
{
    const shape pairs = SHAPE(INTEGER(DIMS) / 2);
    if (!SRC(2) && REAL(BLEND) == 0 && !is_backward)
        return 0;
    const value divisors =
        SRC(2) ? read_view(job->work, view_narrowed(view_of(SRC(2)), 3, 0, pairs.dims[0]), pairs)
               : SCALAR(1);
    const value factors =
        MAP_OVER(pairs, CLF_F32, is_backward ? "-1 / divisor" : "1 / divisor", divisors);
    if (REAL(BLEND) == 0)
        return factors;
    const double fast = pair_with_turns(job, REAL(FAST_TURNS)),
                 slow = pair_with_turns(job, REAL(SLOW_TURNS));
    const double low = fmax(INTEGER(KEEPS_FRACTIONS) ? fast : floor(fast), 0);
    const double high = fmin(INTEGER(KEEPS_FRACTIONS) ? slow : ceil(slow), INTEGER(DIMS) - 1);
    return MAP("factor * (1 + gain * (1 - clamp((index(0) - low) / width, 0, 1)))", factors,
               SCALAR(REAL(BLEND) * (1.0 / REAL(SCALE) - 1)), SCALAR(low),
               SCALAR(fmax(high - low, 0.001)));
}

/* A token has four positions, and each pair takes one of them, by the section that it falls in. */
static value rotate_by_sections(op_job *job, value x, value factors)
{
    const int32_t *sections = &INTEGER(SECTIONS);
    const int64_t pairs = INTEGER(DIMS) / 2, tokens = job->node->ne[2];
    const value place = MAP_OVER(SHAPE(pairs), CLF_I32, "index(0) % total",
                                 SCALAR(sections[0] + sections[1] + sections[2] + sections[3]));
    const value section = MAP_TO(
        CLF_I32,
        INTEGER(MODE) == GGML_ROPE_TYPE_IMROPE
            ? "where(i < 3 * where(i % 3 == 0, time, where(i % 3 == 1, height, width)), i % 3, 3)"
            : "(i >= time) + (i >= time + height) + (i >= time + height + width)",
        place, SCALAR(sections[0]), SCALAR(sections[1]), SCALAR(sections[2]));
    const value positions =
        OP("gather", CLF_INPUTS(TRANSPOSE(READ_AS(SRC(1), SHAPE(4, tokens, 1)), 1, 2, 0), section),
           CLF_ATTRS(CLF_NUMBERS("axis", 2)));
    const value angles =
        MAP("position * scale * factor * pow(base, -index(2) / pairs)", positions,
            SCALAR(REAL(SCALE)), factors ? factors : SCALAR(1), SCALAR(REAL(BASE)), SCALAR(pairs));
    const value cosines = MAP("cos(x)", angles), sines = MAP("sin(x)", angles);
    const value first = SLICE(x, 3, 0, pairs), second = SLICE(x, 3, pairs, pairs);
    return CONCAT(3, MAP("x * c - y * s", first, cosines, second, sines),
                  MAP("x * s + y * c", first, sines, second, cosines));
}

static value rope(op_job *job)
{
    const int mode = INTEGER(MODE);
    const int64_t dims = INTEGER(DIMS), first = INTEGER(OFFSET),
                  rest = job->node->ne[0] - first - dims;
    const bool has_sections = mode == GGML_ROPE_TYPE_MROPE || mode == GGML_ROPE_TYPE_IMROPE;
    if (!has_sections && mode != 0 && mode != GGML_ROPE_TYPE_NEOX)
        return refuse(job->work);
    const double gain = REAL(GAIN) * (REAL(BLEND) != 0 ? 1 - 0.1 * log((double)REAL(SCALE)) : 1);
    const bool takes_all = !first && (!rest || (gain == 1 && !has_sections));
    const value whole = READ(SRC(0)), factors = find_factors(job, job->detail != NULL);
    value x = takes_all ? whole : SLICE(whole, 3, first, dims);
    if (has_sections)
        x = rotate_by_sections(job, x, factors);
    else
        x = OP("rope", .inputs = (value[]){x, READ_AS(SRC(1), SHAPE(job->node->ne[2], 1)), factors},
               .input_count = factors ? 3 : 2,
               CLF_ATTRS(CLF_NUMBERS("base", REAL(BASE)), CLF_NUMBERS("scale", REAL(SCALE)),
                         CLF_NUMBERS("dims", (double)dims), CLF_NUMBERS("interleaved", mode == 0)),
               .dtype = job->dtype);
    if (gain != 1)
        x = MAP_TO(job->dtype, "x * gain", x, SCALAR(gain));
    return takes_all ? x
                     : CONCAT(3, SLICE(whole, 3, 0, first), x, SLICE(whole, 3, first + dims, rest));
}

/* The parameters of a product say how coarse it may be, and what its weights are known to hold. */
const op_entry product_ops[] = {{"MUL_MAT", product, 2, 4, "trans_b"},
                                {"OUT_PROD", product, 2, 0, "trans_a"},
                                {"MUL_MAT_ID", product_by_experts, 3, 4, NULL},
                                {"FLASH_ATTN_EXT", attention, 4, 5, NULL},
                                {"ROPE", rope, 3, 16, NULL},
                                {"ROPE_BACK", rope, 3, 16, "backward"},
                                {0}};
