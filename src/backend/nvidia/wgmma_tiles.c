/* The wgmma core's tiles: how each covers the work, and which is taken. */
#include "backend/nvidia/wgmma.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_PARTS = 64, FEWEST_STEPS_IN_PART = 4, MOST_STAGES = 12, FEWEST_STAGES = 4 };
/* The kernels for all sizes, where more than the count of rows changes. */
enum { CHANGING_PLACES = 4 };
enum { MOST_SUMS_IN_PLANES = 96 }; /* For a work-item. */
enum { STAGED_ROWS = 32 };         /* For a warpgroup. */

/* Those for a set of tiles come first. */
static const struct tile_shape {
    int rows, columns;
    tile_sharing sharing;
} tile_shapes[] = {
    {128, 256, BY_ROWS},  {256, 128, BY_ROWS}, {128, 192, BY_ROWS},    {128, 160, BY_ROWS},
    {128, 128, IN_TURNS}, {128, 128, BY_ROWS}, {128, 96, IN_TURNS},    {128, 64, IN_TURNS},
    {256, 64, IN_TURNS},  {256, 64, BY_ROWS},  {128, 64, BY_ROWS},     {256, 32, IN_TURNS},
    {128, 32, IN_TURNS},  {64, 128, BY_ROWS},  {64, 64, BY_ROWS},      {64, 32, BY_ROWS},
    {64, 96, BY_ROWS},    {128, 96, BY_ROWS},  {192, 192, BY_COLUMNS}, {192, 128, BY_COLUMNS},
    {256, 96, BY_ROWS},   {128, 32, BY_ROWS},  {64, 192, BY_COLUMNS},
};

/* The box of at most `room` points, over axes `from` and outward, that needs the fewest tiles. */
static int64_t fit_rows(const wgmma_work *work, int from, int64_t room, int64_t *boxes)
{
    const axis_list *rows = &work->form.sets[SET_ROW];
    if (from == rows->count)
        return 1;
    const int axis = rows->axes[from];
    const int64_t size = work->form.work.space.dims[axis];
    const bool is_whole_tile = work->across[0] || work->form.work.varying & AXIS(axis);
    int64_t longest = min64(is_whole_tile ? room : min64(room, size),
                            clf_wgmma_longest_box(&work->form.work.factors[0], axis));
    /* These are of one sample, whose axis is the first. */
    if ((work->form.work.partials || clf_prologue_has_samples(work->form.work.factors)) &&
        axis == 0 && !is_whole_tile)
        longest = 1;
    const int64_t shortest = is_whole_tile || from == rows->count - 1 ? longest : 1;
    int64_t fewest = INT64_MAX, best = longest;
    for (int64_t length = longest; length >= shortest; length--) {
        const int64_t count =
            ceil_div(size, length) * fit_rows(work, from + 1, room / length, boxes);
        if (count < fewest) {
            fewest = count;
            best = length;
        }
    }
    (void)fit_rows(work, from + 1, room / best, boxes);
    /* Rows are shared out evenly, since a copy is slow to fill those past the end with zeros. */
    if (is_whole_tile && !work->across[0] && from == 0)
        best = ceil_div(size, ceil_div(size, best));
    boxes[axis] = best;
    return fewest;
}

/* The lines of a group must be neighbours, so only the height can have both a halo and a stride. */
static halo_axis halo_along(const wgmma_work *work, int axis, int64_t points, bool is_height)
{
    const factor *in = &work->form.work.factors[0];
    for (int own = 0; own < in->view.shape.rank; own++) {
        const reach *along = &in->reach[own];
        const int tap = along->axis[1];
        if (!along->scale[1] || along->axis[0] != axis || work->depths[tap] != 1 ||
            (!is_height && along->scale[0] != 1))
            continue;
        const int64_t taps = work->form.work.space.dims[tap];
        const int64_t lines =
            (points - 1) * along->scale[0] + (taps - 1) * llabs(along->scale[1]) + 1;
        if (lines <= min64(taps * points / 2, MAP_MOST_BOX))
            return (halo_axis){tap, taps, lines};
    }
    return (halo_axis){.taps = 1, .lines = points};
}

static void add_halo(const wgmma_work *work, wgmma_tile *tile)
{
    const axis_list *rows = &work->form.sets[SET_ROW];
    const factor *in = &work->form.work.factors[0];
    if (work->across[0] || rows->count < 2 || clf_wgmma_longest_box(in, rows->axes[0]) < GROUP_ROWS)
        return;
    tile->boxes[rows->axes[0]] = GROUP_ROWS;
    tile->boxes[rows->axes[1]] = tile->rows / GROUP_ROWS;
    tile->halo[1] = halo_along(work, rows->axes[1], tile->rows / GROUP_ROWS, true);
    if (tile->halo[1].taps > 1)
        tile->halo[0] = halo_along(work, rows->axes[0], GROUP_ROWS, false);
}

