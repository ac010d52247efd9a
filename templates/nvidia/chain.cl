// What chain.cl needs of NVIDIA's driver, by PTX's memory model.
#constants // None.

INLINE uint acquire_count(global uint *count)
{
    uint seen;
    __asm__ volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(count) : "memory");
    return seen;
}

// The assembler would wait for atomic_inc at once, to share one among the warp.
INLINE uint draw_ticket(global uint *count)
{
    uint ticket;
    __asm__ volatile("atom.relaxed.gpu.global.inc.u32 %0, [%1], 0x7fffffff;" : "=r"(ticket) : "l"(count));
    return ticket;
}

INLINE void release_count(global uint *count) { __asm__ volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(count) : "memory"); }

// For so many work-items, which are whole warps.
#define barrier_of_first(items) __asm__ volatile("bar.sync 1, %0;" ::"n"(items) : "memory")
