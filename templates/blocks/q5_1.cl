// Two halves, the fifth bits of 32 levels, and their lower four. A dollar sign stands for the lanes.
#constants // None.
INLINE decoded$_t decode$_q5_1(block_pointer block, uint i)
{
    const levels$_t levels = FIELD$(block + 8, 4, 16, i) | BITS$(bytes4(block + 4, true), i) << 4;
    return raised$(HALF_AT(block), levels, HALF_AT(block + 2));
}
