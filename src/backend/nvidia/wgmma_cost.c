/* A model of the wgmma core's time, in clock cycles. */
#include "backend/nvidia/wgmma.h"

#include <math.h>

/* Fitted to an H200 and an H100. */
#define A_BYTES_PER_CYCLE 66.0 /* From L2 to one SM, whose neighbours read the same rows. */
#define B_BYTES_PER_CYCLE 56.0
#define OWN_BYTES_PER_CYCLE 27.0       /* For lines that no other SM is reading. */
#define STEP_CYCLES 290.0              /* The least that a step takes. */
#define SKIPPING_STEP_CYCLES 520.0     /* The same, if it skips lines and has several taps. */
#define PROLOGUE_CYCLES_PER_BYTE 0.055 /* Of a warpgroup's rows. */
#define STORE_CYCLES_PER_BYTE 0.05     /* For each stored or fused full-size tensor. */
#define MAP_CYCLES_PER_NODE 0.014      /* For each element and node of the fused expressions. */
#define TILE_CYCLES 700.0              /* Draining and refilling the tensor cores. */
#define TURN_CYCLES 800.0              /* Handing the tensor cores over. */
#define LAUNCH_CYCLES 5500.0
#define MEMORY_BYTES_PER_CYCLE 1700.0

static double step_cycles(const wgmma_work *work, const wgmma_tile *tile)
{
    /* A product of few columns waits on local memory, since it reads its rows all the same. */
    const double width = consumer_columns(tile);
    const double multiply = tile->rows * tile->columns / width * fmax(width, 40 + width * 0.625) *
                            (double)work->depth_bytes / 4096;
    /* A copy is slower where it skips lines. */
    const bool skips =
        clf_factor_scale(&work->form.work.factors[0], innermost(&work->form, SET_ROW)) > 1;
    const double a_bytes = (double)tile->a_bytes / (double)halo_taps(tile) * (skips ? 1.2 : 1);
    const double b_bytes = (double)(tile->columns * work->depth_bytes);
    const bool a_is_shared = clf_geometry_count(&work->form, SET_COLUMN, NULL) > tile->columns;
    const bool b_is_shared = clf_geometry_count(&work->form, SET_ROW, NULL) > tile->rows;
    const double own_bytes = fmax(a_is_shared ? 0 : a_bytes, b_is_shared ? 0 : b_bytes);
    const double load = fmax(a_bytes / A_BYTES_PER_CYCLE + b_bytes / B_BYTES_PER_CYCLE,
                             own_bytes / OWN_BYTES_PER_CYCLE);
    const double mapped_bytes =
        work->form.work.factors[0].prologue
            ? (double)tile->a_bytes / (tile->sharing == IN_TURNS ? 1 : count_consumers(tile))
            : 0;
    const double least =
        skips && work->form.sets[SET_SUM].count > 1 ? SKIPPING_STEP_CYCLES : STEP_CYCLES;
    /* The lesser still costs power, which limits the clock. */
    return fmax(fmax(multiply, load), least + PROLOGUE_CYCLES_PER_BYTE * mapped_bytes) +
           0.1 * fmin(multiply, load);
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

double clf_wgmma_cycles(const builder *build, const wgmma_work *work, const wgmma_tile *tile)
{
    const target *result = &work->form.work.result;
    const int64_t sms = build->limits->compute_units, count = tile->count * tile->parts;
    const double rounds = (double)ceil_div(count, sms),
                 elements = (double)tile->rows * tile->columns;
    const double sum = (double)ceil_div(work->steps, tile->parts) * step_cycles(work, tile);
    const double per_element =
        tile->parts > 1 ? 4 * STORE_CYCLES_PER_BYTE : epilogue_cycles_per_element(result);
    /* One warpgroup alone stores more slowly than two. */
    const double alone = tile->sharing == IN_TURNS || count_consumers(tile) == 1 ? 1.65 : 1;
    /* Where tiles overhang, branches keep the epilogue's loads from overlapping. */
    const double ragged =
        clf_geometry_count(&work->form, SET_COLUMN, NULL) % tile->columns ? 1.5 : 1;
    const double finish = TILE_CYCLES + elements * per_element * alone * ragged;
    if (tile->sharing == IN_TURNS)
        return (rounds - 1) * (fmax(sum, (sum + finish) / 2) + TURN_CYCLES) + sum + finish;
    const double parts_bytes = 4.0 * (double)tile->parts * (double)clf_shape_count(&result->shape);
    return rounds * (sum + finish) +
           (tile->parts > 1 ? LAUNCH_CYCLES + parts_bytes / MEMORY_BYTES_PER_CYCLE : 0);
}

bool clf_wgmma_mapping_pays(const builder *build, const geometry *form)
{
    const double rows = (double)clf_geometry_count(form, SET_ROW, NULL),
                 row_bytes = 2 * (double)clf_geometry_count(form, SET_SUM, NULL);
    const double tiles_across = ceil((double)clf_geometry_count(form, SET_COLUMN, NULL) / 128);
    const double rows_each =
        fmax(SLAB_ROWS, rows * tiles_across / 2 / build->limits->compute_units);
    return PROLOGUE_CYCLES_PER_BYTE * rows_each * row_bytes <
           0.8 * LAUNCH_CYCLES + 2 * rows * row_bytes / MEMORY_BYTES_PER_CYCLE;
}
