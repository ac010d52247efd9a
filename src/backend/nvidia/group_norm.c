#include "backend/nvidia/nvidia.h"

#include "backend/nvidia/tensor_map.h"
#include "lower/team.h"

/* MOST_KEPT vectors fit in the registers that a work-item of so large a group has spare. */
enum { MOST_ITEMS = 512, MOST_KEPT = 12, COPIES_AHEAD = 8, FEWEST_TURNS = 2 };
/* Beyond these, running sums lose digits, and the exchange takes longer to read than it saves. */
enum { MOST_TURNS = 1024, MOST_ENTRIES = 1 << 14 };
enum { MOMENT_BYTES = 12, ENTRY_FLOATS = 4, MOST_POLLS = 9 };

/* The words are those of templates/nvidia/group_norm.cl. */
typedef struct held_norm {
    view x; /* Dense, of rank 3. */
    target result;
    bool channels_last, changes;
    int lanes;
    int64_t samples, positions, columns, groups, run;
    int64_t rows, items, parts, slots, kept;
} held_norm;

static bool is_dense(const view *in)
{
    view flat;
    return clf_view_reshape(in, &SHAPE(clf_shape_count(&in->shape)), &flat) && flat.strides[0] == 1;
}

/* Where channels are not last, each group is a sample of its own, one vector wide. */
static bool find_samples(builder *build, const lowering *op, held_norm *norm)
{
    const view *x = &op->inputs[0];
    const int64_t batch = x->shape.dims[0], channels = x->shape.dims[1],
                  pixels = clf_shape_count(&x->shape) / batch / channels;
    const shape flat = SHAPE(batch, channels, pixels);
    if (!clf_view_reshape(x, &flat, &norm->x) ||
        !clf_target_reshape(build, &op->results[0], &flat, &norm->result))
        return false;
    const int64_t groups = op->settings->norm.groups, in_group = channels / groups;
    norm->lanes = VECTOR_BYTES / dtype_bytes(x->dtype);
    norm->channels_last = !is_dense(&norm->x);
    norm->changes = x->shape.changing != 0;
    if (norm->channels_last) {
        norm->x = clf_view_swap(&norm->x, 1, 2);
        norm->result = clf_target_permute(build, &norm->result, (int[]){0, 2, 1});
    }
    norm->samples = norm->channels_last ? batch : batch * groups;
    norm->groups = norm->channels_last ? groups : 1;
    norm->columns = norm->channels_last ? channels / norm->lanes : 1;
    norm->positions = norm->channels_last ? pixels : in_group * pixels / norm->lanes;
    norm->run = norm->channels_last ? min64(in_group & -in_group, norm->lanes) : norm->lanes;
    return is_dense(&norm->x) && norm->x.shape.dims[2] % norm->lanes == 0 &&
           clf_build_alignment(build, &norm->x) >= norm->lanes &&
           clf_target_lane_axis(build, &norm->result) == 2;
}

/* As many samples at a time as the SMs can hold, and all SMs at work on them. */
static bool share_out(const builder *build, held_norm *norm)
{
    norm->rows = MOST_ITEMS / norm->columns;
    norm->items = round_up(norm->rows * norm->columns, WARP_ITEMS);
    if (!norm->rows || norm->groups > norm->items || norm->positions < FEWEST_TURNS * norm->rows)
        return false;
    const int64_t runs = norm->rows * (norm->columns * norm->lanes / norm->run + 1);
    const int64_t most_slots =
        (HOPPER_LOCAL_BYTES - (runs + norm->groups) * MOMENT_BYTES) / (norm->items * VECTOR_BYTES);
    const int64_t sms = build->limits->compute_units;
    const int64_t needed = ceil_div(norm->positions, norm->rows * (most_slots + MOST_KEPT));
    const int64_t waves = ceil_div(norm->samples, max64(sms / needed, 1));
    const int64_t useful =
        min64(norm->positions / (FEWEST_TURNS * norm->rows), MOST_ENTRIES / norm->groups);
    norm->parts = clamp64(sms / ceil_div(norm->samples, waves), 1, useful);
    const int64_t turns = ceil_div(norm->positions, norm->parts * norm->rows);
    norm->slots = min64(turns, most_slots);
    norm->kept = min64(turns - norm->slots, MOST_KEPT);
    /* Three classes serve all sizes. */
    if (norm->changes) {
        norm->slots = min64(turns <= COPIES_AHEAD ? COPIES_AHEAD : most_slots, most_slots);
        norm->kept = norm->kept ? min64(MOST_KEPT, most_slots) : 0;
    }
    return turns <= MOST_TURNS;
}

