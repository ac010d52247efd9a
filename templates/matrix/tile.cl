// One factor's tile for a matrix unit, in local memory. A dollar sign stands for its name.
#constants MATH_TYPE MATH_BYTES // What is multiplied; f32 stands for tf32.
#constants $_HAS_MATH_TYPE      // It needs no conversion.
#constants TRANSPOSES           // The unit can read a tile that lies across the sum.
#uses [copy_async]
#include "product/share.cl"

#define $_LIES_ALONG_SUM ($_ALONG_SUM || !TRANSPOSES)
#define $_TILE_BYTES ($_TILE * TILE_DEPTH * MATH_BYTES)
#define $_PITCH (($_LIES_ALONG_SUM ? TILE_DEPTH : $_TILE) * MATH_BYTES)
// Neighbouring lines have their pieces in different orders, which spreads them over the 128 bytes of banks.
#define $_GRAIN ($_LIES_ALONG_SUM || MATH_BYTES == 2 ? 16 : 32)
#define $_SPREAD(line, byte) ((line) * $_PITCH + ((byte) ^ (uint)(line) / ${$_PITCH < 128 ? 128 / $_PITCH : 1} % ${($_PITCH < 128 ? $_PITCH : 128) / $_GRAIN} * $_GRAIN))
#define $_BYTE(line, k) ($_LIES_ALONG_SUM ? $_SPREAD(line, (k) * MATH_BYTES) : $_SPREAD(k, (line) * MATH_BYTES))
// A run is copied in pieces of the factor's alignment.
#define $_PIECE_BYTES ($_ALIGN * MATH_BYTES)
#define $_IS_RAW ($_HAS_MATH_TYPE && $_IS_PLAIN && $_RUN * MATH_BYTES == 16 && $_RUN_IS_ALIGNED && $_PIECE_BYTES >= 4)

#if $_IS_RAW && defined(copy_async)
typedef int $_held_run;
#define $_fetch_tile(pass, lines, k, held)

INLINE void $_fill_tile(PARAMS, const cursor *lines, idx k, local uchar *tile, const int *held)
{
    UNROLL for (int i = 0; i < $_SHARE; i++) {
        const cursor line = lines[i], sum = $_sum(PASS, k + $_MY_DEPTH(i));
        const int count = $_INSIDE(line, sum) ? $_COUNT(line, sum) : 0;
        UNROLL for (int done = 0; done < $_RUN; done += $_ALIGN) {
            const int bytes = $_RUN_IS_WHOLE ? (count > 0) * $_PIECE_BYTES : clamp(count - done, 0, $_ALIGN) * MATH_BYTES;
            if ($_IS_MINE(i))
                copy_async${$_PIECE_BYTES}(tile + $_BYTE($_MY_LINE(i), $_MY_DEPTH(i)) + done * MATH_BYTES, $_FIND(bytes ? $_PLACE(line, sum) + done : 0), bytes);
        }
    }
}
#else

#if $_IS_RAW && $_PIECE_BYTES == 16 && $_RUN_IS_WHOLE
typedef uint4 $_held_run;
#define $_BITS(held) (held)

INLINE void $_fetch_tile(PARAMS, const cursor *lines, idx k, uint4 *held)
{
    UNROLL for (int i = 0; i < $_SHARE; i++) {
        const cursor line = lines[i], sum = $_sum(PASS, k + $_MY_DEPTH(i));
        held[i] = $_IS_MINE(i) && $_INSIDE(line, sum) && $_COUNT(line, sum) > 0 ? *(global const uint4 *)$_FIND($_PLACE(line, sum)) : (uint4)0;
    }
}
#else
typedef $_run $_held_run;
#define $_fetch_tile $_fetch_share
#if MATH_BYTES == 4
#define $_BITS(held) as_uint${$_RUN}(held)
#elif $_RUN == 1
#define $_BITS(held) (ushort)pack_${MATH_TYPE}((float2)(held, 0.0f))
#elif $_RUN == 4
#define $_BITS(held) (uint2)(pack_${MATH_TYPE}(held.lo), pack_${MATH_TYPE}(held.hi))
#else
#define $_BITS(held) pack8_${MATH_TYPE}(held)
#endif
#endif

INLINE void $_fill_tile(PARAMS, const cursor *lines, idx k, local uchar *tile, const $_held_run *held)
{
    UNROLL for (int i = 0; i < $_SHARE; i++) {
        if (!$_IS_MINE(i))
            continue;
#if $_RUN == 1 && MATH_BYTES == 2
        *(local ushort *)(tile + $_BYTE($_MY_LINE(i), $_MY_DEPTH(i))) = $_BITS(held[i]);
#elif $_LIES_ALONG_SUM != $_ALONG_SUM
        const ushort${$_RUN} halves = as_ushort${$_RUN}($_BITS(held[i]));
#for lane < $_RUN
        *(local ushort *)(tile + $_BYTE($_MY_LINE(i) + ${lane}, $_MY_DEPTH(i))) = halves.s${lane};
#endfor
#elif $_RUN == 1
        *(local uint *)(tile + $_BYTE($_MY_LINE(i), $_MY_DEPTH(i))) = $_BITS(held[i]);
#else
        *(local uint${$_RUN * MATH_BYTES / 4} *)(tile + $_BYTE($_MY_LINE(i), $_MY_DEPTH(i))) = $_BITS(held[i]);
#endif
    }
}
#endif

// Of a tile that lies along the sum: the 16 bytes from term k.
#define $_TERMS(tile, line, k) (*(local const uint4 *)((tile) + $_BYTE(line, k)))
