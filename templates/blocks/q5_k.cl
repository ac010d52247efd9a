// Two halves, scales and mins for 8 parts, the fifth bits of 256 levels, and their lower four. A dollar sign stands for the lanes.
#constants // None.
INLINE decoded$_t decode$_q5_k(block_pointer block, uint i)
{
    const float2 line = scale_and_min(block, i / 32);
    return raised$(line.x, FIELD$(block + 48, 4, 32, i) | FIELD$(block + 16, 1, 32, i) << 4, -line.y);
}
