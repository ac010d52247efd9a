/* Products of a few rows on Hopper, with one work-group for each SM. */
#include "lower/dots.h"
#include "backend/nvidia/nvidia.h"
#include "backend/nvidia/tensor_map.h"

enum { WARPS = 16, TILE_COLUMNS = 16, BLOCK_ROWS = 8, MOST_QUANTISED_ROWS = 48, DEEPEST_RING = 3 };
enum { GROUP_ITEMS = 32 * WARPS };
enum { BLOCK_STEP = 256, HALF_STEP = 128, TERM_GRAIN = 16, MOST_COLUMN_BYTES = 1 << 24 };
/* Of local memory. The rest is for the rounded rows, and a chain's own. */
enum { RINGS_AND_TOTALS_BYTES = HOPPER_LOCAL_BYTES - (20 << 10) };

int64_t clf_hopper_dot_rows(const builder *build, clf_dtype b)
{
    if (build->options->math != CLF_MATH_ROUNDED || build->limits->max_work_group < GROUP_ITEMS)
        return 0;
    return dtype_is_quantised(b) ? MOST_QUANTISED_ROWS : dtype_bytes(b) == 2 ? BLOCK_ROWS : 0;
}

/* How one product's weights lie, in bytes. */
typedef struct weight_layout {
    clf_dtype dtype;
    int64_t column, step, alignment;
} weight_layout;

static int64_t step_of(clf_dtype dtype)
{
    return dtype_is_quantised(dtype) ? BLOCK_STEP : HALF_STEP;
}

static weight_layout layout_of(const view *b)
{
    const int rank = b->shape.rank;
    weight_layout made = {b->dtype, dtype_size(b->dtype, b->strides[rank - 1]),
                          .step = dtype_size(b->dtype, step_of(b->dtype))};
    int64_t bits = VECTOR_BYTES | made.column | made.step | dtype_size(b->dtype, b->offset);
    for (int i = 0; i < rank - 2; i++)
        bits |= dtype_size(b->dtype, b->strides[i]);
    made.alignment = bits & -bits;
    return made;
}

static bool layouts_match(weight_layout a, weight_layout b)
{
    return a.dtype == b.dtype && a.column == b.column && a.alignment == b.alignment;
}

static bool can_stream(const builder *build, const view *b, clf_dtype first)
{
    const int rank = b->shape.rank;
    const weight_layout layout = layout_of(b);
    return !b->shape.changing && b->strides[rank - 2] == 1 && clf_shape_count(&b->shape) &&
           b->shape.dims[rank - 2] % TERM_GRAIN == 0 && layout.column < MOST_COLUMN_BYTES &&
           !clf_build_store(build, b)->tiling.misaligned &&
           (dtype_is_quantised(first) ? dtype_is_quantised(b->dtype)
                                      : b->dtype == first && layout.alignment == VECTOR_BYTES);
}

static int64_t count_tiles(const view *b)
{
    return ceil_div(b->shape.dims[b->shape.rank - 1], TILE_COLUMNS);
}

/* Each work-group takes an even share of every product's tiles. Returns their sum. */
static int64_t share_tiles(const view *weights, int products, int64_t groups, int64_t *shares)
{
    shares[0] = ceil_div(count_tiles(weights), groups);
    int64_t sum = shares[0];
    for (int i = 1; i < products; i++)
        sum += shares[i] =
            ceil_div(count_tiles(&weights[i]), ceil_div(count_tiles(weights), shares[0]));
    return sum;
}

/* Returns the bytes for a column in the ring: an odd count of vectors, to spread them over the
 * banks. */
static int64_t define_layouts(stage *kernel, const view *weights, int products, int64_t splits)
{
    int64_t vectors = 0;
    for (int i = 0; i < products; i++) {
        const weight_layout own = layout_of(&weights[i]);
        int like = 0;
        while (!layouts_match(layout_of(&weights[like]), own))
            like++;
        clf_stage_define_at(kernel, "LIKE", i, like);
        clf_stage_define_at(kernel, "COLUMN_BYTES", i, own.column);
        clf_stage_define_at(kernel, "STEP_BYTES", i, own.step);
        clf_stage_define_at(kernel, "ALIGNMENT", i, own.alignment);
        vectors = max64(vectors,
                        ceil_div(splits * own.step + VECTOR_BYTES - own.alignment, VECTOR_BYTES));
    }
    return (vectors | 1) * VECTOR_BYTES;
}

