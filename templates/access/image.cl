// An operand in RGBA images. A dollar sign stands for its name. Each slot is one of the images, with
// the number of the tile that it holds. Images are written only in whole texels.
#if $_IS_WRITTEN
#define $_SLOT_PARAMS(slot) write_only image2d_t $_image##slot, const int $_tile##slot,
#else
#define $_SLOT_PARAMS(slot) read_only image2d_t $_image##slot, const int $_tile##slot,
#endif
#define $_SLOT_PASS(slot) $_image##slot, $_tile##slot,
#define $_PARAMS $_EACH_SLOT($_SLOT_PARAMS) const long $_start
#define $_ARGS $_PARAMS
#define $_PASS $_EACH_SLOT($_SLOT_PASS) $_start
#define $_IS_PLAIN 0
#define $_BY_LANE APART

// Declares `tile` and `place` for the texel that holds element `at`.
#define $_FIND(at)                                                                      \
    const idx texel = QUOTIENT((at) + (idx)$_start, 4);                                 \
    const int tile = $_IS_TILED ? QUOTIENT(texel, $_TILE_ELEMENTS / 4) : 0;             \
    const idx within = $_IS_TILED ? REMAINDER(texel, $_TILE_ELEMENTS / 4) : texel;      \
    const int2 place = (int2)((int)REMAINDER(within, $_WIDTH), (int)QUOTIENT(within, $_WIDTH))
#define $_HOLDS(slot) ($_SLOTS == 1 || tile == $_tile##slot)

#if $_IS_WRITTEN
#define $_WRITE_SLOT(slot) if ($_HOLDS(slot)) write_imagef($_image##slot, place, value); else
APART void $_write_texel($_PARAMS, idx at, int count, float4 value)
{
    $_FIND(at);
    // Rounded here, since drivers may round halves toward zero.
    value = (int4)(0, 1, 2, 3) < count ? ROUNDED($_TYPE, 4, value) : (float4)(0, 0, 0, $_SPARE_ALPHA);
    $_EACH_SLOT($_WRITE_SLOT) {}
}

INLINE void $_save4($_PARAMS, idx at, idx stride, int count, float4 value)
{
    if (count > 0)
        $_write_texel($_PASS, at, count, value);
}
#define $_SAVER(n, half_n)                                                         \
    INLINE void $_save##n($_PARAMS, idx at, idx stride, int count, float##n value) \
    {                                                                              \
        $_save##half_n($_PASS, at, 1, count, value.lo);                            \
        $_save##half_n($_PASS, at + half_n, 1, count - half_n, value.hi);          \
    }
$_SAVER(8, 4) $_SAVER(16, 8)
#else
#define $_READ_SLOT(slot) $_HOLDS(slot) ? read_imagef($_image##slot, place):
APART float4 $_texel($_PARAMS, idx at)
{
    $_FIND(at);
    return $_EACH_SLOT($_READ_SLOT)(float4)0.0f;
}

INLINE float $_read1($_PARAMS, idx at)
{
    const float4 texel = $_texel($_PASS, at);
    const int lane = (int)(at + (idx)$_start) & 3;
    const float2 pair = lane & 2 ? texel.hi : texel.lo;
    return lane & 1 ? pair.y : pair.x;
}

#define $_HAS_RUN(n, aligned) ((aligned) && $_ALIGN >= 4)
#define $_GET(n, at, aligned) $_GET_##n(at)
#define $_GET_1(at) $_read1($_PASS, at)
#define $_GET_4(at) $_texel($_PASS, at)
#define $_GET_8(at) (float8)($_GET_4(at), $_GET_4(at + 4))
#define $_GET_16(at) (float16)($_GET_8(at), $_GET_8(at + 8))
#endif
