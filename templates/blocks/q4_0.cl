// A half, and 32 levels of 4 bits. A dollar sign stands for the lanes.
#constants // None.
INLINE decoded$_t decode$_q4_0(block_pointer block, uint i)
{
    return scaled$(HALF_AT(block), FIELD$(block + 2, 4, 16, i), 8);
}
