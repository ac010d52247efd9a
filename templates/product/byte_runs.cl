// For dots.cl: each run of 16 in a row is rounded to bytes by its largest, and meets the blocks' levels as integers.
#constants QUANTISED_TYPES
#include "lib/block_levels.cl"

typedef uint4 levelsRun_t;
#for piece in FIELD ODD_FIELD BITS
#define ${piece}Run ${piece}16
#endfor
#define centredRun scaledRun

INLINE decodedRun_t looked_upRun(float unit, levelsRun_t levels, uint4 table)
{
    const int16 at = WIDENED16(levels);
    return scaledRun(unit, as_uint4(convert_char16(TABLE_ENTRIES(at, as_int4(table)))), 0);
}

#for type in QUANTISED_TYPES
#include "blocks/${type}.cl" Run
#endfor

typedef struct {
    levelsRun_t levels;
    int total;
    float unit;
} row_run;

INLINE row_run prepare_run(run given)
{
    // As integers, so that a NaN is the largest.
    uint sizes[16], largest = as_uint(1e-35f);
    vstore16(as_uint16(fabs(given)), 0, sizes);
    UNROLL for (int i = 0; i < 16; i++)
        largest = max(largest, sizes[i]);
    // Adding this leaves the nearest integer in a float's low bits.
    const run rounded = mad(given, (run)native_divide(127.0f, as_float(largest)), (run)12582912.0f);
    const levelsRun_t levels = as_uint4(convert_uchar16(as_uint16(rounded)));
    return (row_run){levels, dot_bytes(levels, (levelsRun_t)0x01010101, 0), as_float(largest) * (1.0f / 127)};
}

typedef decodedRun_t column_run;
#define add_column(sum, x, weights) add_levels(weights, (x).levels, (x).total, (x).unit, sum)
