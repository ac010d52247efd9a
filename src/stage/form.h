/* A stage as it is launched: all its operands in one list, the boxes that it is cut into, and the
 * numbers that are passed at run time. Private to stage/. */
#pragma once

#include "stage/builder.h"

enum { MAX_SLOTS = 64 };

/* An operand of the stage, of its epilogue, or a carry. */
typedef struct port {
    const char *name;
    view view;
    reach reach[MAX_AXES];
    store store;
    bool written, is_read_early, is_opaque;
    bool sized;                       /* The template knows it by name, and may ask its sizes. */
    int slots;                        /* The tiles that one launch takes. */
    axis_set varying;                 /* Its axes that change, or follow one that varies. */
    axis_set free_dims, free_strides; /* Those that are arguments, not constants. */
} port;

typedef enum number_kind {
    NUMBER_FIXED,
    NUMBER_BEGIN,
    NUMBER_END,
    NUMBER_FIRST,
    NUMBER_LAST
} number_kind;

typedef struct number_argument {
    const char *name;
    number_kind kind;
    int64_t value; /* The number if it is fixed, or else an axis. */
} number_argument;

typedef struct form {
    const stage *stage;
    axis_set varying;     /* The stage's, and those that change. */
    bool follows_changes; /* Changing sizes and strides are arguments. */
    port *ports;          /* The stage's operands, then the target's views, then any carries. */
    int port_count;
    bool carried;
    box *boxes;
    int box_count;
    axis_set cut;
    number_argument *numbers;
    int number_count;
    bool wide;  /* Indices need 64 bits. */
    int packed; /* Unless 0, the ports' offsets and then the numbers are a vector of this length. */
} form;

typedef struct tile_list {
    int count;
    int64_t tiles[MAX_SLOTS];
} tile_list;

/* Lists the tiles of an operand that a box touches, at least one. Returns false if they are more
 * than its slots. */
bool clf_port_tiles(const port *operand, const box *part, tile_list *out);
/* A smooth estimate of their number. */
double clf_port_spread(const port *operand, const box *part);

/* Finds boxes that fit the ports' slots. Returns false if there are none, or more than `most`. */
bool clf_form_cut(builder *build, form *kernel, int most);
/* Fills in the ports, slots, boxes and numbers. Returns false if no launch can take the stage. */
bool clf_form_fit(builder *build, const stage *described, form *kernel);
/* What the three markers become; and what starts the kernel's body where its numbers are packed. */
void clf_form_prefix(const builder *build, const form *kernel, text *out);
void clf_form_args(const form *kernel, text *out);
void clf_form_binop(builder *build, const form *kernel, text *out);
/* Whether a dialect may read this operand of the maps early, and as one that no launch writes. */
bool clf_is_plain_constant(const builder *build, const view *in);
void clf_form_fused_constants(const builder *build, const form *kernel, text *out);
void clf_form_store(const form *kernel, text *out);
void clf_form_unpack(const form *kernel, text *out);
/* Its source lasts until the next is written. */
program_source clf_form_source(builder *build, const form *kernel);
/* The index of its program in the schedule. */
int clf_form_program(builder *build, const form *kernel);
/* The index of the program that `key` stands for. Unless that is known, `write` makes it. */
int clf_find_program(builder *build, hash128 key, program_source (*write)(builder *, const void *),
                     const void *what);
/* Appends the program and its launches to the schedule. */
void clf_form_launch(builder *build, const form *kernel);

/* For maps that are too long for a kernel, or have more operands than a launch can take: runs them
 * in two halves, or a lone one in parts, through scratch. */
void clf_build_spilled(builder *build, const target *result);
