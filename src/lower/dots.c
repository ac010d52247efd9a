/* Products of a few rows with a matrix that is read along its depth, as a decoder's weights are. */
#include "lower/team.h"

enum { GPU_COLUMNS = 2, CPU_COLUMNS = 4, GPU_TURNS = 4, FEWEST_TERMS = 64, MOST_TERMS = 1 << 16 };

bool clf_dots_suit(const builder *build, int64_t rows, int64_t depth, clf_dtype b,
                   bool saves_launches)
{
    if (rows < 1 || rows > MOST_DOT_ROWS || depth < FEWEST_TERMS || depth > MOST_TERMS ||
        dtype_is_integer(b))
        return false;
    return dtype_is_quantised(b) || !works_in_teams(build) || (saves_launches && rows == 1);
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

/* Returns whether all that it adds can be taken by one launch. */
static bool add_extras(builder *build, stage *kernel, const op_extras *extras, int depth_axis)
{
    bool plain = clf_target_is_plain(build, &kernel->target);
    if (extras->normalises)
        clf_stage_define_float(kernel, "EPS", extras->eps);
    if (extras->has_gamma)
        clf_stage_operand(kernel, "gamma", &extras->gamma)->reach[0] = reach_axis(depth_axis);
    for (int i = 0; i < extras->sibling_count; i++) {
        add_matrices(kernel, BUILD_NAME(build, "b%d", i + 1), &extras->weights[i], depth_axis, 1);
        add_matrices(kernel, BUILD_NAME(build, "sibling%d", i + 1), &extras->results[i], 0, 1)
            ->written = true;
    }
    for (int i = 0; i < kernel->operand_count; i++)
        plain &= clf_build_is_plain(build, &kernel->operands[i].view);
    return plain;
}

/* On a GPU, as many work-items share each sum as then have a few turns each.
 */
static void share_sums(builder *build, stage *kernel, const view *b, int64_t totals)
{
    const int64_t depth = b->shape.dims[b->shape.rank - 2],
                  run = works_in_teams(build) ? dtype_lanes(b->dtype) : CPU_LANES;
    const bool shuffles = build->limits->has_shuffles && works_in_teams(build) &&
                          build->limits->max_work_group >= WARP_ITEMS;
    const int64_t most = largest_team(build, shuffles ? 1 : totals * (int64_t)sizeof(float));
    const int64_t shares =
        min64(max64(floor_pow2(depth / (2 * run * GPU_TURNS)), WARP_ITEMS), most);
    kernel->group_size = kernel->block_items = shares;
    kernel->ignores_group_limit = shuffles;
    clf_stage_define(kernel, "RUN", run);
    /* The two halves of a block's bytes are 16 elements apart. */
    clf_stage_define(kernel, "NEIGHBOURS",
                     dtype_is_quantised(b->dtype) ? min64(shares, 16 / run) : shares);
    clf_stage_define(kernel, "SHUFFLE_ITEMS", shuffles ? WARP_ITEMS : 1);
    clf_stage_define(kernel, "UNROLLED", works_in_teams(build) ? GPU_TURNS : 1);
}

bool clf_try_dots(builder *build, const view *a, const view *b, const view *picks,
                  const op_extras *extras, const target *result)
{
    stage kernel;
    clf_stage_start(build, &kernel, "product/dots.cl", result);
    const int column = result->shape.rank - 1, row = column - 1;
    const int depth = clf_stage_sum_axis(&kernel, a->shape.dims[a->shape.rank - 1]);
    kernel.label = "dots";
    kernel.flops = 2 * (double)clf_shape_count(&kernel.space);
    kernel.block[row] = min64(ceil_pow2(result->shape.dims[row]), MOST_DOT_ROWS);
    kernel.block[column] = works_in_teams(build) ? GPU_COLUMNS : CPU_COLUMNS;
    kernel.grain[depth] = LONGEST_BLOCK;
    kernel.order = clf_order_row_major();
    kernel.varying = kernel.block[row] > 1 ? AXIS(row) : 0;
    kernel.carries = 1;
    add_matrices(&kernel, "a", a, row, depth);
    stage_operand *weights = add_matrices(&kernel, "b0", b, depth, column);
    if (picks) {
        weights->reach[0] = reach_axis(clf_stage_sum_axis(&kernel, b->shape.dims[0]));
        shape batch = result->shape;
        batch.rank -= 2;
        const view each = clf_view_broadcast(picks, &batch);
        clf_stage_aligned_operand(&kernel, "picks", &each);
    }
    const int products = 1 + (extras ? extras->sibling_count : 0);
    for (int i = 1; i < products; i++)
        kernel.flops += 2 * (double)clf_shape_count(&extras->weights[i - 1].shape) *
                        (double)result->shape.dims[row];
    if (extras && !add_extras(build, &kernel, extras, depth))
        return false;
    clf_stage_define(&kernel, "PRODUCTS", products);
    share_sums(build, &kernel, b, kernel.block[row] * (products * kernel.block[column] + 1));
    /* The maps may read what the same work-item has just stored for a sibling. */
    const bool in_place = build->in_place;
    build->in_place |= products > 1 && result->view_count > result->written_count;
    bool fits = true;
    if (picks)
        clf_stage_add(build, &kernel);
    else
        fits = clf_stage_try(build, &kernel);
    build->in_place = in_place;
    return fits;
}
