// The tensor cores that a warp drives alone, from Turing on, and the copies that feed them.
#constants GENERATION

// The sums of 16 lines by 8, over 32 bytes of terms. f32 stands for tf32.
#define KIND_f16 "k16.row.col.f32.f16.f16.f32"
#define KIND_bf16 "k16.row.col.f32.bf16.bf16.f32"
#define KIND_f32 "k8.row.col.f32.tf32.tf32.f32"
#if GENERATION >= 80
#for type in f16 bf16 f32
INLINE void mma_${type}(uint4 a, uint2 b, float *sums)
{
    __asm__ volatile("mma.sync.aligned.m16n8" KIND_${type} " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}
#endfor
#else
INLINE void mma_f16(uint4 a, uint2 b, float *sums)
{
#for i < 2
    __asm__ volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) : "r"(a.s${2 * i}), "r"(a.s${2 * i + 1}), "r"(b.s${i}));
#endfor
}
#endif

// Four matrices of 8 x 8 halves, of which each work-item names one row.
#define HOW_load ""
#define HOW_transpose ".trans"
#for verb in load transpose
INLINE uint4 ${verb}_matrices(local const uchar *row)
{
    uint x, y, z, w;
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" HOW_${verb} ".shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "r"(SHARED(row)) : "memory");
    return (uint4)(x, y, z, w);
}
#endfor

#if GENERATION >= 80
#define copy_async
#define CACHE_4 "ca"
#define CACHE_8 "ca"
#define CACHE_16 "cg"
// What follows the first `bytes` becomes zeros.
#for size in 4 8 16
INLINE void copy_async${size}(local uchar *to, global const void *from, int bytes)
{
    __asm__ volatile("cp.async." CACHE_${size} ".shared.global [%0], [%1], ${size}, %2;" ::"r"(SHARED(to)), "l"(from), "r"(bytes) : "memory");
}
#endfor
#define commit_copies() __asm__ volatile("cp.async.commit_group;" ::: "memory")
#define await_copies(pending) __asm__ volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")
#else
#define commit_copies()
#define await_copies(pending)
#endif
