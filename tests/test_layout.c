/* Element types, views and placements, on the host. */
#include "base/integer.h"
#include "support/planning.h"

#include <math.h>

static uint16_t bits_of(clf_dtype dtype, double value)
{
    uint16_t bits;
    clf_element_set(&bits, dtype, 0, value);
    return bits;
}

static double value_of(clf_dtype dtype, int bits)
{
    return clf_element_get(&(uint16_t){(uint16_t)bits}, dtype, 0);
}

/* Each finite value, and the tie between it and the next, which past the largest is infinity. */
static void check_every_value(clf_dtype dtype, int infinity, double smallest, double largest)
{
    assert_true(value_of(dtype, 1) == smallest && value_of(dtype, infinity - 1) == largest);
    for (int bits = 0; bits < infinity; bits++) {
        const double value = value_of(dtype, bits);
        const double gap = bits + 1 < infinity ? value_of(dtype, bits + 1) - value
                                               : value - value_of(dtype, bits - 1);
        const double tie = value + gap / 2;
        assert_int_equal(bits_of(dtype, value), bits);
        assert_int_equal(bits_of(dtype, -value), bits | 0x8000);
        assert_int_equal(bits_of(dtype, tie), bits + bits % 2);
        assert_int_equal(bits_of(dtype, nextafter(tie, 0)), bits);
        assert_int_equal(bits_of(dtype, nextafter(tie, INFINITY)), bits + 1);
    }
    assert_int_equal(bits_of(dtype, 1e300), infinity);
    assert_int_equal(bits_of(dtype, -INFINITY), infinity | 0x8000);
    assert_int_equal(bits_of(dtype, 1e-320), 0);
    assert_true(isinf(value_of(dtype, infinity)) && isnan(value_of(dtype, infinity + 1)));
    assert_true(isnan(clf_dtype_round(dtype, NAN)));
}

static void types_round_to_nearest_even(void **state)
{
    (void)state;
    check_every_value(CLF_F16, 0x7c00, 0x1p-24, 65504);
    check_every_value(CLF_BF16, 0x7f80, 0x1p-133, 0x1.fep127);
    static const double whole[][2] = {{2.5, 2},          {-3.5, -4},         {16777217, 16777217},
                                      {1e10, INT32_MAX}, {-1e10, INT32_MIN}, {NAN, 0}};
    for (int i = 0; i < COUNT_OF(whole); i++)
        assert_true(clf_dtype_round(CLF_I32, whole[i][0]) == whole[i][1]);
    assert_true(clf_dtype_round(CLF_F32, 16777217) == 16777216);
}

/* Of element `index`, counted in logical order. */
static int64_t offset_of(const view *in, int64_t index)
{
    int64_t offset = in->offset;
    for (int axis = in->shape.rank - 1; axis >= 0; index /= in->shape.dims[axis--])
        offset += index % in->shape.dims[axis] * in->strides[axis];
    return offset;
}

static shape random_factors(random_source *random, int64_t count)
{
    shape dims = {.rank = (int)random_integer(random, 1, CLF_MAX_RANK)};
    for (int axis = 0; axis < dims.rank; count /= dims.dims[axis++]) {
        dims.dims[axis] = axis + 1 < dims.rank ? random_integer(random, 1, 6) : count;
        while (count % dims.dims[axis])
            dims.dims[axis]--;
    }
    return dims;
}

static view random_view(random_source *random)
{
    const shape dims = random_factors(random, 144);
    view made = clf_view_dense(&dims, CLF_F32, clf_order_row_major());
    const int axis = (int)random_integer(random, 0, dims.rank - 1);
    const int64_t kind = random_integer(random, 0, 3), step = random_integer(random, 1, 2);
    if (kind == 1)
        made = clf_view_swap(&made, axis, (int)random_integer(random, 0, dims.rank - 1));
    if (kind == 2 && dims.dims[axis] > 1)
        made = clf_view_slice(&made, axis, 1, ceil_div(dims.dims[axis] - 1, step), step);
    if (kind == 3)
        made.strides[axis] = 0;
    return made;
}

static bool lists_the_same_elements(const view *a, const view *b)
{
    for (int64_t i = 0; i < clf_shape_count(&a->shape); i++)
        if (offset_of(a, i) != offset_of(b, i))
            return false;
    return true;
}

static void a_reshape_is_a_view_exactly_when_strides_can_express_it(void **state)
{
    (void)state;
    random_source random = random_start(2);
    int views = 0;
    for (int round = 0; round < 5000; round++) {
        const view in = random_view(&random);
        const int64_t count = clf_shape_count(&in.shape);
        const shape dims = random_factors(&random, count);
        /* The first step along each axis allows only one stride. */
        view only = clf_view_dense(&dims, CLF_F32, clf_order_row_major()), got;
        only.offset = in.offset;
        for (int axis = 0; axis < dims.rank; axis++)
            only.strides[axis] = offset_of(&in, only.strides[axis] % count) - in.offset;
        const bool possible = lists_the_same_elements(&in, &only);
        assert_int_equal(clf_view_reshape(&in, &dims, &got), possible);
        assert_true(!possible || lists_the_same_elements(&in, &got));
        assert_int_equal(clf_view_span(&in), offset_of(&in, count - 1) - in.offset + 1);
        views += possible;
    }
    assert_in_range(views, 500, 4500);
}

