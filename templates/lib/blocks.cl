// decodeN_TYPE gives N elements of a quantised block, from index i, which is a multiple of N. Each
// format has a file in blocks/, made of these pieces. Levels stay packed, a byte each, until the end.
#constants QUANTISED_TYPES // Those that the kernel has.
#uses [half_to_float biased_bytes BYTES_BIAS] // If the dialect has better ones.
#constants [BLOCKS_ARE_LOCAL]                 // The kernel has copied them there.

typedef uint levels1_t;
typedef uint levels4_t;
typedef uint2 levels8_t;
typedef uint4 levels16_t;

#ifndef half_to_float
// A CPU converts a lone half with much code.
INLINE float half_to_float(ushort bits)
{
    const ushort4 four = bits;
    return vload_half4(0, (const half *)&four).x;
}
#endif

#ifdef BLOCKS_ARE_LOCAL
#include "${DIALECT}/local_blocks.cl"
#else
typedef global const uchar *block_pointer;
#define BYTE_AT(p) (*(p))
#define HALF_AT(p) half_to_float(*(global const ushort *)(p))

// Only the blocks of mxfp4 start on odd addresses.
INLINE uint bytes1(block_pointer p, bool is_even) { return *p; }
INLINE uint bytes4(block_pointer p, bool is_even) { return is_even ? as_uint(vload2(0, (global const ushort *)p)) : as_uint(vload4(0, p)); }
INLINE uint2 bytes8(block_pointer p, bool is_even) { return is_even ? as_uint2(vload4(0, (global const ushort *)p)) : as_uint2(vload8(0, p)); }
INLINE uint4 bytes16(block_pointer p, bool is_even) { return is_even ? as_uint4(vload8(0, (global const ushort *)p)) : as_uint4(vload16(0, p)); }
#endif

// A byte for each of the lowest bits.
INLINE uint spread1(uint bits) { return bits & 1; }
INLINE uint spread4(uint bits) { return (bits & 15) * 0x204081 & 0x01010101; }
INLINE uint2 spread8(uint bits) { return ((uint2)bits >> (uint2)(0, 4) & 15) * 0x204081 & 0x01010101; }
INLINE uint4 spread16(uint bits) { return ((uint4)bits >> (uint4)(0, 4, 8, 12) & 15) * 0x204081 & 0x01010101; }

#define WIDENED1(levels) (int)((levels) & 255)
#for n in 4 8 16
#define WIDENED${n}(levels) convert_int${n}(as_uchar${n}(levels))
#endfor

// Of q4_k and q5_k: the scale and the min of a part, which have six bits each.
INLINE float2 scale_and_min(block_pointer block, uint part)
{
    const uint scale = BYTE_AT(block + 4 + part % 4), least = BYTE_AT(block + 8 + part % 4), nibbles = BYTE_AT(block + 12 + part % 4);
    const uint2 both = part < 4 ? (uint2)(scale, least) & 63 : (uint2)(nibbles & 15, nibbles >> 4) | (uint2)(scale, least) >> 6 << 4;
    return (float2)(HALF_AT(block), HALF_AT(block + 2)) * convert_float2(both);
}

// The numbers of `bits` bits from index i. `span` neighbours take the same bits of as many bytes, and
// the next `span` take the bits above.
#define FIELD_BYTE(bits, span, i) (i / span * bits / 8 * span + i % span)
#define FIELD_IN(bytes, bits, span, i) (bytes >> i / span * bits % 8 & ((1 << bits) - 1) * 0x01010101u)
#for n in 1 4 8 16
#define BITS${n}(bits, i) spread${n}((bits) >> i)
#define FIELD${n}(p, bits, span, i) FIELD_IN(bytes${n}(p + FIELD_BYTE(bits, span, i), true), bits, span, i)
#define ODD_FIELD${n}(p, bits, span, i) FIELD_IN(bytes${n}(p + FIELD_BYTE(bits, span, i), false), bits, span, i)
#endfor

#define TABLE_ENTRIES(at, words) ((at < 8 ? at < 4 ? words.x : words.y : at < 12 ? words.z : words.w) << (~at & 3) * 8 >> 24)
#for n in 1 4 8 16
#if n == 4 && defined(biased_bytes)
#define biased4 biased_bytes
#elif n > 4 && defined(biased_bytes)
INLINE float${n} biased${n}(levels${n}_t levels) { return (float${n})(biased${n / 2}(levels.lo), biased${n / 2}(levels.hi)); }
#endif
#if n > 1 && defined(biased_bytes)
INLINE float${n} floats${n}(levels${n}_t levels, int zero) { return biased${n}(levels) - (BYTES_BIAS + zero); }
// Exact where the unit is a half, and `zero` a multiple of 8.
INLINE float${n} scaled${n}(float unit, levels${n}_t levels, int zero) { return fma(biased${n}(levels), (float${n})unit, (float${n})(unit * -(BYTES_BIAS + zero))); }
#else
INLINE float${n}_t floats${n}(levels${n}_t levels, int zero) { return convert_float${n}(WIDENED${n}(levels) - zero); }
INLINE float${n}_t scaled${n}(float unit, levels${n}_t levels, int zero) { return unit * floats${n}(levels, zero); }
#endif

typedef float${n}_t decoded${n}_t;
INLINE float${n}_t centred${n}(float unit, levels${n}_t levels, int zero) { return unit * floats${n}(levels, zero); }
#define signed_bytes${n}(unit, levels) scaled${n}(unit, (levels) ^ 0x80808080u, 128)
INLINE float${n}_t raised${n}(float unit, levels${n}_t levels, float least) { return unit * floats${n}(levels, 0) + least; }

// Looks the levels up in a table of 16 signed bytes.
INLINE float${n}_t looked_up${n}(float unit, levels${n}_t levels, uint4 table)
{
#if n == 1
    const int at = WIDENED1(levels);
#else
    const int${n} at = WIDENED${n}(levels);
#endif
    return unit * convert_float${n}(TABLE_ENTRIES(at, as_int4(table)));
}
#endfor
#define NONLINEAR_LEVELS (uint4)(0xbfad9881, 0xf6eaddcf, 0x26190d01, 0x71594535)

#for type in QUANTISED_TYPES
typedef uchar ${type}_t;
#include "blocks/${type}.cl" 1 4 8 16
#endfor
