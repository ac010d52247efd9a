// exp(x) for x of at most 0, as a softmax needs it.
#constants // None.
#if IS_CPU
// Within 2 ulp. A driver's exp is longer, since it takes any x.
INLINE vec exp_of_nonpositive(vec x)
{
    // Adding this leaves the nearest integer, plus the exponent's bias, in a float's low bits. The power is 2^64
    // too large and the series as much too small, so that their product can be a denormal.
    const float rounder = 12582912.0f + 127 + 64;
    const vec rounded = x * M_LOG2E_F + rounder, power = rounded - rounder;
    const vec rest = (x - power * 0.693359375f) + power * 2.12194440e-4f;
    vec series = 0x1p-64f / 5040;
#for factorial in 720 120 24 6 2 1 1
    series = series * rest + 0x1p-64f / ${factorial};
#endfor
    return x < -104.0f ? (vec)0.0f : series * as_float${LANES}(as_uint${LANES}(rounded) << 23);
}
#else
#define exp_of_nonpositive exp
#endif
