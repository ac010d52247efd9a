// One factor's tile for the mma core, in local memory in the direction that it is read in. A dollar
// sign stands for its name.
#constants $_HAS_MATH_TYPE // It needs no conversion.
#uses PACK
#include "product/share.cl"

// Bytes in a line. The padding spreads neighbouring lines over the banks.
#define $_PITCH ($_ALONG_SUM ? TILE_DEPTH * MATH_BYTES + 16 : ($_TILE + 8) * MATH_BYTES)
#define $_TILE_BYTES (($_ALONG_SUM ? $_TILE : TILE_DEPTH) * $_PITCH)
#define $_BYTE(line, k) ($_ALONG_SUM ? (line) * $_PITCH + (k) * MATH_BYTES : (k) * $_PITCH + (line) * MATH_BYTES)
// A run is copied in pieces of the factor's alignment.
#define $_PIECE_BYTES ($_ALIGN * MATH_BYTES)
#define $_IS_COPIED_RAW ($_HAS_MATH_TYPE && $_IS_PLAIN && $_RUN * MATH_BYTES == 16 && $_RUN_IS_ALIGNED && $_PIECE_BYTES >= 4)

// Starts fetching the tile at depth k: straight to local memory if it can, and else to `held`.
INLINE void $_start_tile(PARAMS, const cursor *lines, idx k, local uchar *tile, $_run *held)
{
#if $_IS_COPIED_RAW
    UNROLL for (int i = 0; i < $_SHARE; i++) {
        const cursor line = lines[i], sum = $_sum(PASS, k + $_MY_DEPTH(i));
        const int count = $_INSIDE(line, sum) ? $_COUNT(line, sum) : 0;
        UNROLL for (int done = 0; done < $_RUN; done += $_ALIGN) {
            const int bytes = $_RUN_IS_WHOLE ? (count > 0) * $_PIECE_BYTES : clamp(count - done, 0, $_ALIGN) * MATH_BYTES;
            const uint to = SHARED(tile) + $_BYTE($_MY_LINE(i), $_MY_DEPTH(i)) + done * MATH_BYTES;
            global const void *from = $_FIND(bytes ? $_PLACE(line, sum) + done : 0);
            if ($_IS_MINE(i))
#if $_PIECE_BYTES == 16
                __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
#else
                __asm__ volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(to), "l"(from), "r"(bytes), "n"($_PIECE_BYTES) : "memory");
#endif
        }
    }
#else
    $_fetch_share(PASS, lines, k, held);
#endif
}

INLINE void $_finish_tile(local uchar *tile, const $_run *held)
{
#if !$_IS_COPIED_RAW
    UNROLL for (int i = 0; i < $_SHARE; i++) {
        local uchar *place = tile + $_BYTE($_MY_LINE(i), $_MY_DEPTH(i));
        if (!$_IS_MINE(i))
            continue;
#if MATH_BYTES == 4
        *(local $_run *)place = held[i];
#elif $_RUN == 1
        *(local ushort *)place = (ushort)PACK((float2)(held[i], 0.0f));
#elif $_RUN == 4
        *(local uint2 *)place = (uint2)(PACK(held[i].lo), PACK(held[i].hi));
#else
        *(local uint4 *)place = pack8_${MATH_TYPE}(held[i]);
#endif
    }
#endif
}

// 16 lines by 32 bytes of depth, as a warp's fragments: the two halves of the lines, for each half of
// the depth.
INLINE void $_fragments(local const uchar *tile, int line, int k, uint *parts)
{
    const int lane = get_local_id(0) % 32;
#if $_ALONG_SUM
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(parts[0]), "=r"(parts[1]), "=r"(parts[2]), "=r"(parts[3])
                     : "r"(SHARED(tile) + $_BYTE(line + lane % 16, k) + lane / 16 * 16) : "memory");
#elif MATH_BYTES == 2
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(parts[0]), "=r"(parts[1]), "=r"(parts[2]), "=r"(parts[3])
                     : "r"(SHARED(tile) + $_BYTE(line + (lane & 8), k + lane / 16 * 8 + lane % 8)) : "memory");
#else
    UNROLL for (int i = 0; i < 4; i++)
        parts[i] = *(local const uint *)(tile + $_BYTE(line + i % 2 * 8 + lane / 4, k + i / 2 * 4 + lane % 4));
#endif
#if MATH_BYTES == 4
    UNROLL for (int i = 0; i < 4; i++)
        __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(parts[i]) : "f"(as_float(parts[i])));
#endif
}
