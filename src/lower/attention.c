/* Attention that no back end fuses is two products and a softmax, a block of queries at a time. */
#include "base/integer.h"
#include "lower/backend.h"
#include "lower/row.h"

enum { MAX_BLOCK_SCORES = 1 << 23 };

/* Broadcasts to the leading axes of `dims`, followed by `rows` and `columns`. */
static view as_matrices(const view *in, shape dims, int64_t rows, int64_t columns)
{
    dims.dims[dims.rank - 2] = rows;
    dims.dims[dims.rank - 1] = columns;
    return clf_view_broadcast(in, &dims);
}

/* Gives the heads an axis of their own within each group. Those that are shared are broadcast along
 * it. */
static view in_groups(const view *in, int64_t group, bool is_shared)
{
    const int heads = in->shape.rank - 3;
    view out = *in;
    for (int axis = out.shape.rank++; axis > heads; axis--) {
        out.shape.dims[axis] = in->shape.dims[axis - 1];
        out.strides[axis] = in->strides[axis - 1];
    }
    out.shape.dims[heads + 1] = group;
    out.strides[heads + 1] *= !is_shared;
    out.shape.dims[heads] /= is_shared ? 1 : group;
    out.strides[heads] *= is_shared ? 1 : group;
    return out;
}

static void group_heads(builder *build, attention *job)
{
    const int64_t group = job->settings.group;
    view *const all[] = {&job->k,    &job->v,       &job->q,
                         &job->mask, &job->lengths, &job->rotation.positions};
    for (int i = 0; i < COUNT_OF(all); i++)
        if (all[i]->shape.rank)
            *all[i] = in_groups(all[i], group, i < 2);
    const shape dims = in_groups(job->result.views, group, false).shape;
    (void)clf_target_reshape(build, &job->result, &dims, &job->result);
    job->query_axis++;
}

static view lengths_by_row(const view *given, const shape *result)
{
    view lengths = *given;
    memset(lengths.strides, 0, sizeof lengths.strides);
    lengths.strides[0] = clf_shape_count(&given->shape) > 1 ? given->strides[0] : 0;
    lengths.shape = *result;
    lengths.shape.dims[result->rank - 2] = lengths.shape.dims[result->rank - 1] = 1;
    return lengths;
}

static attention describe(builder *build, const lowering *op)
{
    const shape *key_shape = &op->inputs[1].shape, *dims = &op->results[0].shape;
    attention job = {.masked = op->settings->attention.mask,
                     .settings = op->settings->attention,
                     .result = op->results[0],
                     .query_axis = dims->rank - 2,
                     .queries = dims->dims[dims->rank - 2],
                     .keys = key_shape->dims[key_shape->rank - 2],
                     .depth = key_shape->dims[key_shape->rank - 1],
                     .value_depth = dims->dims[dims->rank - 1]};
    shape shared = *dims;
    if (job.settings.group > 1)
        shared.dims[dims->rank - 3] /= job.settings.group;
    job.q = as_matrices(&op->inputs[0], *dims, job.queries, job.depth);
    job.k = as_matrices(&op->inputs[1], shared, job.keys, job.depth);
    job.v = as_matrices(&op->inputs[2], shared, job.keys, job.value_depth);
    if (job.masked)
        job.mask = as_matrices(&op->inputs[job.settings.mask], *dims, job.queries, job.keys);
    if (job.settings.lengths)
        job.lengths = lengths_by_row(&op->inputs[job.settings.lengths], dims);
    if (op->extras) {
        job.rotation = op->extras->rotation;
        job.rotation.positions = as_matrices(&job.rotation.positions, *dims, job.queries, 1);
    }
    if (job.settings.group > 1)
        group_heads(build, &job);
    /* No query sees the rest of a cache. */
    if (job.settings.causal)
        job.keys = clamp64(job.queries + job.settings.causal_shift, 0, job.keys);
    job.k.shape.dims[job.query_axis] = job.v.shape.dims[job.query_axis] = job.keys;
    job.mask.shape.dims[job.query_axis + 1] = job.keys;
    return job;
}

