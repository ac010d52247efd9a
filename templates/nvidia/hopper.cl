// Hopper's barriers, tensor copies (TMA) and warpgroup products (wgmma).
#constants // None.

// The OpenCL front end targets sm_90 and rejects sm_90a instructions, so they travel as PTX comments.
#define SM90A(text) "/*90a " text " 90a*/"
// The driver assembles the PTX before it is uncovered too. This leaves it nothing to do then.
#define SKIP_UNTIL_UNCOVERED() __asm__ volatile(SM90A("//") "exit;\n" ::: "memory")

// Through a shuffle, so that the assembler knows it to be the same across a warp.
INLINE uint my_warp(void) { return shuffle_from(get_local_id(0) / 32, 0); }
#define my_warpgroup() (my_warp() / 4)

// True for one work-item of the warp that starts at `first`. Chosen this way, the assembler knows that
// it runs alone, and keeps its values in the uniform registers that tensor copies take.
INLINE bool is_elected(uint first)
{
    const uint warp = my_warp();
    uint elected;
    __asm__ volatile(SM90A("{.reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p;}") : "=r"(elected));
    return warp == first / 32 && elected;
}

// Beside several consumers, the warpgroup that only loads gives them its registers. A chain's next body needs
// them shared evenly again, but the producer must not take them back before the consumers have had them.
#define SET_REGISTERS(consumers, change, of_two, of_three) \
    if ((consumers) > 1) __asm__ volatile(SM90A("setmaxnreg." change ".sync.aligned.u32 %0;") ::"n"((consumers) == 2 ? of_two : of_three))
#define END_ROLE(consumers, change) if (IN_CHAIN) { \
    __asm__ volatile("barrier.sync 2, %0;" ::"n"(128 * (consumers + 1)) : "memory"); SET_REGISTERS(consumers, change, 168, 128); }
#define START_ROLES(consumers) AWAIT_OPERANDS(); if (!IN_CHAIN) barrier(CLK_LOCAL_MEM_FENCE); \
    if ((consumers) > 1) __asm__ volatile("/*90a-entry .maxnreg %0 90a*/" ::"n"((consumers) == 2 ? 168 : 128))
#define BECOME_PRODUCER(consumers) SET_REGISTERS(consumers, "dec", 40, 32); LAST_ITEM_IDLES()
#define BECOME_CONSUMER(consumers) SET_REGISTERS(consumers, "inc", 232, 160)
#define END_PRODUCER(consumers) END_ROLE(consumers, "inc")
#define END_CONSUMER(consumers) END_ROLE(consumers, "dec")

INLINE void barrier_init(uint place, uint arrivals)
{
    __asm__ volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(place), "r"(arrivals) : "memory");
}

INLINE void barriers_publish(void) { __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Before a chain uses their memory for anything else.
INLINE void barriers_end(uint first, uint count)
{
    if (get_local_id(0) < count)
        __asm__ volatile("mbarrier.inval.shared::cta.b64 [%0];" ::"r"(first + 8 * (uint)get_local_id(0)) : "memory");
}

// Lets tensor copies see what a chain's earlier stages stored.
INLINE void stores_acquire(void) { __asm__ volatile("fence.proxy.async.global;" ::: "memory"); }

// Waits for the end of the phase of this parity. A new barrier counts as having ended phase 1.
INLINE void barrier_wait(uint place, uint parity)
{
    __asm__ volatile("{.reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again;}"
                     ::"r"(place), "r"(parity) : "memory");
}

// Arrives once for the calling warp.
INLINE void barrier_arrive(uint place)
{
    __asm__ volatile("{.reg .pred p; setp.eq.u32 p, %1, 0; @p mbarrier.arrive.shared::cta.b64 _, [%0];}"
                     ::"r"(place), "r"((uint)get_local_id(0) % 32) : "memory");
}

INLINE void barrier_expect(uint place, uint bytes)
{
    __asm__ volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(place), "r"(bytes) : "memory");
}

// A place in a ring of buffers, and the parity of the lap.
typedef struct {
    uint slot, lap;
} ring_place;

INLINE ring_place ring_advance(ring_place from, uint steps, uint size)
{
    from.slot += steps % size;
    from.lap ^= (steps / size ^ (from.slot >= size)) & 1;
    from.slot -= from.slot >= size ? size : 0;
    return from;
}

// A kernel wrote the map, perhaps over an older one that this SM still holds.
INLINE void map_acquire(global const void *map)
{
    __asm__ volatile(SM90A("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;") ::"l"(map) : "memory");
}

