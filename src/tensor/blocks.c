/* In every format an element is unit * scale * level + min_unit * min. The units belong to the
 * block, the scale and the min to a part of it, and the level to the element. */
#include "tensor/blocks.h"

#include <math.h>
#include <string.h>

enum { MOST_PARTS = 16 };

/* Numbers of `bits` bits from byte `at` on. `span` neighbours take the same bits of as many bytes,
 * and the next `span` take the bits above. */
typedef struct bit_field {
    int at, bits, span;
} bit_field;

/* A whole number in one or two fields, less `zero`. With a `zero` of -1 it is a signed byte. */
typedef struct number_field {
    bit_field low, high;
    int zero;
} number_field;

typedef struct block_format {
    int part_length, unit_at;
    int min_unit_at, min_sign; /* The sign is 0 where there is no min. */
    number_field level;
    number_field scale; /* Without it, scales and mins are 1. The mins follow the scales. */
    bool six_bit_scales;
    const int8_t *levels; /* If not NULL, what the stored levels stand for. */
} block_format;

static const int8_t nonlinear[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                   1,    13,   25,  38,  53,  69,  89,  113};
static const int8_t doubled_e2m1[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

static const block_format formats[DTYPE_COUNT] = {
    [CLF_Q4_0] = {32, 0, .level = {{2, 4, 16}, .zero = 8}},
    [CLF_Q4_1] = {32, 0, 2, 1, .level = {.low = {4, 4, 16}}},
    [CLF_Q5_0] = {32, 0, .level = {{6, 4, 16}, {2, 1, 1}, 16}},
    [CLF_Q5_1] = {32, 0, 2, 1, .level = {{8, 4, 16}, {4, 1, 1}, 0}},
    [CLF_Q8_0] = {32, 0, .level = {{2, 8, 32}, .zero = -1}},
    [CLF_IQ4_NL] = {32, 0, .level = {.low = {2, 4, 16}}, .levels = nonlinear},
    [CLF_MXFP4] = {32, 0, .level = {.low = {1, 4, 16}}, .levels = doubled_e2m1},
    [CLF_Q2_K] = {16, 80, 82, -1, {.low = {16, 2, 32}}, .scale = {.low = {0, 4, 16}}},
    [CLF_Q3_K] = {16, 108, .level = {{32, 2, 32}, {0, 1, 32}, 4},
                  .scale = {{96, 4, 8}, {104, 2, 4}, 32}},
    [CLF_Q4_K] = {32, 0, 2, -1, {.low = {16, 4, 32}}, {.low = {4, 6, 0}}, .six_bit_scales = true},
    [CLF_Q5_K] =
        {32, 0, 2, -1, {{48, 4, 32}, {16, 1, 32}, 0}, {.low = {4, 6, 0}}, .six_bit_scales = true},
    [CLF_Q6_K] = {16, 208, .level = {{0, 4, 64}, {128, 2, 32}, 32},
                  .scale = {{192, 8, 16}, .zero = -1}},
    [CLF_IQ4_XS] = {32, 0, .level = {.low = {8, 4, 16}}, .scale = {{4, 4, 1}, {2, 2, 1}, 32},
                    .levels = nonlinear},
};

/* Where some bits of a number lie. */
typedef struct bit_place {
    int byte, shift, bits;
} bit_place;

typedef struct number_place {
    bit_place low, high;
    int zero;
} number_place;

static bit_place place_in(bit_field field, int index)
{
    if (!field.bits)
        return (bit_place){0};
    const int bit = index / field.span * field.bits;
    return (bit_place){field.at + bit / 8 * field.span + index % field.span, bit % 8, field.bits};
}

static number_place place_of(const number_field *field, int index)
{
    return (number_place){place_in(field->low, index), place_in(field->high, index), field->zero};
}

/* Of a scale, or from the count of parts on, of a min. Six-bit ones of the first four parts have a
 * byte each; the others have a nibble, and the top bits of those bytes. */
static number_place scale_place(const block_format *format, int index)
{
    if (!format->six_bit_scales)
        return place_of(&format->scale, index);
    const int first = format->scale.low.at + index % 4, is_min = index / 8;
    if (index % 8 < 4)
        return (number_place){.low = {first + 4 * is_min, 0, 6}};
    return (number_place){{first + 8, 4 * is_min, 4}, {first + 4 * is_min, 6, 2}, 0};
}

static int get_number(const uint8_t *block, number_place at)
{
    const int low = block[at.low.byte] >> at.low.shift & ((1 << at.low.bits) - 1);
    const int high = block[at.high.byte] >> at.high.shift & ((1 << at.high.bits) - 1);
    return at.zero < 0 ? (low ^ 128) - 128 : (low | high << at.low.bits) - at.zero;
}

/* The block starts as zeros. */
static void put_number(uint8_t *block, number_place at, int number)
{
    const unsigned bits = (unsigned)(number + (at.zero < 0 ? 256 : at.zero));
    block[at.low.byte] |= (uint8_t)((bits & ((1U << at.low.bits) - 1)) << at.low.shift);
    block[at.high.byte] |=
        (uint8_t)((bits >> at.low.bits & ((1U << at.high.bits) - 1)) << at.high.shift);
}

static float get_unit(clf_dtype dtype, const uint8_t *at)
{
    if (dtype == CLF_MXFP4)
        return ldexpf(1, *at - 128);
    return (float)clf_element_get(&(uint16_t){(uint16_t)(at[0] | at[1] << 8)}, CLF_F16, 0);
}

static void put_unit(clf_dtype dtype, uint8_t *at, float unit)
{
    if (dtype == CLF_MXFP4) {
        *at = (uint8_t)fmin(fmax(ceil(log2(fabs((double)unit))) + 128, 0), 252);
        return;
    }
    uint16_t half;
    clf_element_set(&half, CLF_F16, 0, unit);
    at[0] = (uint8_t)half;
    at[1] = (uint8_t)(half >> 8);
}

/* The element is step * level + base. */
typedef struct part_line {
    float step, base;
} part_line;

static part_line line_of(clf_dtype dtype, const uint8_t *block, int part)
{
    const block_format *format = &formats[dtype];
    const int parts = block_length(dtype) / format->part_length;
    part_line line = {get_unit(dtype, block + format->unit_at), 0};
    if (format->min_sign)
        line.base = (float)format->min_sign * get_unit(dtype, block + format->min_unit_at);
    if (parts > 1)
        line.step *= (float)get_number(block, scale_place(format, part));
    if (parts > 1 && format->min_sign)
        line.base *= (float)get_number(block, scale_place(format, parts + part));
    return line;
}

void clf_blocks_decode(clf_dtype dtype, const void *blocks, int64_t count, float *values)
{
    const block_format *format = &formats[dtype];
    const uint8_t *block = blocks;
    for (; count > 0; count -= block_length(dtype), block += block_bytes(dtype)) {
        part_line line = {0};
        for (int i = 0; i < block_length(dtype); i++) {
            if (i % format->part_length == 0)
                line = line_of(dtype, block, i / format->part_length);
            const int level = get_number(block, place_of(&format->level, i));
            *values++ =
                line.step * (float)(format->levels ? format->levels[level] : level) + line.base;
        }
    }
}

typedef struct number_range {
    float low, high;
} number_range;

static number_range range_of(const number_field *field)
{
    if (field->zero < 0)
        return (number_range){-127, 127};
    const int count = 1 << (field->low.bits + field->high.bits);
    return (number_range){(float)-field->zero, (float)(count - 1 - field->zero)};
}

static int nearest_in(const number_field *field, float value, float step)
{
    const number_range range = range_of(field);
    return step != 0 ? (int)fminf(fmaxf(rintf(value / step), range.low), range.high) : 0;
}

static int nearest_level(const block_format *format, float value, float step)
{
    if (!format->levels)
        return nearest_in(&format->level, value, step);
    int best = 0;
    for (int i = 1; i < 16; i++)
        if (fabsf(value - step * (float)format->levels[i]) <
            fabsf(value - step * (float)format->levels[best]))
            best = i;
    return best;
}

/* The unit in which the numbers of `range` cover the values. It gives the largest of them the
 * longer side of the range. A NaN among them makes it one. */
static float unit_for(const float *values, int count, number_range range)
{
    float largest = 0;
    for (int i = 0; i < count; i++)
        largest = fabsf(values[i]) > fabsf(largest) || isnan(values[i]) ? values[i] : largest;
    return -range.low > range.high ? largest / range.low : fabsf(largest) * (1 / range.high);
}

static part_line ideal_line(const block_format *format, const float *values)
{
    const number_range range = format->levels == nonlinear ? (number_range){-127, 113}
                               : format->levels            ? (number_range){-12, 12}
                                                           : range_of(&format->level);
    if (!format->min_sign)
        return (part_line){unit_for(values, format->part_length, range), 0};
    float low = format->min_sign < 0 ? 0 : values[0], high = values[0];
    for (int i = 0; i < format->part_length; i++) {
        low = fminf(low, values[i]);
        high = fmaxf(high, values[i]);
    }
    return (part_line){(high - low) / range.high, (float)format->min_sign * low};
}

/* Stores the parts' steps, or their bases, as a unit and multiples of it. */
static void put_scales(clf_dtype dtype, uint8_t *block, const float *wanted, bool are_mins)
{
    const block_format *format = &formats[dtype];
    const int parts = block_length(dtype) / format->part_length;
    uint8_t *unit = block + (are_mins ? format->min_unit_at : format->unit_at);
    put_unit(dtype, unit, parts > 1 ? unit_for(wanted, parts, range_of(&format->scale)) : *wanted);
    for (int i = 0; parts > 1 && i < parts; i++)
        put_number(block, scale_place(format, are_mins * parts + i),
                   nearest_in(&format->scale, wanted[i], get_unit(dtype, unit)));
}

static void encode_block(clf_dtype dtype, const float *values, uint8_t *block)
{
    const block_format *format = &formats[dtype];
    const int length = format->part_length;
    float steps[MOST_PARTS] = {0}, bases[MOST_PARTS] = {0};
    for (int first = 0; first < block_length(dtype); first += length) {
        const part_line ideal = ideal_line(format, values + first);
        steps[first / length] = ideal.step;
        bases[first / length] = ideal.base;
    }
    put_scales(dtype, block, steps, false);
    if (format->min_sign)
        put_scales(dtype, block, bases, true);
    part_line line = {0};
    for (int i = 0; i < block_length(dtype); i++) {
        if (i % length == 0)
            line = line_of(dtype, block, i / length);
        /* A cache's levels are those that ggml would write, which are of the unrounded unit. */
        if (dtype == CLF_Q8_0 && line.step != 0)
            line.step = steps[0];
        put_number(block, place_of(&format->level, i),
                   nearest_level(format, values[i] - line.base, line.step));
    }
}

void clf_blocks_encode(clf_dtype dtype, const float *values, int64_t count, void *blocks)
{
    memset(blocks, 0, (size_t)dtype_size(dtype, count));
    for (int64_t first = 0; first < count; first += block_length(dtype))
        encode_block(dtype, values + first, (uint8_t *)blocks + dtype_size(dtype, first));
}

clf_status clf_check_rows(const shape *dims, clf_dtype dtype, clf_error *error)
{
    if ((dims->rank ? dims->dims[dims->rank - 1] : 1) % block_length(dtype) == 0)
        return CLF_OK;
    return INVALID(error, "the rows of shape %s are not whole blocks: %s has %d elements in each",
                   clf_shape_name(dims).text, clf_dtype_name(dtype), block_length(dtype));
}

view clf_view_of_bytes(const view *in)
{
    view bytes = *in;
    bytes.dtype = CLF_U8;
    bytes.offset = dtype_size(in->dtype, in->offset);
    for (int i = 0; i < in->shape.rank; i++)
        bytes.strides[i] = dtype_size(in->dtype, in->strides[i]);
    if (!dtype_is_quantised(in->dtype))
        bytes.shape.dims[bytes.shape.rank++] = 1;
    const int last = bytes.shape.rank - 1;
    bytes.shape.dims[last] = dtype_size(in->dtype, bytes.shape.dims[last]);
    bytes.strides[last] = 1;
    return bytes;
}
