// An operand in buffers. A dollar sign stands for its name. When it is tiled, each slot is one of
// the buffers, with the number of the tile that it holds.
#if $_IS_WRITTEN
typedef global JOIN($_TYPE, _t) *$_pointer;
#else
typedef global const JOIN($_TYPE, _t) *$_pointer;
#endif

#if $_IS_TILED
#define $_BY_LANE APART
#define $_SLOT_PARAMS(slot) $_pointer $_data##slot, const int $_tile##slot,
#define $_SLOT_PASS(slot) $_data##slot, $_tile##slot,
#define $_PARAMS $_EACH_SLOT($_SLOT_PARAMS) const long $_start
#define $_ARGS $_PARAMS
#define $_PASS $_EACH_SLOT($_SLOT_PASS) $_start
#define $_CHOOSE(slot) data = tile == $_tile##slot ? $_data##slot : data;
INLINE $_pointer $_find($_PARAMS, idx at)
{
    at += (idx)$_start;
    const int tile = QUOTIENT(at, $_TILE_ELEMENTS);
    $_pointer data = $_data0;
    $_EACH_SLOT($_CHOOSE)
    return data + REMAINDER(at, $_TILE_ELEMENTS);
}
#else
#define $_BY_LANE JOIN($_TYPE, _BY_LANE)
#define $_PARAMS $_pointer $_data, const long $_start
#define $_POINTER_ARG $_pointer UNALIASED $_data
#define $_ARGS $_POINTER_ARG, const long $_start
#define $_PASS $_data, $_start
INLINE $_pointer $_find($_PARAMS, idx at) { return $_data + $_start + at; }
#endif

#define $_IS_PLAIN (!$_IS_TILED)
// Only an aligned run is sure not to cross a seam.
#define $_HAS_RUN(n, aligned) (!$_IS_TILED || ((aligned) && $_ALIGN >= n))
#define $_GET(n, at, aligned) JOIN(get##n##_, $_TYPE)($_find($_PASS, at), (aligned) ? min($_ALIGN, n) : 1)
#define $_PUT(n, at, value) JOIN(put##n##_, $_TYPE)($_find($_PASS, at), min($_ALIGN, n), value)

INLINE float $_read1($_PARAMS, idx at) { return $_GET(1, at, false); }

#if $_IS_WRITTEN
INLINE void $_write1($_PARAMS, idx at, float value) { $_PUT(1, at, value); }
INLINE void $_save1($_PARAMS, idx at, idx stride, int count, float value)
{
    if (count > 0)
        $_write1($_PASS, at, value);
}
#define $_SAVER(n)                                                                    \
    $_BY_LANE void $_scatter##n($_PARAMS, idx at, idx stride, int count, float##n value) \
    {                                                                                 \
        float lanes[n];                                                               \
        SPILL(n, value, lanes);                                                       \
        UNROLL_LANES for (int lane = 0; lane < n; lane++)                             \
            $_save1($_PASS, at + lane * stride, 0, count - lane, lanes[lane]);        \
    }                                                                                 \
    INLINE void $_save##n($_PARAMS, idx at, idx stride, int count, float##n value)    \
    {                                                                                 \
        if (stride == 1 && count >= n && $_HAS_RUN(n, true))                          \
            $_PUT(n, at, value);                                                      \
        else                                                                          \
            $_scatter##n($_PASS, at, stride, count, value);                           \
    }
$_SAVER(4) $_SAVER(8) $_SAVER(16)
#endif
