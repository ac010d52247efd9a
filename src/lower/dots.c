/* Products of a few rows with a matrix that is read along its depth, as a decoder's weights are. */
#include "lower/dots.h"

#include "lower/team.h"

enum { FEWEST_GPU_COLUMNS = 2, MOST_GPU_COLUMNS = 8, CPU_COLUMNS = 4 };
enum { GPU_TURNS = 4, BLOCK_RUN = 8, BYTE_RUN = 16, FEWEST_TERMS = 64, MOST_TERMS = 1 << 16 };
/* The prepared rows take up to 400 KB of a thread's stack. */
enum { STRIP_GRAIN = 32, MOST_STRIP_TERMS = 1 << 14, STRIPS_A_THREAD = 2 };

bool clf_dots_suit(const builder *build, int64_t rows, int64_t depth, clf_dtype b,
                   bool saves_launches)
{
    const backend *core = build->options->core;
    if (rows < 1 || depth < FEWEST_TERMS || depth > MOST_TERMS || dtype_is_integer(b))
        return false;
    if (core->most_dot_rows && rows <= core->most_dot_rows(build, b))
        return true;
    return rows <= MOST_DOT_ROWS &&
           (dtype_is_quantised(b) || !works_in_teams(build) || (saves_launches && rows == 1));
}

/* Its last two axes follow these of the space, and the others the result's batch axes. */
static stage_operand *add_matrices(stage *kernel, const char *name, const view *in, int rows,
                                   int columns)
{
    stage_operand *operand = clf_stage_operand(kernel, name, in);
    const int rank = in->shape.rank;
    for (int i = 0; i < rank - 2; i++)
        if (in->shape.dims[i] > 1)
            operand->reach[i] = reach_axis(kernel->target.shape.rank - rank + i);
    operand->reach[rank - 2] = reach_axis(rows);
    operand->reach[rank - 1] = reach_axis(columns);
    return operand;
}

static void add_extras(builder *build, stage *kernel, const op_extras *extras, int depth_axis)
{
    for (int i = 1; extras->prologue && i < extras->prologue->name_count; i++)
        add_matrices(kernel, BUILD_NAME(build, "a%d", i), &extras->mapped[i], 0, depth_axis);
    if (extras->prologue)
        clf_stage_prologue(build, kernel, extras->prologue);
    if (extras->normalises)
        clf_stage_define_float(kernel, "EPS", extras->eps);
    if (extras->has_gamma)
        clf_stage_operand(kernel, "gamma", &extras->gamma)->reach[0] = reach_axis(depth_axis);
    for (int i = 0; i < extras->sibling_count; i++) {
        add_matrices(kernel, BUILD_NAME(build, "b%d", i + 1), &extras->weights[i], depth_axis, 1);
        add_matrices(kernel, BUILD_NAME(build, "sibling%d", i + 1), &extras->results[i], 0, 1)
            ->written = true;
    }
}

static int count_products(const dots *job)
{
    return 1 + (job->extras ? job->extras->sibling_count : 0);
}

bool clf_stage_start_dots(builder *build, stage *kernel, const char *template_name, const dots *job)
{
    const target *result = job->result;
    clf_stage_start(build, kernel, template_name, result);
    const int column = result->shape.rank - 1, row = column - 1;
    const int depth = clf_stage_sum_axis(kernel, job->a->shape.dims[job->a->shape.rank - 1]);
    kernel->label = "dots";
    kernel->flops = 2 * (double)clf_shape_count(&kernel->space);
    kernel->block[row] = min64(ceil_pow2(result->shape.dims[row]), MOST_DOT_ROWS);
    kernel->order = clf_order_row_major();
    kernel->varying = kernel->block[row] > 1 ? AXIS(row) : 0;
    add_matrices(kernel, "a", job->a, row, depth);
    stage_operand *weights = add_matrices(kernel, "b0", job->b, depth, column);
    if (job->picks) {
        weights->reach[0] = reach_axis(clf_stage_sum_axis(kernel, job->b->shape.dims[0]));
        shape batch = result->shape;
        batch.rank -= 2;
        const view each = clf_view_broadcast(job->picks, &batch);
        clf_stage_aligned_operand(kernel, "picks", &each);
    }
    for (int i = 1; i < count_products(job); i++)
        kernel->flops += 2 * (double)clf_shape_count(&job->extras->weights[i - 1].shape) *
                         (double)result->shape.dims[row];
    if (job->extras)
        add_extras(build, kernel, job->extras, depth);
    clf_stage_define(kernel, "PRODUCTS", count_products(job));
    bool plain = clf_target_is_plain(build, &kernel->target);
    for (int i = 0; i < kernel->operand_count; i++)
        plain &= clf_build_is_plain(build, &kernel->operands[i].view) ||
                 clf_build_store(build, &kernel->operands[i].view)->is_scalar;
    return plain;
}