void clf_stage_key_range(stage *kernel, const attention *job, int query_axis, int key_axis)
{
    const attention_settings *settings = &job->settings;
    clf_stage_define(kernel, "QUERY_AXIS", query_axis);
    clf_stage_define(kernel, "KEY_AXIS", key_axis);
    if (settings->causal)
        clf_stage_parameter(kernel, "causal_shift", settings->causal_shift);
    if (settings->window)
        clf_stage_define(kernel, "WINDOW", settings->window);
    if (!settings->lengths)
        return;
    clf_stage_aligned_operand(kernel, "lengths", &job->lengths)->reach[query_axis] = (reach){0};
    clf_stage_define(kernel, "ALIGNS_ENDS", settings->aligns_ends);
}

int clf_stage_start_attention(builder *build, stage *kernel, const char *template_name,
                              const attention *job)
{
    clf_stage_start(build, kernel, template_name, &job->result);
    const int key_axis = clf_stage_sum_axis(kernel, job->keys);
    kernel->lane_axis = job->query_axis + 1;
    kernel->order = clf_order_row_major();
    kernel->varying = AXIS(job->query_axis) | AXIS(key_axis);
    kernel->flops = 2.0 * (double)clf_shape_count(&kernel->space) / (double)job->value_depth *
                    (double)(job->depth + job->value_depth);
    clf_stage_key_range(kernel, job, job->query_axis, key_axis);
    clf_stage_define_float(kernel, "SCALE", job->settings.scale);
    if (job->settings.soft_cap != 0)
        clf_stage_define_float(kernel, "SOFT_CAP", job->settings.soft_cap);
    clf_stage_define_float(kernel, "HIDING_MASK", HIDING_MASK);
    return key_axis;
}

/* The scratch that every block of queries uses in turn. It holds at most half of the rows. */
typedef struct score_block {
    view scores, weights;
    view visible; /* Like the scores if there are lengths; else [queries, keys], if causal. */
    view sums;    /* Of the weighted values, if any key can be hidden. */
} score_block;

static bool has_range(const attention *job)
{
    return job->settings.causal || job->settings.lengths;
}

/* Each block reads all keys and values, so it should have about as many rows as they are deep. */
static int64_t block_rows(const attention *job)
{
    return max64(MAX_BLOCK_SCORES / job->keys, max64(job->depth, 1));
}

static score_block make_block(builder *build, const attention *job)
{
    shape dims = job->result.shape;
    dims.dims[job->query_axis + 1] = job->keys;
    const int64_t rows = clf_shape_count(&job->result.shape) / job->value_depth;
    int64_t room = min64(block_rows(job), ceil_div(rows, 2));
    for (int axis = job->query_axis; axis >= 0; axis--) {
        const int64_t blocks = ceil_div(dims.dims[axis], max64(room, 1));
        dims.dims[axis] = ceil_div(dims.dims[axis], blocks);
        room /= dims.dims[axis];
    }
    /* Weights of the values' type let tensor cores take the second product. */
    const axis_order order = clf_order_row_major();
    score_block block = {.scores = clf_build_scratch(build, &dims, CLF_F32, order)};
    block.weights = clf_build_scratch(build, &dims, decoded_type(job->v.dtype), order);
    const shape matrix = SHAPE(dims.dims[job->query_axis], job->keys);
    if (has_range(job))
        block.visible =
            clf_build_scratch(build, job->settings.lengths ? &dims : &matrix, CLF_F16, order);
    dims.dims[job->query_axis + 1] = job->value_depth;
    if (has_range(job) || job->masked)
        block.sums = clf_build_scratch(build, &dims, CLF_F32, order);
    return block;
}

static void mark_visible(builder *build, const attention *job, const view *visible)
{
    stage kernel;
    clf_stage_start(build, &kernel, "visible_keys.cl", clf_into(build, visible));
    const int query = job->settings.lengths ? job->query_axis : 0;
    kernel.label = "causal";
    kernel.varying = AXIS(query) | AXIS(query + 1);
    clf_stage_key_range(&kernel, job, query, query + 1);
    clf_stage_add(build, &kernel);
}

/* A product multiplies a hidden value by 0, which is not enough if it is NaN or infinite. */
static void drop_hidden_values(builder *build, const attention *job, const score_block *block)
{
    stage kernel;
    clf_stage_start(build, &kernel, "hidden_values.cl", &job->result);
    const int query = job->query_axis, key = clf_stage_sum_axis(&kernel, job->keys);
    clf_stage_aligned_operand(&kernel, "sums", &block->sums);
    clf_stage_aligned_operand(&kernel, "scores", &block->scores)->reach[query + 1] =
        reach_axis(key);
    clf_stage_aligned_operand(&kernel, "weights", &block->weights)->reach[query + 1] =
        reach_axis(key);
    clf_stage_aligned_operand(&kernel, "v", &job->v)->reach[query] = reach_axis(key);
    clf_stage_vectorise(build, &kernel, TEXEL_LANES);
    clf_stage_define_float(&kernel, "HIDING_MASK", HIDING_MASK);
    kernel.label = "hidden values";
    kernel.varying = AXIS(query) | AXIS(key);
    kernel.carries = 1;
    clf_stage_add(build, &kernel);
}

