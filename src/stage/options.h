/* All that a schedule depends on, beside its graph and the placement of inputs and outputs. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "base/limits.h"

/* Of all a kernel's expressions. Compilers take more than linear time, so longer ones are split. */
enum { MAX_KERNEL_NODES = 768 };

typedef struct choice_name {
    char text[48];
} choice_name;

/* The kernel that was measured to be fastest for one piece of work. */
typedef struct tuned_choice {
    hash128 key;
    choice_name name;
} tuned_choice;

/* The driver refused this program, and allows it no larger work-group than `most`. */
typedef struct group_limit {
    hash128 program;
    int64_t most;
} group_limit;

typedef struct group_limit_list {
    group_limit *items;
    int count;
} group_limit_list;

/* The sources that a plan's earlier sizes had, by a hash of their stage's form. */
typedef struct source_table {
    arena pool;
    struct known_source *items;
    int count;
} source_table;

/* A product that a library could take first chooses between it and this. */
#define OWN_KERNEL_NAME "clfuse"

typedef struct plan_options {
    device_limits limits;
    const struct backend *core;
    bool core_forced; /* Use the core even where a direct kernel would be faster. */
    clf_math math;
    clf_storage storage;
    bool no_fuse;
    bool is_draft;     /* Few programs count for more than speed. */
    bool no_addresses; /* Buffers are always passed as such. */
    chain_use chains;
    bool no_mirrors; /* For tuning, in which each value has one tensor. */
    bool no_memos; /* For tests: finds every answer anew, such as the source of a repeated stage. */
    const char *templates_dir; /* NULL for the embedded templates. */
    source_table *sources;     /* May be NULL. Planning adds to it, which changes no result. */
    const tuned_choice *tuned;
    int tuned_count;
    group_limit_list refused;
    int trial; /* Above 0, each choice takes the candidate of this rank, or its last. */
    const struct backend *library; /* Used where tuning chose it; or NULL. */
    bool library_forced;           /* Used wherever it can be. */
} plan_options;
