/* Plans a graph as passes, each of which runs a part of it region by region. It makes no OpenCL
 * call.
 *
 * All regions of a pass have one size, and so share one graph: the part itself, with its tensors
 * made shorter. Where a region ends inside the picture, that graph pads where it should have read
 * on. This spoils a margin of each result, which is dropped, and a neighbour covers it. Or in
 * the first direction, regions roll: see rolling.c. */
#pragma once

#include "plan/planner.h"

enum { DIRECTIONS = 2, STAGING_BUFFERS = 4 /* For each way between the host and the device. */ };

/* How a value follows one direction in which a pass is cut. A direction counts in units, the least
 * shift that moves all of its values by whole elements. */
typedef struct track {
    int axis;
    int64_t scale;      /* Elements in a unit, or 0 if each region has all of the value. */
    int64_t spoiled[2]; /* At the low and the high end. */
    int64_t lag;        /* In units, where regions roll. */
} track;

/* Region i starts at unit min(i * step, last). */
typedef struct spacing {
    int64_t count, step, last;
} spacing;

typedef enum port_kind {
    PORT_READ,
    PORT_WRITE,
    PORT_GATHER, /* The operand of the pass's statistic. */
} port_kind;

/* A value that enters or leaves a pass. */
typedef struct region_port {
    port_kind kind;
    clf_value whole, inner; /* In the plan's graph, and in the pass's. */
    track tracks[DIRECTIONS];
    bool is_direct; /* The whole tensor is bound. Others are copied. */
} region_port;

typedef struct region_pass {
    clf_graph *graph;
    spacing spacings[DIRECTIONS];
    bool rolls;                    /* The graph's updated inputs are then the rows that it keeps. */
    clf_value origins[DIRECTIONS]; /* Scalars that take a region's first unit; or 0. */
    region_port *ports;
    int port_count;
    const graph_node *statistic; /* In the plan's graph; or NULL. */
    int64_t own_bytes;           /* On the device, without packs and whole tensors. */
    int64_t tensor_bytes;        /* The part of that which is not scratch. */
    int64_t heap_offset;         /* Of its own bytes: past the whole tensors. */
} region_pass;

enum { MOST_SLOTS = 32, NO_SLOT = -1 };

/* A dense array in parts that each fit a slot. A row is one index of the axis and of those outside
 * it. */
typedef struct slab_list {
    int axis;
    int64_t rows; /* In each. */
    int count;
    int *slots; /* Those with NO_SLOT are on the host. */
} slab_list;

/* Where a value lies whole. */
typedef struct holding {
    boundary place;
    bool is_held;    /* Between passes, and not by the caller: */
    int first, last; /* from this pass to that. */
    slab_list slabs; /* Of one for the host, if any of it is on the device after all. */
    bool has_block;  /* Any of it is on the host. */
    int block;
    int64_t offset; /* In bytes, in its block or the heap. */
} holding;

typedef struct region_plan {
    arena pool;
    clf_graph *graph; /* The caller's values keep their numbers in it. */
    holding *holdings;
    region_pass *passes;
    int pass_count;
    uint64_t bytes;     /* The most that it has on the device at once. */
    bool keeps_all;     /* No pass need give its memory back: all fit at once, or share the heap. */
    int64_t heap_bytes; /* 0 if it has none. */
    int64_t slot_bytes;
    int outer_slots; /* These are buffers of their own. Further ones go down from the heap's end. */
    int64_t *block_bytes; /* Of each allocation on the host. */
    int block_count;
    int64_t staging_bytes[2]; /* Of each buffer on the way from the device, and to it. */
} region_plan;

/* If it does not fit, `bytes` is over the cap, and is the least that would do. Free
 * the result, after a failure too. `is_open` is by value: whether the planner may choose to hold
 * that input or output on the host. */
clf_status clf_plan_regions(const clf_graph *graph, const boundary *boundaries, const bool *is_open,
                            const plan_options *options, uint64_t max_bytes, region_plan *out,
                            clf_error *error);
void clf_region_plan_free(region_plan *plan);

/* The most work that one launch may have. */
double clf_longest_launch_flops(const plan_options *options);

typedef struct region_box {
    int64_t whole_start[CLF_MAX_RANK], region_start[CLF_MAX_RANK];
    shape shape;
} region_box;

int64_t clf_count_regions(const region_pass *pass);
/* The region's place along a direction, from 0; and its first unit. */
int64_t clf_region_place(const region_pass *pass, int64_t region, int way);
int64_t clf_region_origin(const region_pass *pass, int64_t region, int way);
/* What a region reads of a value, or the part that it alone gives. False if that is the same as for
 * an earlier region, and so need not be moved. */
bool clf_region_box(const region_plan *plan, const region_pass *pass, const region_port *port,
                    int64_t region, region_box *out);

/* A part of a box that lies in one slot, or on the host. */
typedef struct box_piece {
    int64_t start[CLF_MAX_RANK]; /* In the box. */
    shape shape;
    int slab, slot;
    int64_t rows_so_far, elements_so_far;
} box_piece;

/* Start with a zeroed piece. False after the last. */
bool clf_next_piece(const holding *held, const region_box *box, box_piece *piece);

/* The values of a graph that adds a box of a statistic's operand to its results. SHARE is a scalar:
 * the box's part of all so far. The results follow it. */
enum { GATHERED_BOX = 1, GATHERED_SHARE, GATHERED_RESULTS };
clf_status clf_gathering_graph(const clf_graph *whole, const graph_node *statistic,
                               const shape *box, clf_graph **out, clf_error *error);