static const char *score_formula(builder *build, const attention *job)
{
    const char *score = BUILD_NAME(build, "acc * %s", clf_number_name(job->settings.scale).text);
    if (job->settings.soft_cap != 0)
        score =
            BUILD_NAME(build, "%s * tanh(%s / %s)", clf_number_name(job->settings.soft_cap).text,
                       score, clf_number_name(job->settings.soft_cap).text);
    if (job->masked && job->mask.dtype == CLF_BOOL)
        score = BUILD_NAME(build, "where(mask, %s, -inf)", score);
    else if (job->masked)
        score = BUILD_NAME(build, "where(mask <= %s, mask, %s + mask)",
                           clf_float_name(HIDING_MASK).text, score);
    return has_range(job) ? BUILD_NAME(build, "where(visible, %s, -inf)", score) : score;
}

static void attend_block(builder *build, const attention *job, const score_block *block)
{
    if (has_range(job))
        mark_visible(build, job, &block->visible);
    const view operands[] = {block->visible, job->mask};
    const target scores = clf_target_prepend(build, clf_into(build, &block->scores),
                                             score_formula(build, job), &operands[!has_range(job)]);

    const int key_axis = job->query_axis + 1;
    const view keys = clf_view_swap(&job->k, job->query_axis, key_axis);
    clf_build_matmul(build, &job->q, &keys, &scores);
    clf_build_softmax(build, ROW_SOFTMAX, &block->scores, key_axis,
                      clf_into(build, &block->weights));
    const bool hides = has_range(job) || job->masked;
    clf_build_matmul(build, &block->weights, &job->v,
                     hides ? clf_into(build, &block->sums) : &job->result);
    if (hides)
        drop_hidden_values(build, job, block);
}

/* Cuts `axis` and those after it, up to the queries, into blocks. */
static void attend_in_blocks(builder *build, const attention *job, const score_block *block,
                             int axis)
{
    if (axis > job->query_axis) {
        attend_block(build, job, block);
        return;
    }
    const int64_t size = job->result.shape.dims[axis], step = block->scores.shape.dims[axis];
    for (int64_t start = 0; start < size; start += step) {
        const int64_t count = min64(step, size - start);
        attention part = *job;
        score_block used = *block;
        part.result = clf_target_slice(build, &job->result, axis, start, count, 1);
        part.q = clf_view_slice(&job->q, axis, start, count, 1);
        part.mask = clf_view_slice(&job->mask, axis, start, count, 1);
        used.scores = clf_view_slice(&block->scores, axis, 0, count, 1);
        used.weights = clf_view_slice(&block->weights, axis, 0, count, 1);
        used.sums = clf_view_slice(&block->sums, axis, 0, count, 1);
        if (job->settings.lengths || axis == job->query_axis)
            used.visible =
                clf_view_slice(&block->visible, job->settings.lengths ? axis : 0, 0, count, 1);
        if (axis == job->query_axis) {
            part.settings.causal_shift += start;
        } else {
            part.lengths = clf_view_slice(&job->lengths, axis, start, count, 1);
            part.k = clf_view_slice(&job->k, axis, start, count, 1);
            part.v = clf_view_slice(&job->v, axis, start, count, 1);
        }
        attend_in_blocks(build, &part, &used, axis + 1);
    }
}

void clf_lower_attention(builder *build, const lowering *op)
{
    attention job = describe(build, op);
    if (job.keys == 0) {
        clf_build_map(build, "0", NULL, &job.result);
        return;
    }
    if (op->extras) {
        RETURN_IF_BACKEND_TAKES(rotating_attention, build, &job);
        job.q = clf_build_rotated(build, &job.q, &job.rotation);
        job.rotation.settings = NULL;
    }
    RETURN_IF_BACKEND_TAKES(attention, build, &job);
    const score_block block = make_block(build, &job);
    build->shared_rows = block_rows(&job);
    attend_in_blocks(build, &job, &block, 0);
    build->shared_rows = 0;
}
