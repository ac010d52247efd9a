// Scales and mins of 4 bits for 16 parts, 256 levels of 2 bits, and two halves. A dollar sign stands for the lanes.
#constants // None.
INLINE decoded$_t decode$_q2_k(block_pointer block, uint i)
{
    const uint both = BYTE_AT(block + i / 16);
    return raised$(HALF_AT(block + 80) * (both & 15), FIELD$(block + 16, 2, 32, i), -HALF_AT(block + 82) * (both >> 4));
}
