// Two halves, and 32 levels of 4 bits. A dollar sign stands for the lanes.
#constants // None.
INLINE decoded$_t decode$_q4_1(block_pointer block, uint i)
{
    return raised$(HALF_AT(block), FIELD$(block + 4, 4, 16, i), HALF_AT(block + 2));
}
