// The third bits of 256 levels, their lower two, scales of 6 bits for 16 parts, and a half. A dollar sign stands for the lanes.
#constants // None.
INLINE decoded$_t decode$_q3_k(block_pointer block, uint i)
{
    const uint part = i / 16;
    const float scale = floats1(FIELD1(block + 96, 4, 8, part) | FIELD1(block + 104, 2, 4, part) << 4, 32);
    return centred$(HALF_AT(block + 108) * scale, FIELD$(block + 32, 2, 32, i) | FIELD$(block, 1, 32, i) << 2, 4);
}
