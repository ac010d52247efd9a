// Two halves, and 32 levels of 4 bits. A dollar sign stands for the lanes.
#constants // None.
INLINE float$_t decode$_q4_1(block_pointer block, uint i)
{
    return HALF_AT(block) * floats$(FIELD$(block + 4, 4, 16, i), 0) + HALF_AT(block + 2);
}