INLINE void map_prefetch(global const void *map) { __asm__ volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory"); }

// Tiles in local memory, as the copies swizzle them. In the first form each line of `bytes` runs along
// the sum, and groups of 8 lines start `pitch` lines apart. The swizzle follows the address, so such a
// tile may start at any line. In the second, the lines run across the sum, in blocks of `depth`.
#define SWIZZLED(place, bytes) ((place) ^ ((place) >> 3 & (bytes) - 16))
#define SWIZZLE_OF(bytes) ((bytes == 128 ? 1ul : bytes == 64 ? 2ul : 3ul) << 62)
INLINE ulong tile_along_sum(uint place, uint bytes, uint pitch)
{
    return ((place & 0x3ffff) >> 4 | 1 << 16) | (ulong)(pitch * bytes / 16) << 32 | SWIZZLE_OF(bytes);
}

INLINE ulong tile_across_sum(uint place, uint bytes, uint depth)
{
    return ((place & 0x3ffff) >> 4 | depth * bytes / 16 << 16) | (ulong)(bytes / 2) << 32 | SWIZZLE_OF(bytes);
}

#define PRODUCTS_BEGIN() __asm__ volatile(SM90A("wgmma.fence.sync.aligned;") ::: "memory")
#define PRODUCTS_COMMIT() __asm__ volatile(SM90A("wgmma.commit_group.sync.aligned;") ::: "memory")
#define PRODUCTS_WAIT(pending) __asm__ volatile(SM90A("wgmma.wait_group.sync.aligned " #pending ";") ::: "memory")
// Keeps the compiler from touching sums before the wait that completes them.
#define PIN(sums, count) UNROLL for (int pinned = 0; pinned < (count); pinned++) __asm__ volatile("" : "+f"((sums)[pinned]))

// The sums of a product of n columns, as operands and by name.
#define SUMS_4(d, i) "+f"((d)[i]), "+f"((d)[i + 1]), "+f"((d)[i + 2]), "+f"((d)[i + 3])
#define SUMS_16(d, i) SUMS_4(d, i), SUMS_4(d, i + 4), SUMS_4(d, i + 8), SUMS_4(d, i + 12)
#define SUMS_OF_32(d) SUMS_16(d, 0)
#for n in 64 96 128 160 192 224 256
#define SUMS_OF_${n}(d) SUMS_OF_${n - 32}(d), SUMS_16(d, ${n / 2 - 16})
#endfor
#define NAMES_OF_32 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define NAMES_OF_64 NAMES_OF_32 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define NAMES_OF_96 NAMES_OF_64 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define NAMES_OF_128 NAMES_OF_96 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define NAMES_OF_160 NAMES_OF_128 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define NAMES_OF_192 NAMES_OF_160 ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define NAMES_OF_224 NAMES_OF_192 ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"
#define NAMES_OF_256 NAMES_OF_224 ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"

#define KIND_f16 "k16.f32.f16.f16"
#define KIND_bf16 "k16.f32.bf16.bf16"
#define KIND_f32 "k8.f32.tf32.tf32"
#define FLAGS_f16(flags) ", " flags
#define FLAGS_bf16(flags) ", " flags
#define FLAGS_f32(flags) ""

// sums = (keep ? sums : 0) + a * b, for 64 rows, n columns and 32 bytes of depth. `flags` says which
// factors lie across the sum.
#define WGMMA_TEXT(shape, names, a, flags) \
    SM90A("{.reg .pred p; setp.ne.b32 p, %[kept], 0; wgmma.mma_async.sync.aligned." shape " {" names "}, " a ", %[b], p, 1, 1" flags ";}")
#for n in 32 64 96 128 160 192 224 256
#define WGMMA_LOCAL_${n}(kind, sums, a_tile, b_tile, keep, flags) \
    __asm__ volatile(WGMMA_TEXT("m64n${n}" kind, NAMES_OF_${n}, "%[a]", flags) \
                     : SUMS_OF_${n}(sums) : [b] "l"(b_tile), [kept] "r"((uint)(keep)), [a] "l"(a_tile))
#define WGMMA_REGISTERS_${n}(kind, sums, parts, b_tile, keep, flags) \
    __asm__ volatile(WGMMA_TEXT("m64n${n}" kind, NAMES_OF_${n}, "{%[a0], %[a1], %[a2], %[a3]}", flags) \
                     : SUMS_OF_${n}(sums) : [b] "l"(b_tile), [kept] "r"((uint)(keep)), \
                       [a0] "r"((parts)[0]), [a1] "r"((parts)[1]), [a2] "r"((parts)[2]), [a3] "r"((parts)[3]))
#endfor
