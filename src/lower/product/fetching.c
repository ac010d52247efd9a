#include "lower/product/fetching.h"

#include <stdlib.h>

enum {
    LONGEST_SHORT_LOOP = 2048, /* See device_limits.short_loops. */
    MOST_PARTS = 256
};

void clf_fetching_repack(builder *build, geometry *form, int side, set_id set)
{
    factor *in = &form->work.factors[side];
    const store *held = clf_build_store(build, &in->view);
    const int axis = innermost(form, set);
    if (!held->constant || held->tiling.storage != CLF_BUFFER || build->constant ||
        build->options->is_draft || dtype_is_quantised(in->view.dtype) ||
        form->work.space.dims[axis] == 1 || clf_factor_step(in, axis) == 1)
        return;
    const axis_order order = clf_factor_order(form, side, set);
    shape padded = in->view.shape;
    int64_t *line = &padded.dims[order.axes[padded.rank - 1]];
    const int lanes = dtype_lanes(in->view.dtype);
    *line = build->limits->is_cpu || *line < lanes ? *line : round_up(*line, lanes);
    view packed = clf_build_scratch_for(build, &in->view, &padded, in->view.dtype, order);
    packed.shape = in->view.shape;
    clf_build_copy(build, &in->view, clf_into(build, &packed));
    in->view = packed;
}

static int64_t distance(const geometry *form, int side, set_id set)
{
    const int axis = innermost(form, set);
    const int64_t step = llabs(clf_factor_step(&form->work.factors[side], axis));
    return form->work.space.dims[axis] == 1 || !step ? INT64_MAX : step;
}

void clf_fetching_choose_run(const builder *build, geometry *form, int side, int longest)
{
    const int64_t along_line = distance(form, side, (set_id)side),
                  along_sum = distance(form, side, SET_SUM);
    /* On a tie the two are a window's position and tap, and positions run further. */
    const set_id set = along_sum < along_line ? SET_SUM : (set_id)side;
    axis_list *list = &form->sets[set];
    const int axis = list->axes[0];
    /* A changing axis counts as long, so that all its sizes get one length. */
    const int64_t given = form->work.space.dims[axis],
                  size = axis_changes(&form->work.space, axis) ? max64(given, 8 * (int64_t)longest)
                                                               : given;
    const bool in_texels =
        clf_build_store(build, &form->work.factors[side].view)->tiling.storage == CLF_IMAGE;
    int length = clf_factor_step(&form->work.factors[side], axis) == 1 ? longest : 1;
    /* Padding a lone axis costs no more than its last block does. */
    while (length > 1 && list->count > 1 && length > list->pad &&
           round_up(size, length) * 7 > size * 8 && !(in_texels && length == TEXEL_LANES))
        length = length > 4 ? length / 2 : 1;
    form->runs[side] = (fetch_run){axis, length};
    list->pad = max64(list->pad, length);
}

int64_t clf_fetching_count_blocks(const block_grid *grid, const box *part)
{
    return ceil_div(clf_geometry_count(grid->form, SET_ROW, part), grid->rows) *
           ceil_div(clf_geometry_count(grid->form, SET_COLUMN, part), grid->columns) *
           clf_geometry_count(grid->form, SET_BATCH, part);
}

static int64_t count_items(const stage *kernel, const box *part)
{
    const block_grid *grid = kernel->context;
    return clf_fetching_count_blocks(grid, part) * grid->items;
}

geometry clf_fetching_split(builder *build, const block_grid *grid, int64_t wanted_blocks,
                            int64_t step, int64_t shortest)
{
    const geometry *form = grid->form;
    const int64_t terms = clf_geometry_count(form, SET_SUM, NULL);
    int64_t parts = min64(wanted_blocks / clf_fetching_count_blocks(grid, NULL), terms / shortest);
    parts = min64(parts, MOST_PARTS);
    const int64_t longest = build->limits->short_loops ? LONGEST_SHORT_LOOP : LONGEST_SUM;
    parts = max64(parts, ceil_div(terms, max64(longest, shortest)));
    /* Tiles cut the sum already. */
    if (parts < 2 ||
        clf_tile_count(&clf_build_store(build, &form->work.factors[0].view)->tiling) > 1 ||
        clf_tile_count(&clf_build_store(build, &form->work.factors[1].view)->tiling) > 1)
        return *form;
    const int64_t part_size = round_up(ceil_div(terms, parts), step);
    return clf_geometry_split(build, form, ceil_div(terms, part_size), part_size);
}

static void define_set(builder *build, stage *kernel, const geometry *form, set_id set)
{
    static const char *const names[] = {"ROW", "COLUMN", "SUM"};
    const axis_list *list = &form->sets[set];
    clf_stage_define_list(kernel, BUILD_NAME(build, "%s_INNER_AXES", names[set]), list->axes,
                          list->count - 1);
    clf_stage_define_for(kernel, names[set], "OUTER_AXIS", list->axes[list->count - 1]);
    clf_text_format(&kernel->defines, "#define %s_COUNT (PADDED_%d", names[set],
                    list->axes[list->count - 1]);
    for (int i = 0; i < list->count - 1; i++)
        clf_text_format(&kernel->defines, " * PADDED_%d", list->axes[i]);
    clf_text_add(&kernel->defines, ")\n");
    clf_stage_define_for(kernel, names[set], "AXIS", list->axes[0]);
    clf_stage_define_for(kernel, names[set], "PAD", list->pad);
    clf_stage_define_for(kernel, names[set], "IS_WHOLE",
                         form->work.space.dims[list->axes[0]] % list->pad == 0);
    kernel->grain[list->axes[0]] = list->pad;
}

