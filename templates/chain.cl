// Runs many stages in one launch. A stage is some pieces, each of which has a ticket, in the order of
// the launches. A work-group draws a ticket, waits until the pieces of earlier stages are done, and runs
// its own. So it only ever waits for work that a running group holds, however few of them are resident.
#constants CHAIN_GROUP BUFFERS
#constants HEADER_LONGS ROW_LONGS WINDOW_ROWS // Of the table.
#constants BODIES                             // The distinct kernels, whose names end in _s0, _s1 and so on.
#for i < BODIES
#constants GROUP_OF_${i} GROUPS_A_PIECE_${i}  // A body's own work-groups, which run side by side.
#constants HAS_LOCAL_${i} AWAITS_${i} ARGUMENTS_${i}
#constants LOOPS_${i} DRAWS_${i}              // A piece takes several turns; it has an idle work-item.
#endfor
#constants [DIALECT]
#include "chain_table.cl"
#define INLINE static inline __attribute__((always_inline))
// An operand may change between the start of a body and its wait.
#define restrict

#ifdef DIALECT
#include "${DIALECT}/chain.cl"
#else
// OpenCL does not promise that these order other work-groups' memory. A self-check tries them.
INLINE uint acquire_count(global uint *count)
{
    const uint seen = atomic_or(count, 0);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    return seen;
}

#define draw_ticket atomic_inc

INLINE void release_count(global uint *count)
{
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_inc(count);
}
#endif

typedef struct {
    global uint *counts;
    local uint *next_place;
    uint awaited, number, groups, next_ticket;
} piece;

// Tickets are drawn only now, so that those of one stage go to different work-groups.
INLINE void await_pieces(piece *mine, bool draws)
{
    if (get_local_id(0) == 0) {
        while (acquire_count(DONE(mine->counts)) < mine->awaited)
            ;
        if (draws)
            mine->next_ticket = draw_ticket(DRAWN(mine->counts));
    }
}

#for i < BODIES
#define KERNEL_s${i} INLINE void body${i}(piece *this_piece, local void *whole_local_memory,
#define LOCAL_MEMORY_s${i}(name) local local_memory_s${i} *const name = whole_local_memory
#define AWAIT_OPERANDS_s${i}() await_pieces(this_piece, !DRAWS_${i}); barrier_s${i}(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE)
#define LAST_ITEM_IDLES_s${i}() if (get_local_id(0) == GROUP_OF_${i} - 1) *this_piece->next_place = draw_ticket(DRAWN(this_piece->counts))
#define IN_CHAIN_s${i} true
#define get_num_groups_s${i}(axis) this_piece->groups
#if GROUPS_A_PIECE_${i} == 1
#define get_group_id_s${i}(axis) this_piece->number
#define get_local_id_s${i} get_local_id
#else
#define get_group_id_s${i}(axis) (this_piece->number * GROUPS_A_PIECE_${i} + (uint)get_local_id(0) / GROUP_OF_${i})
#define get_local_id_s${i}(axis) (get_local_id(0) % GROUP_OF_${i})
#endif
#if GROUP_OF_${i} == CHAIN_GROUP
#define barrier_s${i} barrier
#else
#define barrier_s${i}(fence) barrier_of_first(GROUP_OF_${i})
#endif
#endfor
//BODIES

typedef union {
    uint least;
#for i < BODIES
#if HAS_LOCAL_${i}
    local_memory_s${i} of_body${i};
#endif
#endfor
} any_local_memory;

kernel __attribute__((reqd_work_group_size(${CHAIN_GROUP}, 1, 1))) void chain(CHAIN_ARGUMENTS)
{
    local any_local_memory pool;
    local ulong window[WINDOW_ROWS * ROW_LONGS];
    global uchar *local buffers[BUFFERS];
    local uint drawn[2]; // The next is written before all have read the last.
    const uint first_row = launch.x, tickets = launch.y, turn = launch.z, id = get_local_id(0);
    global uint *const counts = COUNTS(turn);
    if (id == 0) {
        drawn[0] = draw_ticket(DRAWN(counts));
#for i < BUFFERS
        buffers[${i}] = buffer${i};
#endfor
    }
    if (get_global_id(0) == 0)
        *DRAWN(COUNTS(!turn)) = *DONE(COUNTS(!turn)) = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint unread = first_row, place = WINDOW_ROWS, side = 0; drawn[side] < tickets;) {
        const uint ticket = drawn[side];
        while (place < WINDOW_ROWS && ticket >= END_TICKET(window + place * ROW_LONGS))
            place++;
        if (place == WINDOW_ROWS) {
            barrier(CLK_LOCAL_MEM_FENCE);
            for (uint i = id; i < WINDOW_ROWS * ROW_LONGS; i += CHAIN_GROUP)
                window[i] = table[HEADER_LONGS + unread * ROW_LONGS + i];
            unread += WINDOW_ROWS;
            place = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            continue;
        }
        const local ulong *const row = window + place * ROW_LONGS;
        side ^= 1;
        piece mine = {counts, drawn + side, AWAITED(row), ticket - FIRST_TICKET(row), GROUPS(row), 0}, *const this_piece = &mine;
#ifndef DIALECT
        // PoCL's compiler cannot have barriers in the cases.
        await_pieces(&mine, true);
        barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
#endif
        switch (BODY(row)) {
#for i < BODIES
        case ${i}:
#if defined(DIALECT) && !AWAITS_${i}
            await_pieces(&mine, true);
            barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
#endif
#if GROUPS_A_PIECE_${i} * GROUP_OF_${i} < CHAIN_GROUP
            if (id < GROUPS_A_PIECE_${i} * GROUP_OF_${i})
#endif
#if LOOPS_${i}
                _Pragma("nounroll") for (; get_group_id_s${i}(0) < mine.groups; mine.number += END_TICKET(row) - FIRST_TICKET(row))
#elif GROUPS_A_PIECE_${i} > 1
                if (get_group_id_s${i}(0) < mine.groups)
#endif
                {
                    body${i}(&mine, &pool, ARGUMENTS_${i});
#if LOOPS_${i} && HAS_LOCAL_${i}
                    barrier_s${i}(CLK_LOCAL_MEM_FENCE);
#endif
                }
            if (!DRAWS_${i} && id == 0)
                drawn[side] = mine.next_ticket;
            break;
#endfor
        }
        barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
        // The work-item that waits, since a driver may run the others only after it.
        if (id == 0)
            release_count(DONE(counts));
    }
}
