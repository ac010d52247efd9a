// How lib/blocks.cl reads blocks that were copied to local memory. It may read a word past their end.
#constants // None.

// An address; and the same offset from 2^16 times what is known to divide the address where it began.
// The compiler works out the second, though it would not the alignment of a pointer.
typedef uint2 block_pointer;
#define ALIGNED_POINTER(address, alignment) (block_pointer)(address, (alignment) << 16)
#define LOCAL_AT(type, address) (*(const local type *)(size_t)(address))
#define BYTE_AT(p) LOCAL_AT(uchar, (p).x)
#define HALF_AT(p) half_to_float(LOCAL_AT(ushort, (p).x))

// Word `i` from `ahead` bytes after `p`, which is a multiple of 16. Neighbours share their loads.
INLINE uint word_at(block_pointer p, uint ahead, uint i)
{
    const uint skew = (p.y >> 16 >= 4 ? p.y : p.x) % 4, first = p.x - skew + ahead;
    uint word = (&LOCAL_AT(uint, first))[i];
    if (p.y >> 16 < 4 || skew)
        __asm__("shf.r.wrap.b32 %0, %0, %1, %2;" : "+r"(word) : "r"((&LOCAL_AT(uint, first))[i + 1]), "r"(8 * skew));
    return word;
}

#define bytes1(p, is_even) (uint)BYTE_AT(p)
#define bytes4(p, is_even) word_at(p, 0, 0)

INLINE uint4 vector_at(block_pointer p, uint ahead)
{
    if (p.y >> 16 == 16 && p.y % 16 == 0)
        return LOCAL_AT(uint4, p.x + ahead);
    return (uint4)(word_at(p, ahead, 0), word_at(p, ahead, 1), word_at(p, ahead, 2), word_at(p, ahead, 3));
}
