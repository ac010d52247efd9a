// A half, the fifth bits of 32 levels, and their lower four. A dollar sign stands for the lanes.
#constants // None.
INLINE decoded$_t decode$_q5_0(block_pointer block, uint i)
{
    return scaled$(HALF_AT(block), FIELD$(block + 6, 4, 16, i) | BITS$(bytes4(block + 2, true), i) << 4, 16);
}