/* Stored straight from registers, rows that start anywhere would half fill most sectors. */
static bool should_stage_rows(const builder *build, const wgmma_work *work)
{
    const view *out = work->form.work.result.views;
    return dtype_bytes(out->dtype) == 2 && clf_build_is_plain(build, out) &&
           out->strides[innermost(&work->form, SET_COLUMN)] == 1 &&
           clf_build_alignment(build, out) < 4;
}

static void fit_rings(const wgmma_work *work, wgmma_tile *tile)
{
    const int64_t staged_bytes =
        tile->stages_rows
            ? count_consumers(tile) * STAGED_ROWS * (2 * consumer_columns(tile) + 64) + 32
            : 0;
    const prologue *map = work->form.work.factors[0].prologue;
    const int terms_bytes =
        map ? count_consumers(tile) * (map->formula->name_count - 1) * WARPGROUP * VECTOR_BYTES : 0;
    tile->a_bytes = round_up(tile->halo[0].lines * tile->halo[1].lines * work->depth_bytes, 1024);
    for (tile->stages = MOST_STAGES; tile->stages > 1; tile->stages--) {
        tile->a_stages = ceil_div(tile->stages - 1, halo_taps(tile)) + 1;
        if (tile->a_stages * tile->a_bytes + tile->stages * tile->columns * work->depth_bytes <=
            CHAINED_LOCAL_BYTES - staged_bytes - terms_bytes)
            break;
    }
}

static wgmma_tile cover(const builder *build, const wgmma_work *work, const struct tile_shape *kind,
                        bool with_halo)
{
    const product *whole = &work->form.work;
    wgmma_tile tile = {kind->rows,
                       kind->columns,
                       kind->sharing,
                       .stages_rows = should_stage_rows(build, work),
                       .parts = 1,
                       .count = 1,
                       .halo = {{0, 1, GROUP_ROWS}, {0, 1, kind->rows / GROUP_ROWS}}};
    for (int axis = 0; axis < whole->result.shape.rank; axis++)
        tile.boxes[axis] = 1;
    if (with_halo)
        add_halo(work, &tile);
    else
        (void)fit_rows(work, 0, kind->rows, tile.boxes);
    tile.boxes[innermost(&work->form, SET_COLUMN)] = kind->columns;
    for (int axis = 0; axis < whole->result.shape.rank; axis++)
        tile.count *= ceil_div(whole->space.dims[axis], tile.boxes[axis]);
    fit_rings(work, &tile);
    return tile;
}

static bool is_possible(const wgmma_work *work, const struct tile_shape *kind)
{
    const wgmma_tile tile = {kind->rows, kind->columns, .sharing = kind->sharing};
    const int sums = kind->rows * kind->columns /
                     (kind->sharing == IN_TURNS ? 1 : count_consumers(&tile)) / WARPGROUP;
    const int64_t columns = clf_geometry_count(&work->form, SET_COLUMN, NULL);
    if ((kind->columns > SLAB_ROWS && kind->columns >= 2 * columns) ||
        ((work->form.work.partials || work->form.work.factors[0].prologue) &&
         kind->sharing == BY_COLUMNS))
        return false;
    return !(work->across[1] && consumer_columns(&tile) % SLAB_ROWS) &&
           !(work->in_planes && sums > MOST_SUMS_IN_PLANES);
}

choice_name clf_wgmma_tile_name(const wgmma_tile *tile)
{
    static const char *const sharings[] = {"", " by columns", " in turns"};
    choice_name name;
    (void)snprintf(name.text, sizeof name.text, "wgmma %dx%d%s%s%s", tile->rows, tile->columns,
                   halo_taps(tile) > 1 ? " halo" : "", sharings[tile->sharing],
                   tile->parts > 1 ? " split" : "");
    return name;
}

static int64_t parts_to_fill(const builder *build, const wgmma_work *work, const wgmma_tile *tile)
{
    const int64_t parts =
        min64(build->limits->compute_units / tile->count, work->steps / FEWEST_STEPS_IN_PART);
    return ceil_div(work->steps, ceil_div(work->steps, clamp64(parts, 1, MOST_PARTS)));
}

/* Each shape has three ways: plain, with the sum split, and with a halo. */
enum { WAYS = 3 * COUNT_OF(tile_shapes), SET_WAYS = MOST_SET_KERNELS / 3 * 3 };

