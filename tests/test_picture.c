/* Tensors that wrap the caller's RGBA images. */
#include "support/compare.h"
#include "support/tensors.h"
#include "tensor/dtype.h"

#include <math.h>

enum { WIDTH = 5, HEIGHT = 3, PIXELS = WIDTH * HEIGHT, LANES = 4 * PIXELS };

static const cl_channel_type types[] = {CL_FLOAT, CL_HALF_FLOAT, CL_UNORM_INT8};

static void assert_near(double got, double wanted, double limit)
{
    if (!(fabs(got - wanted) <= limit))
        fail_msg("got %.9g, but wanted %.9g", got, wanted);
}

/* Lane `index` of a picture's raw bytes, in 255ths for UNORM_INT8. */
static double lane_of(const void *texels, cl_channel_type type, int index)
{
    if (type == CL_UNORM_INT8)
        return ((const unsigned char *)texels)[index];
    return clf_element_get(texels, type == CL_FLOAT ? CLF_F32 : CLF_F16, index);
}

/* Demands three planes of `wanted` in the colour lanes, and an opaque alpha. */
static void check_texels(clf_context *context, cl_mem image, cl_channel_type type,
                         const float *wanted)
{
    const double unit = type == CL_UNORM_INT8 ? 255 : 1;
    float texels[LANES];
    read_memory(context, image, texels);
    for (int i = 0; i < LANES; i++)
        assert_near(lane_of(texels, type, i),
                    unit * (i % 4 == 3 ? 1 : wanted[i % 4 * PIXELS + i / 4]), 1e-4);
}

static void pictures_are_written_and_read_by_host_and_kernel(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        const float step = types[i] == CL_UNORM_INT8 ? 1.0F / 255 : 1.0F / 64;
        float planes[3 * PIXELS], inverted[3 * PIXELS], back[3 * PIXELS];
        for (int at = 0; at < 3 * PIXELS; at++) {
            planes[at] = (float)at * step;
            inverted[at] = 1 - planes[at];
        }
        cl_mem in = make_picture(context, types[i], WIDTH, HEIGHT, NULL);
        cl_mem out = make_picture(context, types[i], WIDTH, HEIGHT, NULL);
        const uint64_t bytes = stats_of(context).live_bytes;
        clf_tensor *x = TENSOR(context, planes, CLF_SHAPE(1, 3, HEIGHT, WIDTH), .memory = in);
        clf_tensor *y = TENSOR(context, NULL, CLF_SHAPE(1, 3, HEIGHT, WIDTH), .memory = out);
        check_texels(context, in, types[i], planes);
        ASSERT_OK(
            clf_map(context, CLF_MAP(.y = y, .expr = CLF_EXPR("1 - x", {"x", x, 0})), &error));
        assert_int_equal(stats_of(context).live_bytes, bytes);
        check_texels(context, out, types[i], inverted);
        ASSERT_OK(
            clf_map(context, CLF_MAP(.y = y, .expr = CLF_EXPR("1 - x", {"x", y, 0})), &error));
        check_texels(context, out, types[i], planes);
        ASSERT_OK(clf_tensor_read(y, CLF_F32, back, sizeof back / sizeof *back, &error));
        for (int at = 0; at < 3 * PIXELS; at++)
            assert_near(back[at], planes[at], 1e-6);
        RELEASE(x, y);
        clReleaseMemObject(in), clReleaseMemObject(out);
    }
}

static void unused_lanes_never_reach_a_conv(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    float texels[LANES], wanted[PIXELS];
    for (int i = 0; i < LANES; i++)
        texels[i] = i % 4 < 2 ? (float)i : NAN;
    for (int i = 0; i < PIXELS; i++)
        wanted[i] = (float)(4 * i + 10 * (4 * i + 1));
    cl_mem image = make_picture(context, CL_FLOAT, WIDTH, HEIGHT, texels);
    clf_tensor *x = TENSOR(context, NULL, CLF_SHAPE(1, 2, HEIGHT, WIDTH), .memory = image);
    clf_tensor *w = TENSOR(context, FLOATS(1, 10), CLF_SHAPE(1, 2, 1, 1));
    clf_tensor *y = TENSOR(context, NULL, CLF_SHAPE(1, 1, HEIGHT, WIDTH));
    ASSERT_OK(clf_conv(context, CLF_CONV(.x = x, .w = w, .y = y), &error));
    ASSERT_VALUES(y, wanted);
    RELEASE(x, w, y);
    clReleaseMemObject(image);
}

static void bytes_saturate(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    cl_mem image = make_picture(context, CL_UNORM_INT8, 1, 1, NULL);
    clf_tensor *pixel = TENSOR(context, FLOATS(-3, 7, NAN, 1), .memory = image);
    assert_int_equal(info_of(pixel).shape[1], 4);
    ASSERT_VALUES(pixel, FLOATS(0, 1, 0, 1));
    clf_tensor_release(pixel);
    clReleaseMemObject(image);
}

#define REFUSED(part, ...)                                                                         \
    ASSERT_FAILS(clf_tensor_create(context, CLF_TENSOR(.memory = image, __VA_ARGS__), &x, &error), \
                 CLF_INVALID, part)

static void bad_pictures_are_refused(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    cl_mem image = make_picture(context, CL_FLOAT, WIDTH, HEIGHT, NULL);
    clf_tensor *x;
    REFUSED("holds [1, 1 to 4, 3, 5]", CLF_SHAPE(1, 5, HEIGHT, WIDTH));
    REFUSED("holds [1, 1 to 4, 3, 5]", CLF_SHAPE(1, 4, WIDTH, HEIGHT));
    REFUSED("need f32", .dtype = CLF_F16);
    REFUSED("is an image", .offset = 4);
    REFUSED("is an image", .storage = CLF_BUFFER);

    x = TENSOR(context, NULL, CLF_SHAPE(1, 1, HEIGHT, WIDTH), .memory = image);
    clf_tensor *y = TENSOR(context, NULL, .memory = image);
    clf_tensor *gain = TENSOR(context, NULL, CLF_SHAPE(4, 1, 1));
    ASSERT_FAILS(clf_map(context,
                         CLF_MAP(.y = y, .expr = CLF_EXPR("x * g", {"x", x, 0}, {"g", gain, 0})),
                         &error),
                 CLF_INVALID, "overlaps");
    RELEASE(x, y, gain);
    clReleaseMemObject(image);

    image = make_picture(context, CL_SIGNED_INT32, WIDTH, HEIGHT, NULL);
    REFUSED("CL_UNORM_INT8", .rank = 0);
    clReleaseMemObject(image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pictures_are_written_and_read_by_host_and_kernel),
        cmocka_unit_test(unused_lanes_never_reach_a_conv),
        cmocka_unit_test(bytes_saturate),
        cmocka_unit_test(bad_pictures_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
