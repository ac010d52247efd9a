/* What planning gives: the programs, memory objects and launches of one step. It holds no OpenCL
 * handle, and is carried out by runtime/. */
#pragma once

#include "base/text.h"
#include "stage/options.h"
#include "tensor/placement.h"

#include <clfuse/graph.h>

/* An array of elements: a bound tensor's, a scalar, or the schedule's own. */
typedef struct store {
    tiling tiling;
    clf_value value;   /* The input, output or scalar that is bound to it, or 0. */
    bool is_scalar;    /* Or, with no value, the integers from 0: each element is its own offset. */
    bool constant;     /* Its contents do not change from step to step. */
    bool lasting;      /* The schedule's own, and kept from step to step. Others share memory. */
    int64_t lane_size; /* For images: the size of the axis that is padded to whole texels. */
    const int *objects; /* For the schedule's own: the memory object of each tile. */
} store;

typedef enum argument_kind {
    ARGUMENT_TILE,   /* The cl_mem of tile `number` of `store`. */
    ARGUMENT_OFFSET, /* `number`, plus the offset of the tensor that is bound to `store`, if any. */
    ARGUMENT_SCALAR, /* The float that is bound to `store`, or if there is none, `number`. */
    ARGUMENT_INTEGER, /* `number`. */
} argument_kind;

typedef struct launch_argument {
    argument_kind kind;
    int store;
    int bytes; /* Of an offset or an integer: 4 or 8. */
    int64_t number;
    /* Of a buffer and its offset: a null pointer would serve, with the address added to the offset.
     */
    bool by_address;
    bool written, is_read_early; /* Of a tile. */
} launch_argument;

enum { MOST_PACKED = 16, MOST_LIBRARY_OPERANDS = 3 };

typedef enum launch_phase {
    PHASE_STEP,
    PHASE_CONSTANTS, /* When a lasting store that it leads to must be filled. */
    PHASE_BINDINGS, /* Before the first step, and again once any tensor that it takes is rebound. */
} launch_phase;

/* Launches run in the order given, each after the one before; those not due are skipped. */
typedef struct launch {
    int program;
    launch_phase phase;
    size_t global_size, group_size; /* Launches are 1-D. */
    const launch_argument *arguments;
    int argument_count;
    /* Unless `packed` is 0, the arguments from `first_packed` on are one vector of that many longs.
     */
    int first_packed, packed;
    const char *label;
    double flops, bytes;
    bool is_chosen_by_size;
    /* If not NULL, it runs `call` in place of the program, on a tile and an offset an operand. */
    const struct backend *library;
    const void *call;
    int chain; /* 1 plus the index of its chain, or 0. */
} launch;

typedef struct chain_link {
    int launch, body;
    uint32_t groups, pieces;
    bool is_independent; /* Of all links since the last one that was not, and of that one. */
    bool starts_launch;  /* The one before is so long that threads may have left meanwhile. */
} chain_link;

/* Launches of a step that can also run as one; see stage/chain.h. Launches of other phases may lie
 * among them, and then run before the step. */
typedef struct launch_chain {
    int link_count;
    int program, row_longs;
    size_t group_size, global_size;
    const chain_link *links;
} launch_chain;

/* Nodes that run as one: an op, and the maps that are fused into it. Just after its launches, all
 * the stored values that it reads or writes are intact. A view has no launches. */
typedef struct launch_group {
    const int *nodes;
    int node_count; /* 0 for the copies that end a step, such as updates. */
    clf_value result;
    int first_launch, launch_count;
} launch_group;

/* A kernel that was picked from several, and that tuning may pick differently. */
typedef struct choice {
    tuned_choice taken;
    int candidate_count;
    int first_launch; /* The kernel, and what finishes its work, are the next step launches. */
    int group;
} choice;

/* A lasting store that is made from constant tensors. Packs with the same recipe and tensors have
 * the same contents, in any schedule, so they can be one. */
typedef struct pack {
    int store;
    hash128 recipe;
    const clf_value *sources;
    int source_count;
    int owner; /* The index of the largest source. */
} pack;

typedef struct schedule {
    arena pool;
    const struct backend *core;
    bool no_addresses; /* As in its options. */
    program_source *programs;
    store *stores;
    tile_size *objects; /* To allocate. Stores whose lives do not overlap share them. */
    launch *launches;
    launch_group *groups;
    choice *choices;
    launch_chain *chains;
    pack *packs; /* In the order in which they are filled. */
    int chain_count, choice_count, pack_count, program_count, store_count, object_count,
        launch_count, group_count;
    view *values; /* Where each clf_value lies; the store is -1 for one that is never stored. */
} schedule;
