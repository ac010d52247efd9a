/* A chain runs many launches as one. Its program is templates/chain.cl or cpu/chain.cl, with each
 * distinct kernel of theirs as a function, a body. Their arguments are in a table of longs: a
 * header for the kernel's counts, a row for each launch, and a window of spare rows. A row has:
 *
 *   - its first ticket, and above that its last plus one;
 *   - its count of work-groups, above that a byte for its body, and then the pieces that it awaits;
 *   - its arguments, less the offsets. A buffer is an offset in bytes, under a byte that says into
 *     which of the launch's buffers. The first of those is null, for addresses. */
#pragma once

#include "stage/builder.h"

enum { CHAIN_HEADER_LONGS = 64, CHAIN_ROW_HEAD = 2, CHAIN_WINDOW_LONGS = 512 };
enum { CHAIN_BUFFERS = 24, CHAIN_BUFFER_SHIFT = 56, MOST_CHAIN_BODIES = 32 };

static inline size_t chain_table_longs(const launch_chain *of)
{
    return CHAIN_HEADER_LONGS + (size_t)of->link_count * (size_t)of->row_longs + CHAIN_WINDOW_LONGS;
}

typedef struct chain_body {
    const launch *example;
    int64_t groups_a_piece;
    bool loops; /* Some launch of it has more groups than its pieces take at once. */
} chain_body;

typedef struct chain_form {
    bool is_serial; /* On a CPU: one work-item runs the work-groups of a piece. */
    int64_t group_size;
    chain_body bodies[MOST_CHAIN_BODIES];
    int body_count;
} chain_form;

/* The longs that a launch takes in a row, and the most that a body does. */
int clf_launch_row_longs(const launch *one);
int clf_chain_row_longs(const chain_form *made);
/* Adds the program, and returns its index. */
int clf_chain_program(builder *build, const chain_form *made);
