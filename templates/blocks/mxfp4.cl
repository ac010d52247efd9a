// An exponent, and 32 floats of 4 bits, which the table holds doubled. A dollar sign stands for the lanes.
#constants // None.
INLINE decoded$_t decode$_mxfp4(block_pointer block, uint i)
{
    const uint exponent = BYTE_AT(block);
    const float unit = as_float(exponent < 2 ? 0x200000u << exponent : (exponent - 1) << 23);
    return looked_up$(unit, ODD_FIELD$(block + 1, 4, 16, i), (uint4)(0x03020100, 0x0c080604, 0xfdfeff00, 0xf4f8fafc));
}
