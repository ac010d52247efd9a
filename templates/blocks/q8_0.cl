// A half, and 32 signed bytes. A dollar sign stands for the lanes.
#constants // None.
INLINE decoded$_t decode$_q8_0(block_pointer block, uint i)
{
    return signed_bytes$(HALF_AT(block), FIELD$(block + 2, 8, 32, i));
}