static void empty_views_reshape_and_unequal_counts_do_not(void **state)
{
    (void)state;
    const view empty = clf_view_dense(&SHAPE(3, 0), CLF_F32, clf_order_row_major());
    view got;
    assert_true(clf_view_reshape(&empty, &SHAPE(0, 5, 2), &got));
    assert_int_equal(clf_view_span(&got), 0);
    assert_false(clf_view_reshape(&(view){0}, &SHAPE(2), &got));
}

static placement place(const shape *dims, clf_dtype dtype, clf_storage storage,
                       const device_limits *limits)
{
    placement placed;
    ASSERT_OK(clf_place(dims, dtype, CLF_NCHW, storage, limits, &placed, &error));
    return placed;
}

static void tiles_keep_to_the_limits_and_hold_every_element(void **state)
{
    (void)state;
    random_source random = random_start(3);
    for (int round = 0; round < 2000; round++) {
        const device_limits limits = {.max_alloc = random_integer(&random, 64, 100000),
                                      .max_image_width = random_integer(&random, 1, 700),
                                      .max_image_height = random_integer(&random, 1, 40)};
        const shape dims = random_factors(&random, random_integer(&random, 1, 50000));
        const clf_dtype dtype = (clf_dtype)random_integer(&random, CLF_F32, CLF_BF16);
        const placement placed = place(&dims, dtype, round % 2 ? CLF_IMAGE : CLF_BUFFER, &limits);
        int64_t room = 0;
        for (int64_t tile = 0; tile < clf_tile_count(&placed.tiling); tile++) {
            const tile_size size = clf_tile_size(&placed.tiling, tile);
            assert_in_range(size.bytes, 1, limits.max_alloc);
            assert_in_range(size.width, round % 2, limits.max_image_width);
            assert_in_range(size.height, round % 2, limits.max_image_height);
            assert_int_equal(room, tile * placed.tiling.tile_elements);
            room += round % 2 ? size.width * size.height * TEXEL_LANES
                              : size.bytes / dtype_bytes(dtype);
        }
        assert_true(room >= clf_view_span(&placed.view));
    }
}

static void texels_hold_channels_or_the_last_axis(void **state)
{
    (void)state;
    const device_limits phone = options_of_phone().limits;
    const placement nchw = place(&SHAPE(2, 5, 3, 7), CLF_F32, CLF_STORAGE_AUTO, &phone);
    assert_int_equal(nchw.tiling.storage, CLF_IMAGE);
    assert_memory_equal(nchw.view.strides, ((int64_t[]){168, 1, 56, 8}), 4 * sizeof(int64_t));
    const placement rows = place(&SHAPE(2, 3, 5), CLF_F16, CLF_IMAGE, &phone);
    assert_memory_equal(rows.view.strides, ((int64_t[]){24, 8, 1}), 3 * sizeof(int64_t));
    assert_int_equal(place(&SHAPE(9), CLF_I32, CLF_IMAGE, &phone).tiling.storage, CLF_BUFFER);
    assert_int_equal(place(&SHAPE(0), CLF_F32, CLF_IMAGE, &phone).tiling.storage, CLF_BUFFER);
}

static void several_images_are_as_wide_as_the_device_allows(void **state)
{
    (void)state;
    device_limits limits = options_of_h100().limits;
    const shape dims = SHAPE(70000, 70000);
    const placement placed = place(&dims, CLF_F16, CLF_IMAGE, &limits);
    assert_int_equal(clf_tile_count(&placed.tiling), 2);
    assert_int_equal(clf_tile_size(&placed.tiling, 1).width, 32768);

    limits.max_image_width = limits.max_image_height = 0;
    limits.prefers_images = true;
    assert_int_equal(place(&dims, CLF_F16, CLF_STORAGE_AUTO, &limits).tiling.storage, CLF_BUFFER);
    placement refused;
    ASSERT_FAILS(clf_place(&dims, CLF_F16, CLF_NCHW, CLF_IMAGE, &limits, &refused, &error),
                 CLF_UNSUPPORTED, "the device has no images");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_round_to_nearest_even),
        cmocka_unit_test(a_reshape_is_a_view_exactly_when_strides_can_express_it),
        cmocka_unit_test(empty_views_reshape_and_unequal_counts_do_not),
        cmocka_unit_test(tiles_keep_to_the_limits_and_hold_every_element),
        cmocka_unit_test(texels_hold_channels_or_the_last_axis),
        cmocka_unit_test(several_images_are_as_wide_as_the_device_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
