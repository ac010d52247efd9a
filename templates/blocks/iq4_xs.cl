// A half, scales of 6 bits for 8 parts, and 256 indices of 4 bits into a table of levels. A dollar sign stands for the lanes.
#constants // None.
INLINE decoded$_t decode$_iq4_xs(block_pointer block, uint i)
{
    const uint part = i / 32;
    const float scale = floats1(FIELD1(block + 4, 4, 1, part) | FIELD1(block + 2, 2, 1, part) << 4, 32);
    return looked_up$(HALF_AT(block) * scale, FIELD$(block + 8, 4, 16, i), NONLINEAR_LEVELS);
}