/* Whether a line's last run can be read whole, since the plan's own array has room after it. */
static bool has_padded_runs(const builder *build, const geometry *form, int side)
{
    const factor *in = &form->work.factors[side];
    const fetch_run run = form->runs[side];
    const store *held = clf_build_store(build, &in->view);
    const int64_t end = in->view.offset + clf_view_span(&in->view);
    return !build->limits->is_cpu && !held->value && clf_factor_step(in, run.axis) == 1 &&
           !axis_changes(&form->work.space, run.axis) && !(form->work.varying & AXIS(run.axis)) &&
           clf_build_alignment(build, &in->view) >= run.length &&
           round_up(end, run.length) <= held->tiling.elements;
}

static void define_factor(builder *build, stage *kernel, const geometry *form, int side)
{
    const char *name = side ? "b" : "a";
    const factor *in = &form->work.factors[side];
    const fetch_run run = form->runs[side];
    clf_stage_reached_operand(kernel, name, &in->view, in->reach);
    clf_stage_define_for(kernel, name, "HAS_PROLOGUE", in->prologue != NULL);
    if (in->prologue)
        clf_stage_factor_prologue(build, kernel, in, run.length);
    bool run_is_checked = false, aligned = true, divided = false;
    for (int own = 0, checked = 0; own < in->view.shape.rank; own++) {
        const reach *along = &in->reach[own];
        const bool moves = reach_scale(&in->reach[own], run.axis);
        aligned &= !moves || (!along->first && !along->scale[1]);
        if (!clf_factor_is_checked(in, own, &form->work.space))
            continue;
        clf_stage_define_for(kernel, name, checked ? "X" : "Y", own);
        clf_stage_define_for(kernel, name, checked++ ? "X_DIVISOR" : "Y_DIVISOR", along->divisor);
        run_is_checked |= moves && run.length > 1;
        divided |= along->divisor > 1;
    }
    clf_text_format(&kernel->defines, "#define %s_SET %s\n", name, side ? "COLUMN" : "ROW");
    clf_stage_define_for(kernel, name, "RUN", run.length);
    clf_stage_define_for(kernel, name, "RUN_AXIS", run.axis);
    clf_stage_define_for(kernel, name, "ALONG_SUM", run.axis >= form->work.result.shape.rank);
    const bool is_whole = form->work.space.dims[run.axis] % run.length == 0;
    clf_stage_define_for(kernel, name, "RUN_IS_WHOLE", is_whole);
    clf_stage_define_for(kernel, name, "RUN_IS_PADDED",
                         !is_whole && aligned && run.axis < form->work.result.shape.rank &&
                             has_padded_runs(build, form, side));
    clf_stage_define_for(kernel, name, "RUN_IS_ALIGNED", aligned && !run_is_checked);
    clf_stage_define_for(kernel, name, "RUN_IS_CHECKED", run_is_checked);
    clf_stage_define_for(kernel, name, "IS_DIVIDED", divided);
}

void clf_fetching_start(builder *build, stage *kernel, const char *template_name,
                        const geometry *form, const block_grid *grid)
{
    clf_geometry_start_stage(build, kernel, template_name, form);
    kernel->carries = form->split_axis < 0;
    kernel->is_general = build->options->is_draft;
    kernel->integer_value = kernel->integer_carries =
        dtype_is_integer(form->work.factors[0].view.dtype);
    for (int set = 0; set < SET_BATCH; set++)
        define_set(build, kernel, form, (set_id)set);
    clf_stage_define_list(kernel, "BATCH_AXES", form->sets[SET_BATCH].axes,
                          form->sets[SET_BATCH].count);
    define_factor(build, kernel, form, 0);
    define_factor(build, kernel, form, 1);
    if (grid) {
        kernel->count_items = count_items;
        kernel->context = grid;
        kernel->group_size = grid->items;
    }
}

void clf_fetching_sum_parts(builder *build, const geometry *form, const target *result)
{
    if (form->split_axis < 0)
        return;
    stage kernel;
    clf_stage_start(build, &kernel, "product/sum_parts.cl", result);
    clf_stage_sum_axis(&kernel, form->work.space.dims[form->split_axis]);
    clf_stage_aligned_operand(&kernel, "parts", &form->work.result.views[0]);
    clf_stage_vectorise(build, &kernel, TEXEL_LANES);
    kernel.varying = form->work.varying;
    kernel.carries = 1;
    kernel.integer_value = kernel.integer_carries =
        dtype_is_integer(form->work.factors[0].view.dtype);
    kernel.label = "sum of parts";
    clf_stage_add(build, &kernel);
}
