// Splits f32 values into three tf32 planes, so that a sum over the planes of two factors gives
// high * high + high * low + low * high. The small terms leave out infinities, which would meet a zero.
//PREFIX

KERNEL split(
//ARGS
)
{
    LOCATE_VECTOR();
    const vec whole = LOAD_AT(x, at), top = as_float4(as_uint4(whole) & 0xffffe000u);
    const vec high = isfinite(whole) ? top : 0.0f, low = isfinite(whole) ? whole - top : 0.0f;
    SAVE_AT(second, at, LOW_IS_SECOND ? low : high);
    SAVE_AT(third, at, LOW_IS_SECOND ? high : low);
    vec value = isnan(whole) ? (vec)NAN : top;
    //BINOP
    STORE(at, value);
}
