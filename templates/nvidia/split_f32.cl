// Splits f32 values into three tf32 planes, so that a sum over the planes of two factors gives
// high * high + high * low + low * high. The small terms leave out infinities, which would meet a zero.
#operands x second third // The latter two are written, and the result is the first plane.
#constants LOW_IS_SECOND // Or else third.
//PREFIX

KERNEL split(
//ARGS
)
{
    LOCATE_VECTOR();
    const vec whole = x_LOAD_AT(at), top = as_float4(as_uint4(whole) & 0xffffe000u);
    const vec high = isfinite(whole) ? top : 0.0f, low = isfinite(whole) ? whole - top : 0.0f;
    second_SAVE_AT(at, LOW_IS_SECOND ? low : high);
    third_SAVE_AT(at, LOW_IS_SECOND ? high : low);
    vec value = isnan(whole) ? (vec)NAN : top;
    //BINOP
    STORE(at, value);
}