static bool lay_out(const builder *build, const wgmma_work *work, int way, wgmma_tile *tile)
{
    const struct tile_shape *kind = &tile_shapes[way / 3];
    const bool split = way % 3 == 1, with_halo = way % 3 == 2;
    if (!is_possible(work, kind) || (split && kind->sharing == IN_TURNS))
        return false;
    *tile = cover(build, work, kind, with_halo);
    if (split)
        tile->parts = parts_to_fill(build, work, tile);
    return split ? tile->parts > 1
                 : !with_halo || (halo_taps(tile) > 1 && tile->stages >= FEWEST_STAGES);
}

typedef struct sized_work {
    const builder *build;
    const wgmma_work *work;
} sized_work;

/* The work with about `size` rows and as many columns, as far as those can vary. It must not depend
 * on their present sizes, nor on that of a sum that changes. */
static wgmma_work resized(const wgmma_work *given, int64_t size)
{
    enum { USUAL_STEPS = 16, USUAL_BATCH = 4 };
    wgmma_work work = *given;
    product *whole = &work.form.work;
    for (int set = 0; set < SET_COUNT; set++) {
        const axis_list *axes = &work.form.sets[set];
        double open = 0, others = 1;
        for (int i = 0; i < axes->count; i++)
            if (open_axes(&work.form) & AXIS(axes->axes[i]))
                open++;
            else
                others *= (double)whole->space.dims[axes->axes[i]];
        for (int i = 0; i < axes->count && set != SET_SUM; i++) {
            const int axis = axes->axes[i];
            const double share = whole->varying & AXIS(axis) ? (double)size : (double)size / others;
            if (open_axes(&work.form) & AXIS(axis))
                whole->result.shape.dims[axis] = whole->space.dims[axis] =
                    set == SET_BATCH ? USUAL_BATCH : (int64_t)ceil(pow(share, 1 / open));
        }
    }
    work.steps = set_changes(&work.form, SET_SUM) ? USUAL_STEPS : work.steps;
    return work;
}

static void cycles_at(const void *context, int64_t size, double *each)
{
    const sized_work *given = context;
    if (given->build->shared_rows)
        size = min64(size, given->build->shared_rows);
    const wgmma_work work = resized(given->work, size);
    const bool pays = set_changes(&work.form, SET_SUM) || clf_wgmma_pays(given->build, &work);
    for (int way = 0; way < SET_WAYS; way++) {
        wgmma_tile tile;
        each[way] = pays && lay_out(given->build, &work, way, &tile)
                        ? clf_wgmma_cycles(given->build, &work, &tile)
                        : INFINITY;
    }
}

/* An op has 8 programs for all its row counts. One writes maps, one adds up parts and one takes a
 * single row. Copies have theirs, and so has each class of row counts that another core takes. */
static int count_places(const builder *build, const wgmma_work *work)
{
    if (work->form.work.space.changing & ~work->form.work.varying)
        return CHANGING_PLACES;
    int64_t places = (build->shared_rows ? 2 : 5) - work->copies, last_results = 0;
    for (int64_t rows = 64; rows <= 4096; rows *= 2) {
        wgmma_work sized = *work;
        sized.form = clf_geometry_resized(&work->form, rows);
        const geometry typical = clf_geometry_typical(build, &sized.form);
        const int64_t results = clf_shape_count(&typical.work.result.shape);
        places -= results != last_results && !clf_wgmma_pays(build, &sized);
        last_results = results;
    }
    return (int)max64(places, 1);
}

wgmma_tile clf_wgmma_choose_tile(builder *build, const wgmma_work *work)
{
    const uint64_t set = open_axes(&work->form) && !build->has_final_sizes
                             ? clf_choose_tile_set(cycles_at, &(sized_work){build, work}, SET_WAYS,
                                                   count_places(build, work))
                             : 0;
    wgmma_tile tiles[WAYS];
    candidate candidates[WAYS];
    int count = 0, favourite = -1;
    for (int way = 0; way < WAYS; way++) {
        if (!lay_out(build, work, way, &tiles[count]))
            continue;
        candidates[count] = (candidate){clf_wgmma_tile_name(&tiles[count]),
                                        clf_wgmma_cycles(build, work, &tiles[count])};
        if (way < SET_WAYS && set >> way & 1 &&
            (favourite < 0 || candidates[count].cost < candidates[favourite].cost))
            favourite = count;
        count++;
    }
    if (favourite >= 0)
        candidates[favourite].cost = 0;
    const geometry typical = clf_geometry_typical(build, &work->form);
    return tiles[clf_build_choose(build, clf_geometry_key(build, &typical), candidates, count)];
}
