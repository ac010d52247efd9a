/* One launch of a reduction, and how its work is shared out. */
#include "lower/reduction.h"

#include "lower/team.h"

/* A turn is one vector taken in by one work-item. MAX_TURNS bounds the rounding error of a running
 * sum, and below WORTH_SPLITTING turns another pass costs more than it saves. */
enum { LOADS_IN_FLIGHT = 4, MIN_SPLIT_TURNS = 8, WORTH_SPLITTING = 32, MAX_TURNS = 128 };
enum { BUSY_GPU_ITEMS = 512, BUSY_CPU_ITEMS = 4 }; /* For each compute unit. */

/* Vectors lie along the innermost axis. If that is kept, a block holds `columns` of them side by
 * side, each with its own team. */
typedef struct sharing {
    bool along; /* The innermost axis is summed. */
    int width;
    int64_t columns, team, largest_group;
    int64_t even_turns; /* For each work-item, if the whole device shared the work. */
} sharing;

int clf_slot_count(statistic kind)
{
    if (kind == STATISTIC_MOMENTS)
        return MAX_SLOTS;
    return kind == STATISTIC_ARGMAX || kind == STATISTIC_EXPONENTIALS ? 2 : 1;
}

/* `gathered` is the number of elements in each statistic. */
static sharing share_out(const builder *build, const reduction *job, int64_t gathered)
{
    const view *in = &job->inputs[0];
    const int inner = in->shape.rank - 1;
    const int64_t inner_size = in->shape.dims[inner];
    sharing share = {.along = job->axes & AXIS(inner), .columns = 1};
    share.width = lanes_for(build, in, size_for_lanes(&in->shape, inner));
    /* Short rows that start anywhere are best read an element at a time by neighbouring items. */
    if (works_in_teams(build) && share.along && inner_size < (int64_t)WARP_ITEMS * share.width &&
        inner_size % share.width)
        share.width = 1;
    const int slot_bytes = (share.along ? 1 : share.width) * dtype_bytes(computed_type(in->dtype));
    /* Only half of a team writes to local memory. */
    share.largest_group = largest_team(build, clf_slot_count(job->kind) * slot_bytes / 2);

    const int64_t turns = share.along ? ceil_div(gathered, share.width) : gathered;
    const int64_t busy = (int64_t)build->limits->compute_units *
                         (works_in_teams(build) ? BUSY_GPU_ITEMS : BUSY_CPU_ITEMS);
    const int64_t vectors = clf_shape_count(&in->shape) / share.width;
    share.even_turns = clamp64(ceil_pow2(vectors / max64(busy, 1)), 1, MAX_TURNS);

    int64_t wanted = ceil_pow2(ceil_div(turns, min64(share.even_turns, WORTH_SPLITTING)));
    if (share.along)
        wanted = max64(wanted, WARP_ITEMS);
    else
        share.columns = min64(ceil_pow2(ceil_div(inner_size, share.width)),
                              clamp64(share.largest_group / 8, 1, WARP_ITEMS));
    share.team = min64(min64(wanted, floor_pow2(turns / LOADS_IN_FLIGHT)),
                       share.largest_group / share.columns);
    return share;
}

int64_t clf_reduce_pass_capacity(const builder *build, const reduction *job)
{
    const int64_t gathered = clf_count_along(&job->inputs[0].shape, job->axes);
    const sharing share = share_out(build, job, gathered);
    const int64_t each_turn = share.team * (share.along ? share.width : 1);
    if (gathered <= each_turn * max64(share.even_turns, WORTH_SPLITTING))
        return gathered;
    return each_turn * max64(share.even_turns, share.team > 1 ? MIN_SPLIT_TURNS : WORTH_SPLITTING);
}

/* Drops the axes that are summed whole, and notes where each other axis goes. */
static shape result_axes(const reduction *job, const target *result, reach *reaches)
{
    shape dims = {0};
    for (int i = 0; i < result->shape.rank; i++) {
        if (result->shape.dims[i] == 1 && (job->axes & AXIS(i)))
            continue;
        reaches[i] = reach_axis(dims.rank);
        dims.dims[dims.rank++] = result->shape.dims[i];
    }
    return dims.rank ? dims : SHAPE(1);
}