bool clf_stage_try_dots(builder *build, stage *kernel, const dots *job)
{
    /* The maps may read what the same work-item has just stored for a sibling. */
    const bool in_place = build->in_place;
    build->in_place |=
        count_products(job) > 1 && job->result->view_count > job->result->written_count;
    const bool fits = clf_stage_try(build, kernel);
    build->in_place = in_place;
    return fits;
}

/* Whether each of the weights is in blocks along the sum, and the rows may be rounded for them. */
static bool takes_byte_dots(const builder *build, const stage *kernel, int term)
{
    bool takes = build->limits->extensions[BYTE_DOTS] && works_in_teams(build) &&
                 build->options->math == CLF_MATH_ROUNDED;
    for (const stage_operand *in = kernel->operands; in < kernel->operands + kernel->operand_count;
         in++)
        takes &= *in->name != 'b' ||
                 (dtype_is_quantised(in->view.dtype) && clf_build_is_plain(build, &in->view) &&
                  in->view.strides[in->view.shape.rank - 2] == 1 &&
                  kernel->space.dims[term] % block_length(in->view.dtype) == 0);
    return takes;
}

/* Each load of the rows serves all of a work-group's columns. Blocks are so much smaller than the
 * rows that it takes many, while that leaves enough groups. */
static int64_t count_columns(const builder *build, const stage *kernel, const view *b,
                             bool in_bytes)
{
    const int column = kernel->target.shape.rank - 1;
    if (!works_in_teams(build))
        return CPU_COLUMNS;
    if (!dtype_is_quantised(b->dtype) || axis_changes(&b->shape, b->shape.rank - 1))
        return FEWEST_GPU_COLUMNS;
    const int64_t share =
        ceil_div(kernel->space.dims[column], 2 * (int64_t)build->limits->compute_units);
    const bool has_room = in_bytes && kernel->block[column - 1] == 1;
    return clamp64(floor_pow2(share), FEWEST_GPU_COLUMNS, MOST_GPU_COLUMNS / (has_room ? 1 : 2));
}

/* On a GPU, as many work-items share each sum as then have a few turns each. */
static void share_sums(builder *build, stage *kernel, const view *b, int products)
{
    const int term = kernel->target.shape.rank;
    const bool in_bytes = takes_byte_dots(build, kernel, term),
               has_blocks = dtype_is_quantised(b->dtype);
    kernel->block[term - 1] = count_columns(build, kernel, b, in_bytes);
    kernel->grain[term] = LONGEST_BLOCK;
    kernel->carries = 1;
    const int64_t totals = kernel->block[term - 2] * (products * kernel->block[term - 1] + 1);
    const int64_t depth = b->shape.dims[b->shape.rank - 2],
                  gpu_run = in_bytes     ? BYTE_RUN
                            : has_blocks ? BLOCK_RUN
                                         : dtype_lanes(b->dtype),
                  run = works_in_teams(build) ? gpu_run : CPU_LANES,
                  turns = works_in_teams(build) && !has_blocks ? GPU_TURNS : 1;
    const int64_t most = largest_team(build, totals * (int64_t)sizeof(float));
    const int64_t shares = min64(max64(floor_pow2(depth / (2 * run * turns)), WARP_ITEMS), most);
    kernel->group_size = kernel->block_items = shares;
    clf_stage_team(build, kernel);
    if (in_bytes)
        clf_text_format(&kernel->defines, "#define BYTE_DOTS %s\n",
                        build->limits->extensions[BYTE_DOTS]);
    clf_stage_define(kernel, "RUN", run);
    /* The two halves of a block's bytes are 16 elements apart. */
    clf_stage_define(kernel, "NEIGHBOURS", has_blocks ? min64(shares, 16 / run) : shares);
    clf_stage_define(kernel, "UNROLLED", turns);
}

