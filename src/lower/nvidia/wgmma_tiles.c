/* Ranks the wgmma core's tile shapes by a model of their time, in clock cycles. */
#include "lower/nvidia/wgmma.h"

#include "base/integer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Fitted to an H200. */
#define LOAD_BYTES_PER_CYCLE 57.0  /* From the second cache to one unit. */
#define OWN_BYTES_PER_CYCLE 27.0   /* The same, for lines that no other unit is reading. */
#define STEP_CYCLES 300.0          /* The least that a step takes. */
#define STORE_CYCLES_PER_BYTE 0.06 /* For each stored or fused full-size tensor. */
#define MAP_CYCLES_PER_NODE 0.015  /* For each element and node of the fused expressions. */
#define TILE_CYCLES 900.0          /* Draining and refilling the tensor cores. */
#define TURN_CYCLES 450.0          /* Handing the tensor cores over. */
#define LAUNCH_CYCLES 7000.0
#define MEMORY_BYTES_PER_CYCLE 1700.0

enum { MOST_PARTS = 64, FEWEST_STEPS_IN_PART = 4, MOST_STAGES = 12, FEWEST_STAGES = 4 };

static const struct tile_shape {
    int rows, columns;
    bool take_turns;
} tile_shapes[] = {
    {128, 256, false}, {256, 128, false}, {128, 192, false}, {128, 160, false},
    {128, 128, true},  {128, 128, false}, {128, 96, true},   {128, 64, true},
    {256, 64, true},   {256, 64, false},  {128, 64, false},  {256, 32, true},
    {128, 32, true},   {64, 128, false},  {64, 64, false},   {64, 32, false},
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
    /* Tallies are of one sample, whose axis is the first. */
    if (work->form.work.tallies && axis == 0 && !is_whole_tile)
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
    boxes[axis] = best;
    (void)fit_rows(work, from + 1, room / best, boxes);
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

static void fit_rings(const wgmma_work *work, wgmma_tile *tile)
{
    tile->a_bytes = round_up(tile->halo[0].lines * tile->halo[1].lines * work->depth_bytes, 1024);
    for (tile->stages = MOST_STAGES; tile->stages > 1; tile->stages--) {
        tile->a_stages = ceil_div(tile->stages - 1, halo_taps(tile)) + 1;
        if (tile->a_stages * tile->a_bytes + tile->stages * tile->columns * work->depth_bytes <=
            HOPPER_LOCAL_BYTES)
            break;
    }
}

static wgmma_tile cover(const wgmma_work *work, const struct tile_shape *kind, bool with_halo)
{
    const product *whole = &work->form.work;
    wgmma_tile tile = {
        kind->rows, kind->columns, kind->take_turns,
        .parts = 1, .count = 1,    .halo = {{0, 1, GROUP_ROWS}, {0, 1, kind->rows / GROUP_ROWS}}};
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

static double step_cycles(const wgmma_work *work, const wgmma_tile *tile)
{
    /* A product of few columns waits on local memory, since it reads its rows all the same. */
    const double multiply = tile->rows * fmax(tile->columns, 40 + tile->columns * 0.625) *
                            (double)work->depth_bytes / 4096;
    const double a_bytes = (double)tile->a_bytes / (double)halo_taps(tile);
    const double b_bytes = (double)(tile->columns * work->depth_bytes);
    const bool a_is_shared = clf_geometry_count(&work->form, SET_COLUMN, NULL) > tile->columns;
    const double load = fmax((a_bytes + b_bytes) / LOAD_BYTES_PER_CYCLE,
                             a_is_shared ? 0 : a_bytes / OWN_BYTES_PER_CYCLE);
    /* The lesser still costs power, which limits the clock. */
    return fmax(fmax(multiply, load), STEP_CYCLES) + 0.1 * fmin(multiply, load);
}

bool clf_wgmma_is_full_size(const view *in)
{
    for (int i = 0; i < in->shape.rank; i++)
        if (in->shape.dims[i] > 1 && !in->strides[i])
            return false;
    return true;
}

static double epilogue_cycles_per_element(const target *result)
{
    double cycles = 0;
    for (int i = 0; i < result->view_count; i++)
        if (clf_wgmma_is_full_size(&result->views[i]))
            cycles += STORE_CYCLES_PER_BYTE * dtype_bytes(result->views[i].dtype);
    for (int i = 1; i < result->step_count; i++)
        cycles += MAP_CYCLES_PER_NODE * result->steps[i].formula.node_count;
    return cycles;
}

static double cycles_of(const builder *build, const wgmma_work *work, const wgmma_tile *tile)
{
    const target *result = &work->form.work.result;
    const int64_t units = build->limits->compute_units, count = tile->count * tile->parts;
    const double rounds = (double)ceil_div(count, units),
                 elements = (double)tile->rows * tile->columns;
    const double sum = (double)ceil_div(work->steps, tile->parts) * step_cycles(work, tile);
    const double per_element =
        tile->parts > 1 ? 4 * STORE_CYCLES_PER_BYTE : epilogue_cycles_per_element(result);
    /* One warpgroup alone stores more slowly than two. */
    const double alone = tile->take_turns || tile->rows == SLAB_ROWS ? 1.5 : 1;
    /* Where tiles overhang, branches keep the epilogue's loads from overlapping. */
    const double ragged =
        clf_geometry_count(&work->form, SET_COLUMN, NULL) % tile->columns ? 1.5 : 1;
    const double finish = TILE_CYCLES + elements * per_element * alone * ragged;
    if (tile->take_turns)
        return (rounds - 1) * (fmax(sum, (sum + finish) / 2) + TURN_CYCLES) + sum + finish;
    const double parts_bytes = 4.0 * (double)tile->parts * (double)clf_shape_count(&result->shape);
    return rounds * (sum + finish) +
           (tile->parts > 1 ? LAUNCH_CYCLES + parts_bytes / MEMORY_BYTES_PER_CYCLE : 0);
}

static bool is_possible(const wgmma_work *work, const struct tile_shape *kind)
{
    const int sums = kind->rows * kind->columns /
                     (kind->take_turns || kind->rows == SLAB_ROWS ? 1 : 2) / WARPGROUP;
    const int64_t columns = clf_geometry_count(&work->form, SET_COLUMN, NULL);
    if (kind->columns > SLAB_ROWS && kind->columns >= 2 * columns)
        return false;
    return !(work->across[1] && kind->columns % SLAB_ROWS) && !(work->in_planes && sums > 96);
}

choice_name clf_wgmma_tile_name(const wgmma_tile *tile)
{
    choice_name name;
    (void)snprintf(name.text, sizeof name.text, "wgmma %dx%d%s%s", tile->rows, tile->columns,
                   halo_taps(tile) > 1 ? " halo" : "",
                   tile->take_turns  ? " in turns"
                   : tile->parts > 1 ? " split"
                                     : "");
    return name;
}

static int64_t parts_to_fill(const builder *build, const wgmma_work *work, const wgmma_tile *tile)
{
    const int64_t parts =
        min64(build->limits->compute_units / tile->count, work->steps / FEWEST_STEPS_IN_PART);
    return ceil_div(work->steps, ceil_div(work->steps, clamp64(parts, 1, MOST_PARTS)));
}

wgmma_tile clf_wgmma_choose_tile(builder *build, const wgmma_work *work)
{
    wgmma_work typical = *work;
    typical.form = clf_geometry_typical(build, &work->form);
    wgmma_tile tiles[3 * COUNT_OF(tile_shapes)];
    candidate candidates[COUNT_OF(tiles)];
    int count = 0;
    for (int i = 0; i < COUNT_OF(tile_shapes); i++) {
        if (!is_possible(work, &tile_shapes[i]))
            continue;
        wgmma_tile tile = tiles[count++] = cover(&typical, &tile_shapes[i], false);
        tile.parts = parts_to_fill(build, work, &tile);
        if (tile.parts > 1 && !tile.take_turns)
            tiles[count++] = tile;
        tile = cover(&typical, &tile_shapes[i], true);
        if (halo_taps(&tile) > 1 && tile.stages >= FEWEST_STAGES)
            tiles[count++] = tile;
    }
    for (int i = 0; i < count; i++)
        candidates[i] =
            (candidate){clf_wgmma_tile_name(&tiles[i]), cycles_of(build, &typical, &tiles[i])};
    const wgmma_tile *best =
        &tiles[clf_build_choose(build, clf_geometry_key(build, &typical.form), candidates, count)];
    wgmma_tile chosen =
        cover(work, &(struct tile_shape){best->rows, best->columns, best->take_turns},
              halo_taps(best) > 1);
    if (best->parts > 1)
        chosen.parts = parts_to_fill(build, work, &chosen);
    return chosen;
}
