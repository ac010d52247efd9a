// The pieces of lib/blocks.cl for the lanes `H`: 16 elements as pairs of halves, which tensor cores take.
#constants // None.
typedef uint4 levelsH_t;
typedef uint8 decodedH_t;
#define FIELDH FIELD16
#define ODD_FIELDH ODD_FIELD16
#define BITSH BITS16

// Four of the eight bytes, one for each of the selector's lower digits.
INLINE uint pick_bytes(uint low, uint high, uint selector)
{
    __asm__("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(selector));
    return low;
}

// A byte under 0x64 is the half 1024 plus that byte, and taking 1024 off again is exact.
INLINE uint2 four_halves(uint levels, uint zero, uint units, uint leasts)
{
    uint pairs[2];
    UNROLL for (int i = 0; i < 2; i++) {
        pairs[i] = pick_bytes(levels, 0x64, i ? 0x4342 : 0x4140);
        __asm__("sub.rn.f16x2 %0, %0, %1; fma.rn.f16x2 %0, %0, %2, %3;" : "+&r"(pairs[i]) : "r"((0x6400 + zero) * 0x10001), "r"(units), "r"(leasts));
    }
    return (uint2)(pairs[0], pairs[1]);
}

INLINE uint8 sixteen_halves(uint4 levels, uint zero, float unit, uint leasts)
{
    const uint units = pack_f16((float2)unit);
    return (uint8)(four_halves(levels.x, zero, units, leasts), four_halves(levels.y, zero, units, leasts),
                   four_halves(levels.z, zero, units, leasts), four_halves(levels.w, zero, units, leasts));
}

INLINE uint table_entries(uint levels, uint4 table)
{
    const uint digits = pick_bytes(levels | levels >> 4, 0, 0x4420);
    return pick_bytes(pick_bytes(table.x, table.y, digits & 0x7777), pick_bytes(table.z, table.w, digits & 0x7777), 0x3210 | (digits >> 1 & 0x4444));
}

#define scaledH(unit, levels, zero) sixteen_halves(levels, zero, unit, 0)
#define centredH scaledH
#define signed_bytesH(unit, levels) scaledH(unit, (levels) ^ 0x80808080u, 128)
#define raisedH(unit, levels, least) sixteen_halves(levels, 0, unit, pack_f16((float2)(least)))
INLINE uint8 looked_upH(float unit, uint4 levels, uint4 table)
{
    return signed_bytesH(unit, (uint4)(table_entries(levels.x, table), table_entries(levels.y, table), table_entries(levels.z, table), table_entries(levels.w, table)));
}

#for type in QUANTISED_TYPES
#include "blocks/${type}.cl" H
#endfor