/* See templates/nvidia/norm_exchange.cl. */
static view add_exchange(builder *build, const held_norm *norm)
{
    const int64_t entries =
        norm->samples * norm->groups * (norm->parts + 1) + (int64_t)MOST_POLLS * WARP_ITEMS;
    const int64_t floats = entries * ENTRY_FLOATS + norm->samples * norm->parts;
    return clf_build_state(build, &SHAPE(round_up(floats, ENTRY_FLOATS)));
}

static void define_sizes(const builder *build, stage *kernel, const held_norm *norm)
{
    clf_stage_define(kernel, "CHANNELS_LAST", norm->channels_last);
    const int64_t lines = norm->parts * norm->rows;
    clf_stage_number(kernel, "TURNS", norm->positions / lines, norm->changes);
    clf_stage_number(kernel, "SPARE_ROWS", norm->positions % lines, norm->changes);
    clf_stage_define(kernel, "COLUMNS", norm->columns);
    clf_stage_define(kernel, "GROUPS", norm->groups);
    clf_stage_define(kernel, "RUN", norm->run);
    clf_stage_define(kernel, "ROWS", norm->rows);
    clf_stage_number(kernel, "PARTS", norm->parts, norm->changes);
    clf_stage_define(kernel, "IS_SHARED", norm->parts > 1);
    const int64_t team = min64(floor_pow2(norm->items / norm->groups), WARP_ITEMS);
    clf_stage_define(kernel, "TEAM", team);
    if (norm->parts > 1) {
        clf_stage_define(kernel, "FEW_PARTS", 2 * team);
        clf_stage_define(
            kernel, "POLLS_AT_ONCE",
            min64(ceil_div(norm->changes ? build->limits->compute_units : norm->parts, team),
                  MOST_POLLS));
    }
    clf_stage_define(kernel, "SLOTS", norm->slots);
    clf_stage_define(kernel, "KEPT", norm->kept);
    clf_stage_define(kernel, "AHEAD", min64(norm->slots, COPIES_AHEAD));
}

static bool add_stage(builder *build, const lowering *op, const held_norm *norm)
{
    const view exchange = norm->parts > 1 ? add_exchange(build, norm) : norm->x;
    if (!clf_build_is_plain(build, &exchange))
        return false;
    stage kernel;
    clf_stage_start(build, &kernel, "nvidia/group_norm.cl", &norm->result);
    clf_stage_vectorise(build, &kernel, norm->lanes);
    kernel.order = clf_order_row_major();
    kernel.label = "held";
    kernel.group_size = norm->items;
    kernel.fixed_items = norm->samples * norm->parts * norm->items;
    kernel.whole = ~0U;
    kernel.ignores_group_limit = true;
    kernel.rewrite = build->options->core->rewrite;
    clf_stage_aligned_operand(&kernel, "x", &norm->x)->is_opaque = true;
    if (norm->parts > 1) {
        stage_operand *entries = clf_stage_operand(&kernel, "exchange", &exchange);
        entries->written = entries->is_opaque = true;
    }
    const int64_t channels = op->inputs[0].shape.dims[1];
    clf_stage_norm_weights(&kernel, op,
                           norm->channels_last ? &SHAPE(1, 1, channels) : &SHAPE(1, channels, 1));
    define_sizes(build, &kernel, norm);
    clf_stage_define_float(&kernel, "EPS", op->settings->norm.eps);
    return clf_stage_try(build, &kernel);
}

bool clf_hopper_group_norm(builder *build, const lowering *op)
{
    held_norm norm;
    return build->limits->max_work_group >= MOST_ITEMS &&
           clf_build_is_plain(build, &op->inputs[0]) &&
           clf_target_is_plain(build, &op->results[0]) && find_samples(build, op, &norm) &&
           share_out(build, &norm) && add_stage(build, op, &norm);
}
