// Random numbers by SplitMix64: uniform in [0, 1), or normal by Box and Muller's method.
#operands seed counter // The latter is each element's row-major index.
#constants NORMAL
//PREFIX

KERNEL random_numbers(
//ARGS
)
{
    LOCATE_VECTOR();
    ulong4 z = as_ulong(seed_READ(0)) + as_ulong4(counter_LOAD_AT(at) + 1) * 0x9E3779B97F4A7C15ul;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ul;
    z = (z ^ z >> 27) * 0x94D049BB133111EBul;
    z ^= z >> 31;
    vec value = convert_float4(convert_int4(z >> 40)) * 0x1p-24f;
#if NORMAL
    value = sqrt(-2.0f * log(1.0f - value)) * cospi(convert_float4(convert_int4(z & 0xffffff)) * 0x1p-23f);
#endif
    //BINOP
    STORE(at, value);
}
