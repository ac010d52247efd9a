// A half, and 32 indices of 4 bits into a table of levels. A dollar sign stands for the lanes.
#constants // None.
INLINE decoded$_t decode$_iq4_nl(block_pointer block, uint i)
{
    return looked_up$(HALF_AT(block), FIELD$(block + 2, 4, 16, i), NONLINEAR_LEVELS);
}
