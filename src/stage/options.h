/* All that a schedule depends on, beside its graph and the placement of inputs and outputs. */
#ifndef CLF_STAGE_OPTIONS_H
#define CLF_STAGE_OPTIONS_H

#include "base/hash.h"
#include "base/limits.h"

typedef struct choice_name {
    char text[48];
} choice_name;

/* The kernel that was measured to be fastest for one piece of work. */
typedef struct tuned_choice {
    hash128 key;
    choice_name name;
} tuned_choice;

/* A plain product first chooses between these two. */
#define OWN_KERNEL_NAME "clfuse"
#define CLBLAST_NAME "clblast"
typedef enum clblast_use { CLBLAST_NEVER, CLBLAST_IF_TUNED, CLBLAST_ALWAYS } clblast_use;

typedef struct plan_options {
    device_limits limits;
    clf_core core;    /* Never CLF_CORE_AUTO. Work that it cannot do goes to the next core down. */
    bool core_forced; /* Use the core even where a direct kernel would be faster. */
    clf_math math;
    clf_storage storage;
    bool no_fuse;
    const char *templates_dir; /* NULL for the embedded templates. */
    const tuned_choice *tuned;
    int tuned_count;
    int trial; /* Above 0, each choice takes the candidate of this rank, or its last. */
    clblast_use clblast;
} plan_options;

#endif