bool clf_dots_take_strips(const builder *build, int64_t depth)
{
    return build->options->core->works_alone && depth && depth % STRIP_GRAIN == 0 &&
           depth <= MOST_STRIP_TERMS;
}

/* On a CPU, a work-item takes a strip of columns, and steps through their blocks by pointer. */
static bool suits_strips(const builder *build, const view *b)
{
    return clf_dots_take_strips(build, b->shape.dims[b->shape.rank - 2]) &&
           clf_shape_count(&b->shape) && clf_view_unit_axis(b) == b->shape.rank - 2 &&
           (!dtype_is_quantised(b->dtype) || clf_build_is_plain(build, b));
}

/* A CPU's tiles would first transpose b, which only more rows than these make up for. */
bool clf_dots_beat_tiles(const builder *build, int64_t rows, const view *b)
{
    enum { MOST_ROWS = 16, FEWEST_STRIP_TERMS = 256 };
    const bool is_packed = clf_build_store(build, b)->constant && !dtype_is_quantised(b->dtype);
    return rows >= 1 && rows <= MOST_ROWS && !is_packed &&
           b->shape.dims[b->shape.rank - 2] >= FEWEST_STRIP_TERMS && suits_strips(build, b);
}

static void take_strips(builder *build, stage *kernel, int term)
{
    const shape *space = &kernel->space;
    const int column = term - 1, row = term - 2;
    const int64_t stacks = clf_shape_count(&kernel->target.shape) / space->dims[column] /
                           space->dims[row] * ceil_div(space->dims[row], kernel->block[row]);
    const int64_t strips =
        ceil_div(STRIPS_A_THREAD * (int64_t)build->limits->compute_units, stacks);
    kernel->lanes = CPU_LANES;
    kernel->lane_axis = column;
    kernel->block[column] = round_up(ceil_div(space->dims[column], strips), CPU_LANES);
    kernel->varying_blocks = AXIS(column);
    kernel->group_size = 1;
    bool has_blocks = false;
    for (int i = 0; i < kernel->operand_count; i++)
        has_blocks |= dtype_is_quantised(kernel->operands[i].view.dtype);
    clf_stage_define(kernel, "ROUNDS", has_blocks && build->options->math == CLF_MATH_ROUNDED);
    clf_stage_define(
        kernel, "MOST_TERMS",
        axis_changes(&kernel->operands[0].view.shape, kernel->operands[0].view.shape.rank - 1)
            ? MOST_STRIP_TERMS
            : space->dims[term]);
    clf_stage_define(kernel, "USES_EXTENSIONS", build->limits->uses_extensions);
}

static bool try_dots(builder *build, const dots *job, bool in_strips)
{
    stage kernel;
    if (!clf_stage_start_dots(build, &kernel, in_strips ? "cpu/dots.cl" : "product/dots.cl", job) &&
        job->extras)
        return false;
    if (in_strips)
        take_strips(build, &kernel, job->result->shape.rank);
    else
        share_sums(build, &kernel, job->b, count_products(job));
    if (!job->picks || in_strips)
        return clf_stage_try_dots(build, &kernel, job);
    clf_stage_add(build, &kernel);
    return true;
}

bool clf_try_dots(builder *build, const view *a, const view *b, const view *picks,
                  const op_extras *extras, const target *result)
{
    const dots job = {a, b, picks, extras, result};
    const backend *core = build->options->core;
    return (core->dots && core->dots(build, &job)) ||
           (suits_strips(build, b) && try_dots(build, &job, true)) ||
           (!(extras && extras->prologue) && try_dots(build, &job, false));
}
