// A half, and 32 signed bytes. A dollar sign stands for the lanes.
#constants // None.
INLINE decoded$_t decode$_q8_0(block_pointer block, uint i)
{
    return scaled$(HALF_AT(block), bytes$(block + 2 + i, true) ^ 0x80808080u, 128);
}