static void add_summed_axes(stage *kernel, const shape *dims, const int64_t *lengths,
                            reach *reaches)
{
    for (int i = 0; i < dims->rank; i++) {
        if (lengths[i] == 1)
            continue;
        const int summed = clf_stage_sum_axis(kernel, lengths[i]);
        if (lengths[i] == dims->dims[i]) {
            reaches[i] = reach_axis(summed);
            continue;
        }
        clf_stage_define(kernel, "PART_AXIS", reaches[i].axis[0]);
        clf_stage_number(kernel, "PARTED_SIZE", dims->dims[i], axis_changes(dims, i));
        reaches[i] = reach_window(reaches[i].axis[0], lengths[i], summed, 1, 0);
    }
    if (kernel->space.rank == kernel->target.shape.rank)
        clf_stage_sum_axis(kernel, 1);
}

static void add_operands(builder *build, stage *kernel, const reduction *job, const reach *reaches,
                         const slot_targets *results)
{
    for (int i = 0; i < job->input_count; i++)
        clf_stage_reached_operand(kernel, BUILD_NAME(build, "in%d", i), &job->inputs[i], reaches);
    for (int i = 1; i < results->count; i++) {
        const view slot = clf_view_as(&results->slots[i].views[0], &kernel->target.shape);
        clf_stage_aligned_operand(kernel, BUILD_NAME(build, "slot%d", i), &slot)->written = true;
    }
}

static void arrange_work(const builder *build, stage *kernel, const reduction *job)
{
    const int result_rank = kernel->target.shape.rank;
    const view *in = &job->inputs[0];
    const sharing share =
        share_out(build, job, clf_count_along(&kernel->space, ~(AXIS(result_rank) - 1)));
    const int vector_axis = share.along ? kernel->space.rank - 1 : result_rank - 1;
    if (share.along) {
        kernel->grain[vector_axis] = share.width;
    } else {
        kernel->lanes = share.width;
        kernel->lane_axis = vector_axis;
        kernel->block[vector_axis] = share.width * share.columns;
    }
    kernel->order = clf_order_row_major();
    kernel->block_items = share.columns * share.team;
    if (works_in_teams(build))
        kernel->group_size = max64(kernel->block_items, share.largest_group / 2);
    const bool batched = works_in_teams(build) && clf_build_is_plain(build, in);
    clf_stage_define(kernel, "ALONG", share.along);
    clf_stage_define(kernel, "RAGGED",
                     share.along && in->shape.dims[in->shape.rank - 1] % share.width);
    clf_stage_define(kernel, "VECTOR_AXIS", vector_axis);
    clf_stage_define(kernel, "WIDTH", share.width);
    clf_stage_define(kernel, "COLUMNS", share.columns);
    clf_stage_define(kernel, "BATCH", batched ? LOADS_IN_FLIGHT : 1);
}

void clf_reduce_pass(builder *build, const reduction *job, const int64_t *lengths,
                     const slot_targets *results, bool finishes)
{
    reach reaches[MAX_AXES] = {0};
    const shape dims = result_axes(job, &results->slots[0], reaches);
    target result;
    clf_target_reshape(build, &results->slots[0], &dims, &result);

    stage kernel;
    clf_stage_start(build, &kernel, "reduce.cl", &result);
    add_summed_axes(&kernel, &job->inputs[0].shape, lengths, reaches);
    add_operands(build, &kernel, job, reaches, results);
    arrange_work(build, &kernel, job);
    kernel.label = finishes ? "total" : "partial";
    kernel.carries = clf_slot_count(job->kind);
    clf_stage_define(&kernel, "STATISTIC", job->kind);
    clf_stage_define(&kernel, "SLOTS", kernel.carries);
    clf_stage_define(&kernel, "OF_PARTIALS", job->of_partials);
    clf_stage_define(&kernel, "FINISHES", finishes);
    kernel.integer_carries = dtype_is_integer(job->inputs[0].dtype);
    kernel.integer_value = kernel.integer_carries || (finishes && job->kind == STATISTIC_ARGMAX);
    const bool divides = finishes && job->divisor;
    clf_stage_number(&kernel, "DIVISOR", divides ? job->divisor : 1,
                     divides && job->inputs[0].shape.changing & job->axes);
    clf_stage_define_float(&kernel, "EPS", finishes ? job->eps : 0);
    clf_stage_add(build, &kernel);
}
