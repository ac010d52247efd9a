/* Products of a matrix with one or a few vectors. */

#include "base/integer.h"
#include "lower/product/fetching.h"

#include <math.h>

/* A compute unit has room for RESIDENT_ITEMS, but BUSY_ITEMS keep its memory busy. */
enum { MOST_ROWS = 4, IN_FLIGHT = 4, RESIDENT_ITEMS = 1920, BUSY_ITEMS = 960 };
enum { MOST_CHAINED_ITEMS = 256 }; /* A larger group needs a launch of its own. */

/* A work-group, and how many of its work-items read neighbouring vectors of b. */
static const struct thin_shape {
    int items, neighbours;
    bool split;
} thin_shapes[] = {{256, 32, false}, {256, 128, false}, {256, 8, false},
                   {1024, 8, false}, {1024, 4, false},  {1024, 32, false},
                   {256, 32, true},  {256, 8, true},    {512, 32, true}};

typedef struct thin_layout {
    block_grid grid;
    int64_t shares, step;
} thin_layout;

static bool runs_along_sum(const geometry *form)
{
    return clf_geometry_set_of(form, form->runs[1].axis) == SET_SUM;
}

static thin_layout lay_out(const device_limits *limits, const geometry *form,
                           const struct thin_shape *kind)
{
    const int64_t most =
        min64(floor_pow2(limits->max_work_group), limits->large_groups ? 1024 : 256);
    const int64_t run = form->runs[1].length;
    const int64_t part_bytes = (runs_along_sum(form) ? 1 : run) * (int64_t)sizeof(float);
    const int64_t items =
        min64(min64(kind->items, most), floor_pow2(limits->local_bytes / part_bytes));
    const int64_t neighbours = min64(kind->neighbours, items);
    const int64_t shares = runs_along_sum(form) ? neighbours : items / neighbours;
    const int64_t rows = clf_geometry_count(form, SET_ROW, NULL) == 1 ? 1 : MOST_ROWS;
    return (thin_layout){{form, rows, items / shares * (runs_along_sum(form) ? 1 : run), items},
                         shares,
                         IN_FLIGHT * shares * (runs_along_sum(form) ? run : 1)};
}

static int64_t wanted_blocks(const device_limits *limits, const thin_layout *layout)
{
    return (int64_t)limits->compute_units * (RESIDENT_ITEMS + 128) / layout->grid.items;
}

/* Against reading b at full speed. */
static double cost_of(const device_limits *limits, const geometry *form,
                      const struct thin_shape *kind)
{
    const thin_layout layout = lay_out(limits, form, kind);
    const view *b = &form->work.factors[1].view;
    const int64_t terms = clf_geometry_count(form, SET_SUM, NULL);
    const int64_t blocks = clf_fetching_count_blocks(&layout.grid, NULL);
    const int64_t parts =
        kind->split ? max64(min64(wanted_blocks(limits, &layout) / blocks, terms / layout.step), 1)
                    : 1;
    const double items = (double)(blocks * parts * layout.grid.items) / limits->compute_units;
    const double line_bytes = kind->neighbours * form->runs[1].length * dtype_bytes(b->dtype);
    const double turns = (double)ceil_div(terms, parts * layout.step);
    const double overhang = turns * (double)(parts * layout.step) / (double)terms;
    const double bytes = (double)clf_view_span(b) * dtype_bytes(b->dtype);
    const double group = runs_along_sum(form) ? 1 + (double)layout.grid.items / 8192 : 1;
    return sqrt(fmax(BUSY_ITEMS / items, 1)) * group * (1 + 3 / line_bytes) * (1 + 0.2 / turns) *
               sqrt(overhang) +
           (kind->split ? 0.05 + 1e7 / bytes : 0) +
           (limits->large_groups && kind->items > MOST_CHAINED_ITEMS ? 1e7 / bytes : 0);
}

void clf_product_thin(builder *build, const geometry *given)
{
    geometry form = *given;
    const device_limits *limits = build->limits;
    const bool alone = build->options->core->works_alone;
    clf_fetching_choose_run(
        build, &form, 1, alone ? 16 : VECTOR_BYTES / dtype_bytes(form.work.factors[1].view.dtype));
    const bool along_sum = runs_along_sum(&form);
    /* A few filters over a picture are read again for each pixel. */
    if (along_sum)
        clf_fetching_repack(build, &form, 0, SET_SUM);
    form.runs[0] = (fetch_run){innermost(&form, SET_SUM), along_sum ? form.runs[1].length : 1};
    candidate candidates[COUNT_OF(thin_shapes)];
    for (int i = 0; i < COUNT_OF(thin_shapes); i++) {
        const struct thin_shape *kind = &thin_shapes[i];
        candidates[i] =
            clf_candidate_named(cost_of(limits, &form, kind), "thin %dx%d%s", kind->items,
                                kind->neighbours, kind->split ? " split" : "");
    }
    const int chosen = alone ? -1
                             : clf_build_choose(build, clf_geometry_key(build, &form), candidates,
                                                COUNT_OF(candidates));
    const struct thin_shape kind = alone ? (struct thin_shape){1, 1, false} : thin_shapes[chosen];
    thin_layout layout = lay_out(limits, &form, &kind);
    const geometry split =
        clf_fetching_split(build, &layout.grid, kind.split ? wanted_blocks(limits, &layout) : 0,
                           layout.step, layout.step);
    layout.grid.form = &split;

    stage kernel;
    clf_fetching_start(build, &kernel, "product/thin.cl", &split, &layout.grid);
    kernel.label = alone ? "thin" : candidates[chosen].name.text;
    kernel.lanes = along_sum ? 1 : form.runs[1].length;
    kernel.ignores_group_limit = limits->large_groups;
    clf_stage_define(&kernel, "ROWS", layout.grid.rows);
    clf_stage_define(&kernel, "SHARES", layout.shares);
    clf_stage_define(&kernel, "IN_FLIGHT", IN_FLIGHT);
    clf_stage_add(build, &kernel);
    clf_fetching_sum_parts(build, &split, &given->work.result);
}
