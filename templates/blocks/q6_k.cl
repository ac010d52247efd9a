// The lower four bits of 256 levels, their upper two, signed scales for 16 parts, and a half. A dollar sign stands for the lanes.
#constants // None.
INLINE decoded$_t decode$_q6_k(block_pointer block, uint i)
{
    const float scale = HALF_AT(block + 208) * as_char(BYTE_AT(block + 192 + i / 16));
    return centred$(scale, FIELD$(block, 4, 64, i) | FIELD$(block + 128, 2, 32, i) << 4, 32);
}
