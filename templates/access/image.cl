// An operand in RGBA images. A dollar sign stands for its name. Only whole texels are written.
#constants $_ALIGN                    // 4 if its vectors start on texels, or else 1.
#constants $_IS_TILED $_TILE_ELEMENTS // Whether it has several images, and their size.
#constants $_WIDTH $_SPARE_ALPHA      // Of an image; and what an unused fourth lane holds.
#if $_IS_WRITTEN
#define $_pointer write_only image2d_t
#else
#define $_pointer read_only image2d_t
#endif
#include "access/slots.cl"
#define $_IS_PLAIN 0
#define $_LONGEST_RUN ($_ALIGN >= 4 ? 16 : 0)
#define $_BY_LANE APART

// Declares `tile` and `place` for the texel that holds element `at`.
#define $_FIND_TEXEL(at) \
    const idx texel = QUOTIENT((at) + (idx)$_start, 4); \
    const int tile = $_IS_TILED ? QUOTIENT(texel, $_TILE_ELEMENTS / 4) : 0; \
    const idx within = $_IS_TILED ? REMAINDER(texel, $_TILE_ELEMENTS / 4) : texel; \
    const int2 place = (int2)((int)REMAINDER(within, $_WIDTH), (int)QUOTIENT(within, $_WIDTH))

#if $_IS_WRITTEN
APART void $_write_texel($_PARAMS, idx at, int count, float4 value)
{
    $_FIND_TEXEL(at);
    // Rounded here, since drivers may round halves toward zero.
    value = (int4)(0, 1, 2, 3) < count ? rounded4_${$_TYPE}(value) : (float4)(0, 0, 0, $_SPARE_ALPHA);
#for slot < $_SLOTS
    if ($_SLOTS == 1 || tile == $_tile${slot}) write_imagef($_data${slot}, place, value); else
#endfor
    {}
}

INLINE void $_save4($_PARAMS, idx at, idx stride, int count, float4 value)
{
    if (count > 0)
        $_write_texel($_PASS, at, count, value);
}
#for n in 8 16
INLINE void $_save${n}($_PARAMS, idx at, idx stride, int count, float${n} value)
{
    $_save${n / 2}($_PASS, at, 1, count, value.lo);
    $_save${n / 2}($_PASS, at + ${n / 2}, 1, count - ${n / 2}, value.hi);
}
#endfor
#else
APART float4 $_texel($_PARAMS, idx at)
{
    $_FIND_TEXEL(at);
    return
#for slot < $_SLOTS
        $_SLOTS == 1 || tile == $_tile${slot} ? read_imagef($_data${slot}, place) :
#endfor
        (float4)0.0f;
}

// Outside the image the sampler gives zeros, so padding takes no branch.
#if $_ALIGN >= 4
#define $_HAS_TEXELS
#endif
const sampler_t $_clamped = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
APART float4 $_texel_or_zeros($_PARAMS, idx at, bool exists)
{
    $_FIND_TEXEL(at);
    const int2 sampled = (int2)(exists ? place.x : -1, place.y);
    return
#for slot < $_SLOTS - 1
        tile == $_tile${slot + 1} ? read_imagef($_data${slot + 1}, $_clamped, sampled) :
#endfor
        read_imagef($_data0, $_clamped, sampled);
}

INLINE float $_read1($_PARAMS, idx at)
{
    const float4 texel = $_texel($_PASS, at);
    const int lane = (int)(at + (idx)$_start) & 3;
    const float2 pair = lane & 2 ? texel.hi : texel.lo;
    return lane & 1 ? pair.y : pair.x;
}

#define $_GET4(at, aligned) $_texel($_PASS, at)
#define $_GET8(at, aligned) (float8)($_GET4(at, aligned), $_GET4(at + 4, aligned))
#define $_GET16(at, aligned) (float16)($_GET8(at, aligned), $_GET8(at + 8, aligned))
#endif
