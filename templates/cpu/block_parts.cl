// The decoders of lib/blocks.cl once more, for integer products. decode_parts_TYPE gives the levels of all the 32
// elements around index i. The 16 from i are unit * (level - zero) + least.
#constants QUANTISED_TYPES USES_EXTENSIONS

typedef struct {
    short16 even, odd; // The odd levels stay in their bytes, and so are times 256. Then none needs a shuffle.
    float unit, zero, least;
    bool has_least;
} decoded_parts_t;
typedef uint8 levels_parts_t;

#define FIELD_HALVES(p, bits, span, first, second, is_even) \
    ((uint8)(bytes16(p + FIELD_BYTE(bits, span, first), is_even), bytes16(p + FIELD_BYTE(bits, span, second), is_even)) \
     >> (uint8)((uint4)(first / span * bits % 8), (uint4)(second / span * bits % 8)) & ((1 << bits) - 1) * 0x01010101u)
#define FIELD_parts(p, bits, span, i) FIELD_HALVES(p, bits, span, (i & ~16u), (i | 16), true)
#define ODD_FIELD_parts(p, bits, span, i) FIELD_HALVES(p, bits, span, (i & ~16u), (i | 16), false)
#define BITS_parts(bits, i) (((uint8)(bits) >> (uint8)(0, 4, 8, 12, 16, 20, 24, 28) & 15) * 0x204081 & 0x01010101)

INLINE decoded_parts_t centred_parts(float unit, uint8 levels, int zero)
{
    const decoded_parts_t parts = {as_short16(levels & 0x00ff00ffu), as_short16(levels & 0xff00ff00u), unit, zero};
    return parts;
}
#define scaled_parts centred_parts

INLINE decoded_parts_t raised_parts(float unit, uint8 levels, float least)
{
    decoded_parts_t parts = centred_parts(unit, levels, 0);
    parts.least = least;
    parts.has_least = true;
    return parts;
}

INLINE decoded_parts_t signed_bytes_parts(float unit, uint8 levels)
{
    decoded_parts_t parts = centred_parts(unit, levels, 0);
    parts.even = as_short16(levels) << 8 >> 8;
    return parts;
}

// Clang makes one instruction of subscripts, where PoCL's shuffle moves each byte alone.
INLINE uint4 entries_at(uchar16 table, uchar16 at)
{
    uchar16 entries = shuffle(table, at);
#if USES_EXTENSIONS
# ifdef __clang__
    UNROLL for (int i = 0; i < 16; i++)
        entries[i] = table[at[i]];
# endif
#endif
    return as_uint4(entries);
}

INLINE decoded_parts_t looked_up_parts(float unit, uint8 levels, uint4 table)
{
    const uchar16 entries = as_uchar16(table);
    return signed_bytes_parts(unit, (uint8)(entries_at(entries, as_uchar16(levels.lo)), entries_at(entries, as_uchar16(levels.hi))));
}

#for type in QUANTISED_TYPES
#include "blocks/${type}.cl" _parts
#endfor
