/* One attempt to make a route fit. Private to regions/. */
#pragma once

#include "regions/cutting.h"

typedef struct pass_outline {
    int begin, end;
    bool closes;
} pass_outline;

typedef struct sizer {
    cutting *work;
    route chosen;
    bool packs, is_finest, has_heap;
    pass_outline *outlines;
    int count;
    struct counted_pack {
        hash128 key;
        double bytes;
    } * seen; /* The packs of the passes so far. */
    int seen_count;
    double kept_bytes;    /* Of those packs, and of what else the passes keep outside the heap. */
    double lasting_bytes; /* The latter, of the pass that was measured last. */
} sizer;

static inline double bytes_of(const boundary *place)
{
    return place->on_host ? 0 : (double)clf_tiling_bytes(&place->placement.tiling);
}

static inline placement placed(cutting *work, const graph_value *value, clf_storage storage)
{
    placement out;
    CUTTING_TRY(work, clf_place(&value->shape, value->dtype, value->layout, storage,
                                &work->options->limits, &out, work->error));
    return out;
}

/* Fills in the plan's passes, and says whether they fit. It plans to leave `reserved` bytes for
 * those that are kept. */
bool clf_try_route(sizer *self, double reserved);
void clf_drop_passes(region_plan *plan);

/* Makes the pass of the present cone, which fits the room if any does, and gives its own bytes. It
 * leaves the pass's schedule in the search. */
double clf_fit_pass(sizer *self, const pass_room *room, region_pass *pass);
/* Adds those of that schedule's packs that no earlier pass has. */
void clf_note_packs(sizer *self, const region_pass *pass);
