/* The state of one search for passes. Private to regions/.
 *
 * A failure, or want of memory in its arenas, jumps straight back to clf_plan_regions. */
#pragma once

#include "regions/links.h"
#include "regions/regions.h"

typedef struct value_facts {
    double bytes;
    int last_reader; /* Of those that an output needs; or -1. */
    bool is_fused;   /* Its only reader takes it, so it is seldom stored. */
    double flops;    /* Of its producer. */
} value_facts;

/* One direction in which a cone can be cut. */
typedef struct direction {
    track *tracks; /* By value. */
    int64_t
        units; /* A region's step and the last one's origin add up to this. 0 if it is unused. */
    double length; /* Of the largest value, in units. */
    int64_t shortest_step;
    bool rolls; /* `units` are then all that its regions step through. */
    int keepers;
    double kept_bytes;
} direction;

/* What one pass computes. */
typedef struct cone {
    int begin, end; /* Of the nodes. It ends in a statistic, or in what later ones read, or both. */
    bool closes;    /* The latter. */
    const graph_node *statistic;
    int *nodes, node_count; /* In order, without the statistic. */
    clf_value *values;
    int value_count;
    int *stamps, stamp;                   /* By value: it is in the cone if the two are equal. */
    direction directions[DIRECTIONS + 1]; /* The last is scratch. */
} cone;

typedef struct cutting {
    region_plan *out;
    clf_graph *graph; /* The plan's. */
    const plan_options *options;
    const boundary *boundaries; /* These two are only for the caller's values. */
    const bool *is_open;
    uint64_t max_bytes;
    jmp_buf escape;
    clf_status status;
    clf_error *error;
    arena pool;
    clf_graph *trial, *gathering; /* Held while they are measured. */
    schedule steps;               /* The same. */
    source_table sources;
    value_facts *facts;
    link_list *links;   /* By node. */
    bool *is_statistic; /* The same. */
    cone cone;
} cutting;

#define CUTTING_TRY(work, call) \
    (((work)->status = (call)) == CLF_OK ? (void)0 : longjmp((work)->escape, 1))
#define CUTTING_NEED(work, succeeded) \
    CUTTING_TRY(work, (succeeded) ? CLF_OK : OUT_OF_MEMORY((work)->error))

static inline bool is_bound(const cutting *work, clf_value value)
{
    const graph_value *declared = &work->graph->values[value];
    return declared->kind != VALUE_RESULT || declared->is_output;
}

/* Whether the cone's value comes from outside it, and whether it must leave it. */
static inline bool cone_reads(const cutting *work, clf_value value)
{
    const int producer = work->graph->values[value].producer;
    return producer < work->cone.begin || work->is_statistic[producer];
}

static inline bool cone_writes(const cutting *work, clf_value value)
{
    return work->cone.closes && !cone_reads(work, value) &&
           (work->graph->values[value].is_output ||
            work->facts[value].last_reader >= work->cone.end);
}

void clf_find_cone(cutting *work, int begin, int end, bool closes);
void clf_find_directions(cutting *work);
/* Lets the first direction roll, if it can and has halos. */
bool clf_make_rolling(cutting *work);
/* Gives a node of a rolling pass operands that start with the rows that were kept for it. */
void clf_keep_rows(cutting *work, const graph_node *whole, clf_value origin, graph_node *node,
                   clf_value *inputs);

/* Rewrites the plan's graph so that each op can be cut, and fills in the facts. */
void clf_prepare_graph(cutting *work);

/* Ever finer ways to cut a cone. The first is one region. */
enum { MOST_RUNGS = 160 };
typedef struct ladder {
    spacing rungs[MOST_RUNGS][DIRECTIONS];
    int count;
} ladder;
void clf_make_ladder(const cutting *work, bool streams, ladder *out);
/* The share of a value that a region has. Bit i of `cut` says that it follows direction i. */
double clf_region_share(const cone *of, const spacing *spacings, unsigned cut);
unsigned clf_cut_set(const cone *of, clf_value value);

typedef struct holding_rule {
    double largest;    /* Larger values are for the host. */
    double pass_share; /* Of the free memory: a pass leaves the rest to their slabs, if need be. */
} holding_rule;

typedef struct pass_room {
    double bytes, largest;
    double free;     /* What it would have if it left nothing to slabs. */
    double resident; /* The share of the held values for the host that has slots. */
} pass_room;

/* For a pass that does not fit its share. */
static inline pass_room all_the_room(const pass_room *share)
{
    return (pass_room){share->free, share->largest, share->free, 0};
}

/* `free` is beside the `held` bytes in the heap. The values for the host have `spilled` bytes. */
pass_room clf_divide_room(const cutting *work, holding_rule rule, double free, double held,
                          double spilled);

enum { LEAST_STAGING_BYTES = 1024 };
/* The most that one staging buffer may have. */
int64_t clf_staging_limit(const cutting *work);

/* What a cone needs if it is one region. Bytes are by the set of directions that values follow. */
enum { CUT_SETS = 1 << DIRECTIONS };
typedef struct demand {
    double bytes[CUT_SETS], seconds[CUT_SETS];
    double flops[CUT_SETS];               /* Of the longest op. */
    double transfer_seconds[2][CUT_SETS]; /* From the device, and to it. */
    double staged_seconds;                /* Of as much as the buffers for one way hold. */
    int launches;
} demand;
/* What all of a cone's ways of holding have in common, and then one with its ports. */
demand clf_cone_demand(cutting *work);
demand clf_demand_with_ports(const cutting *work, const demand *inner, const pass_room *room);
bool clf_is_on_host(const cutting *work, clf_value value, double largest);
/* Whether any of its ports is for the host. */
bool clf_cone_streams(const cutting *work, double largest);
double clf_demand_bytes(const cone *of, const demand *needs, const spacing *spacings);
double clf_demand_seconds(const cone *of, const demand *needs, const spacing *spacings);
/* The first rung from `first` on that fits, or the ladder's count. */
int clf_first_fitting(const cutting *work, const demand *needs, const ladder *ways, int first,
                      double room);

/* That rung, or a finer one if more of its transfers overlap the work. */
int clf_quickest_rung(const cone *of, const demand *needs, const ladder *ways, int rung);
/* The time on the quickest rung that fits, or infinity. */
double clf_fitting_seconds(const cutting *work, const demand *inner, const ladder *ways,
                           const pass_room *room);

/* Where passes end, as the first node after each; and what is held on the host. */
typedef struct route {
    int *stops, stop_count;
    holding_rule rule;
    double seconds;
} route;
/* The quickest by the estimates, beside `reserved` bytes; or one with no stops. */
route clf_choose_route(cutting *work, bool has_heap, double reserved);
/* The one that needs the least memory. */
route clf_leanest_route(cutting *work);

/* Places the values on the device. Gives where those of its time end, for each of the passes. */
const int64_t *clf_lay_out_heap(cutting *work, int pass_count);
/* The heap and the outer slots have `room` bytes. Gives those of the outer slots that it uses. */
int64_t clf_assign_slots(cutting *work, int64_t room);
void clf_lay_out_host(cutting *work);

/* Fills in the pass of the present cone. Its graph is the search's `trial`. */
void clf_make_pass(cutting *work, const spacing *spacings, bool packs, bool shares_programs,
                   region_pass *out);
