/* Ranks the wgmma core's tile shapes by a model of their time, in clock cycles. */
#include "lower/nvidia/wgmma.h"

#include "base/integer.h"

#include <math.h>
#include <stdio.h>

/* Fitted to an H100. */
#define LOAD_BYTES_PER_CYCLE 50.0   /* From the second cache to one unit, while all units load. */
#define LONE_BYTES_PER_CYCLE 64.0   /* The same, while few do. */
#define STEP_CYCLES 150.0           /* The least that a step takes. */
#define STORE_CYCLES_PER_BYTE 0.04  /* For each stored or fused full-size tensor. */
#define MAP_CYCLES_PER_NODE 0.015   /* For each element and node of the fused expressions. */
#define TILE_CYCLES 500.0           /* Draining and refilling the tensor cores. */
#define LAUNCH_CYCLES 5000.0
#define MEMORY_BYTES_PER_CYCLE 1700.0

enum { MOST_PARTS = 64, FEWEST_STEPS_IN_PART = 4 };

static const struct tile_shape {
    int rows, columns;
    bool take_turns;
} tile_shapes[] = {
    {128, 256, false},  {256, 128, false}, {128, 192, false},
    {128, 160, false}, {128, 128, true},   {128, 128, false},
    {128, 96, true},   {128, 64, true},   {256, 64, false},
    {128, 64, false},  {128, 32, true},   {64, 128, false},
    {64, 64, false},    {64, 32, false},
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
    const int64_t longest =
        min64(is_whole_tile ? room : min64(room, size), clf_wgmma_longest_box(&work->form.work.factors[0], axis));
    const int64_t shortest = is_whole_tile || from == rows->count - 1 ? longest : 1;
    int64_t fewest = INT64_MAX, best = longest;
    for (int64_t length = longest; length >= shortest; length--) {
        const int64_t count = ceil_div(size, length) * fit_rows(work, from + 1, room / length, boxes);
        if (count < fewest) {
            fewest = count;
            best = length;
        }
    }
    boxes[axis] = best;
    (void)fit_rows(work, from + 1, room / best, boxes);
    return fewest;
}

static wgmma_tile cover(const wgmma_work *work, const struct tile_shape *kind)
{
    const product *whole = &work->form.work;
    wgmma_tile tile = {kind->rows, kind->columns, kind->take_turns, .parts = 1, .count = 1};
    for (int axis = 0; axis < whole->result.shape.rank; axis++)
        tile.boxes[axis] = 1;
    (void)fit_rows(work, 0, kind->rows, tile.boxes);
    tile.boxes[innermost(&work->form, SET_COLUMN)] = kind->columns;
    for (int axis = 0; axis < whole->result.shape.rank; axis++)
        tile.count *= ceil_div(whole->space.dims[axis], tile.boxes[axis]);
    return tile;
}

static double epilogue_cycles_per_element(const target *result)
{
    double cycles = 0;
    for (int i = 0; i < result->view_count; i++)
        if (clf_view_span(&result->views[i]) >= clf_shape_count(&result->shape))
            cycles += STORE_CYCLES_PER_BYTE * dtype_bytes(result->views[i].dtype);
    for (int i = 1; i < result->step_count; i++)
        cycles += MAP_CYCLES_PER_NODE * result->steps[i].formula.node_count;
    return cycles;
}

static double cycles_of(const builder *build, const wgmma_work *work, const wgmma_tile *tile)
{
    const target *result = &work->form.work.result;
    const int64_t units = build->limits->compute_units, count = tile->count * tile->parts;
    const double rounds = (double)ceil_div(count, units), elements = (double)tile->rows * tile->columns;
    /* A product of few columns waits on local memory, since it reads its rows all the same. */
    const double multiply = tile->rows * fmax(tile->columns, 32 + tile->columns / 2.0) * (double)work->depth_bytes / 4096;
    const double load = (tile->rows + tile->columns) * (double)work->depth_bytes /
                        (2 * count > units ? LOAD_BYTES_PER_CYCLE : LONE_BYTES_PER_CYCLE);
    const double sum = (double)ceil_div(work->steps, tile->parts) * fmax(fmax(multiply, load), STEP_CYCLES);
    const double per_element = tile->parts > 1 ? 4 * STORE_CYCLES_PER_BYTE : epilogue_cycles_per_element(result);
    /* One warpgroup alone stores more slowly than two. */
    const double alone = tile->take_turns || tile->rows == SLAB_ROWS ? 1.5 : 1;
    const double finish = TILE_CYCLES + elements * per_element * alone;
    if (tile->take_turns)
        return (rounds - 1) * fmax(sum, (sum + finish) / 2) + sum + finish;
    const double parts_bytes = 4.0 * (double)tile->parts * (double)clf_shape_count(&result->shape);
    return rounds * (sum + finish) + (tile->parts > 1 ? LAUNCH_CYCLES + parts_bytes / MEMORY_BYTES_PER_CYCLE : 0);
}

static bool is_possible(const wgmma_work *work, const struct tile_shape *kind)
{
    const int sums = kind->rows * kind->columns / (kind->take_turns || kind->rows == SLAB_ROWS ? 1 : 2) / WARPGROUP;
    return !(work->across[1] && kind->columns % SLAB_ROWS) && !(work->in_planes && sums > 96);
}

choice_name clf_wgmma_tile_name(const wgmma_tile *tile)
{
    choice_name name;
    (void)snprintf(name.text, sizeof name.text, "wgmma %dx%d%s", tile->rows, tile->columns,
                   tile->take_turns ? " in turns" : tile->parts > 1 ? " split" : "");
    return name;
}

static int64_t parts_to_fill(const builder *build, const wgmma_work *work, const wgmma_tile *tile)
{
    const int64_t parts = min64(build->limits->compute_units / tile->count, work->steps / FEWEST_STEPS_IN_PART);
    return ceil_div(work->steps, ceil_div(work->steps, clamp64(parts, 1, MOST_PARTS)));
}

wgmma_tile clf_wgmma_choose_tile(builder *build, const wgmma_work *work)
{
    wgmma_work typical = *work;
    typical.form = clf_geometry_typical(&work->form);
    wgmma_tile tiles[2 * COUNT_OF(tile_shapes)];
    candidate candidates[COUNT_OF(tiles)];
    int count = 0;
    for (int i = 0; i < COUNT_OF(tile_shapes); i++) {
        if (!is_possible(work, &tile_shapes[i]))
            continue;
        wgmma_tile tile = tiles[count++] = cover(&typical, &tile_shapes[i]);
        tile.parts = parts_to_fill(build, work, &tile);
        if (tile.parts > 1 && !tile.take_turns)
            tiles[count++] = tile;
    }
    for (int i = 0; i < count; i++)
        candidates[i] = (candidate){clf_wgmma_tile_name(&tiles[i]), cycles_of(build, &typical, &tiles[i])};
    const wgmma_tile *best = &tiles[clf_build_choose(build, clf_geometry_key(build, &typical.form), candidates, count)];
    wgmma_tile chosen = cover(work, &(struct tile_shape){best->rows, best->columns, best->take_turns});
    if (best->parts > 1)
        chosen.parts = parts_to_fill(build, work, &chosen);
    return chosen;
}
