// Vector loads for an operand of any storage. A dollar sign stands for its name. $_BY_LANE is
// INLINE, or APART where reading one element takes much code.
INLINE float $_load1($_PARAMS, idx at, idx stride, int count, bool aligned)
{
    return count > 0 ? $_read1($_PASS, at) : 0.0f;
}

#define $_LOADER(n)                                                                    \
    $_BY_LANE float##n $_gather##n($_PARAMS, idx at, idx stride, int count)            \
    {                                                                                  \
        float lanes[n];                                                                \
        $_UNROLL for (int lane = 0; lane < n; lane++)                                  \
            lanes[lane] = $_load1($_PASS, at + lane * stride, 0, count - lane, false); \
        return LANES_OF(n, lanes);                                                     \
    }                                                                                  \
    INLINE float##n $_load##n($_PARAMS, idx at, idx stride, int count, bool aligned)   \
    {                                                                                  \
        if (stride == 0 && count >= n)                                                 \
            return $_read1($_PASS, at);                                                \
        if (stride == 1 && count >= n && $_HAS_RUN(n, aligned))                        \
            return $_GET(n, at, aligned);                                              \
        if (count <= 0)                                                                \
            return 0.0f;                                                               \
        return $_gather##n($_PASS, at, stride, count);                                 \
    }
// Choosing among many slots is too much code to repeat for each lane.
#if $_SLOTS > 4
#define $_UNROLL _Pragma("nounroll")
#else
#define $_UNROLL UNROLL_LANES
#endif
$_LOADER(4) $_LOADER(8) $_LOADER(16)
