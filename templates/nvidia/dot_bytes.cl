// Adds the products of four signed bytes.
#constants // None.
INLINE int dot_bytes4(uint a, uint b, int sum)
{
    __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}
