// Runs many stages in one launch on a CPU, whose threads then need not be woken for each. A work-item draws the
// ticket of a piece only once that can start. So it holds nothing while it waits, and leaves if that takes long.
#constants BUFFERS HEADER_LONGS ROW_LONGS
#constants BODIES // The distinct kernels, whose names end in _s0, _s1 and so on.
#for i < BODIES
#constants GROUP_OF_${i} ARGUMENTS_${i}
#endfor
#include "chain_table.cl"
#define INLINE static inline __attribute__((always_inline))

#for i < BODIES
#define KERNEL_s${i} INLINE void body${i}(const size_t this_group, const size_t this_item,
#define AWAIT_OPERANDS_s${i}()
#define IN_CHAIN_s${i} true
#define get_group_id_s${i}(axis) this_group
#define get_local_id_s${i}(axis) this_item
#endfor
//BODIES

// Each has a frame of its own, so the stack need hold only the largest.
#for i < BODIES
static __attribute__((noinline)) void run${i}(const ulong *restrict row, global uchar *const *restrict buffers, uint first, uint end)
{
    _Pragma("nounroll") for (uint group = first; group < end; group++)
        _Pragma("nounroll") for (uint item = 0; item < GROUP_OF_${i}; item++)
            body${i}(group, item, ARGUMENTS_${i});
}
#endfor

// The first pieces are long, so that a thread's memory is contiguous. The last are short, so that threads end together.
INLINE uint first_group(ulong piece, ulong pieces, ulong groups)
{
    const ulong left = pieces - piece;
    return groups - left - (groups - pieces) * left / pieces * left / pieces * left / pieces;
}

// Both come to about a fifth of a millisecond. The directives with a space are for the driver's compiler.
# ifdef __x86_64__
# define PATIENCE (1 << 13)
# define RELAX() __builtin_ia32_pause()
# else
# define PATIENCE (1 << 18)
# define RELAX()
# endif

kernel __attribute__((reqd_work_group_size(1, 1, 1))) void chain(CHAIN_ARGUMENTS)
{
    global uchar *const buffers[] = {
#for i < BUFFERS
        buffer${i},
#endfor
    };
    volatile global uint *const counts = COUNTS(launch.z);
    if (get_global_id(0) == 0)
        *DRAWN(COUNTS(!launch.z)) = *DONE(COUNTS(!launch.z)) = 0;
    global const ulong *place = table + HEADER_LONGS + launch.x * ROW_LONGS;
    for (uint patience = PATIENCE, ticket; patience && (ticket = *DRAWN(counts)) < launch.y; patience--) {
        while (ticket >= END_TICKET(place))
            place += ROW_LONGS;
        if (*DONE(counts) < AWAITED(place) || atomic_cmpxchg(DRAWN(counts), ticket, ticket + 1) != ticket) {
            RELAX();
            continue;
        }
        ulong row[ROW_LONGS];
        for (int i = 0; i < ROW_LONGS; i++)
            row[i] = place[i];
        const ulong piece = ticket - FIRST_TICKET(row), pieces = END_TICKET(row) - FIRST_TICKET(row);
        const uint first = first_group(piece, pieces, GROUPS(row)), end = first_group(piece + 1, pieces, GROUPS(row));
        // OpenCL's own fences order nothing between work-groups.
        __sync_synchronize();
        switch (BODY(row)) {
#for i < BODIES
        case ${i}:
            run${i}(row, buffers, first, end);
            break;
#endfor
        }
        __sync_synchronize();
        atomic_inc(DONE(counts));
        patience = PATIENCE;
    }
}
