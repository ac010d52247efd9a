// Two halves, scales and mins for 8 parts, and 256 levels of 4 bits. A dollar sign stands for the lanes.
#constants // None.
INLINE decoded$_t decode$_q4_k(block_pointer block, uint i)
{
    const float2 line = scale_and_min(block, i / 32);
    return raised$(line.x, FIELD$(block + 16, 4, 32, i), -line.y);
}