static void share_work(builder *build, stage *kernel, const view *weights, int products)
{
    const shape *dims = &kernel->target.shape;
    const int column = dims->rank - 1, row = column - 1;
    const int64_t step = step_of(weights->dtype),
                  steps = ceil_div(kernel->space.dims[dims->rank], step),
                  splits = ceil_div(steps, ceil_div(steps, WARPS));
    const int64_t stacks = clf_shape_count(dims) / dims->dims[column] / dims->dims[row] *
                           ceil_div(dims->dims[row], kernel->block[row]);
    const int64_t tile_bytes = splits * kernel->block[row] * TILE_COLUMNS * (int64_t)sizeof(float);
    const int64_t pitch = define_layouts(kernel, weights, products, splits),
                  turn_bytes = pitch * (WARPS / splits) * TILE_COLUMNS;
    int64_t shares[1 + MOST_SIBLINGS], tiles, waves = 0;
    do
        tiles = share_tiles(weights, products,
                            max64(++waves * build->limits->compute_units / stacks, 1), shares);
    while (tiles > products && tiles * tile_bytes + 2 * turn_bytes > RINGS_AND_TOTALS_BYTES);
    kernel->block[column] = shares[0] * TILE_COLUMNS;
    for (int i = 0; i < products; i++)
        clf_stage_define_at(kernel, "TILES", i, shares[i]);
    const int64_t turns = ceil_div(steps, splits) * ceil_div(tiles, WARPS / splits),
                  room = (RINGS_AND_TOTALS_BYTES - tiles * tile_bytes) / turn_bytes;
    clf_stage_define(kernel, "STEP", step);
    clf_stage_define(kernel, "SPLITS", splits);
    clf_stage_define(kernel, "PITCH", pitch);
    clf_stage_define(kernel, "RING", min64(min64(room, turns), DEEPEST_RING));
    /* Blocks of rows that read the same weights run together. */
    kernel->order.axes[row] = column;
    kernel->order.axes[column] = row;
}

/* Each work-group would take longer over rounding this many rows than a launch takes. */
static bool rounds_apart(const dots *job)
{
    return dtype_is_quantised(job->b->dtype) && !job->picks && job->result->shape.rank == 2 &&
           job->a->shape.rank == 2 && job->result->shape.dims[0] > BLOCK_ROWS / 2;
}

static void round_rows(builder *build, stage *reader, const dots *job)
{
    const shape *dims = &job->a->shape;
    const int64_t rows = round_up(dims->dims[0], reader->block[0]),
                  steps = ceil_div(dims->dims[1], BLOCK_STEP);
    const axis_order order = clf_order_row_major();
    const view units = clf_build_scratch(build, &SHAPE(rows, steps, 2), CLF_F32, order),
               fragments =
                   clf_build_scratch(build, &SHAPE(rows * steps * BLOCK_STEP), CLF_F16, order);
    stage kernel;
    clf_stage_start(build, &kernel, "nvidia/round_rows.cl", clf_into(build, &units));
    kernel.label = "round rows";
    kernel.block[kernel.lane_axis = 2] = 0;
    kernel.block_items = GROUP_ITEMS / WARPS;
    kernel.varying = AXIS(0);
    kernel.fixed = ALL_AXES & ~AXIS(0);
    clf_stage_operand(&kernel, "a", job->a);
    if (job->extras && job->extras->has_gamma)
        clf_stage_operand(&kernel, "gamma", &job->extras->gamma);
    stage_operand *written = clf_stage_operand(&kernel, "fragments", &fragments);
    written->written = written->is_opaque = true;
    clf_stage_parameter(&kernel, "GIVEN_ROWS", dims->dims[0]);
    clf_stage_add(build, &kernel);
    clf_stage_operand(reader, "fragments", &fragments)->is_opaque = true;
    clf_stage_operand(reader, "units", &units)->is_opaque = true;
}

bool clf_hopper_dots(builder *build, const dots *job)
{
    const int products = 1 + (job->extras ? job->extras->sibling_count : 0);
    view weights[1 + MOST_SIBLINGS] = {*job->b};
    for (int i = 1; i < products; i++)
        weights[i] = job->extras->weights[i - 1];
    if (!clf_hopper_dot_rows(build, weights->dtype) || dtype_is_quantised(job->a->dtype) ||
        !clf_shape_count(&job->result->shape) || (job->extras && job->extras->prologue))
        return false;
    for (int i = 0; i < products; i++)
        if (!can_stream(build, &weights[i], weights->dtype))
            return false;
    stage kernel;
    if (!clf_stage_start_dots(build, &kernel, "nvidia/dots.cl", job))
        return false;
    /* The decoders are made for local memory, so no other operand can have blocks. */
    for (int i = 0; i < job->result->view_count; i++)
        if (dtype_is_quantised(job->result->views[i].dtype))
            return false;
    for (stage_operand *in = kernel.operands; in < kernel.operands + kernel.operand_count; in++) {
        in->is_read_early = *in->name == 'b';
        if (!in->is_read_early && dtype_is_quantised(in->view.dtype))
            return false;
    }
    kernel.label = "dots streamed";
    kernel.group_size = kernel.block_items = GROUP_ITEMS;
    kernel.ignores_group_limit = true;
    kernel.fixed = AXIS(kernel.space.rank) - AXIS(job->result->shape.rank - 1); /* Those of b. */
    const int row = job->result->shape.rank - 2;
    kernel.block[row] = min64(ceil_pow2(job->result->shape.dims[row]),
                              rounds_apart(job) ? 2 * BLOCK_ROWS : BLOCK_ROWS);
    if (rounds_apart(job))
        round_rows(build, &kernel, job);
    share_work(build, &kernel, weights, products);
    if (!dtype_is_quantised(weights->dtype) || kernel.block[row] > 1)
        clf_stage_define(&kernel, "ROUNDS_TO_BF16", weights->dtype == CLF_BF16);
    return clf_stage_try_dots(build, &kernel, job);
}
