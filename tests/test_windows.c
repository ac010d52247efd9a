/* Pools, their gradients, im2col and col2im on the device. */
#include "base/integer.h"
#include "support/variants.h"

#include <math.h>
#include <string.h>

/* An image, and a window that fits it. */
typedef struct window_case {
    int rank;
    int64_t dims[4];
    clf_attr attrs[6];
    size_t attr_count;
} window_case;

static void add_attr(window_case *made, const char *name, const int64_t *values, int count)
{
    made->attrs[made->attr_count++] = integers_attr(name, values, count);
}

static window_case random_window(random_source *random, const char *op, int64_t elements)
{
    const bool is_average = strncmp(op, "avg", 3) == 0, is_pool = strstr(op, "pool") != NULL;
    window_case made = {.rank = random_integer(random, 0, 3) ? 4 : 3};
    const int axes = made.rank - 2;
    made.dims[0] = random_integer(random, 1, 2);
    made.dims[1] = random_integer(random, 0, 1) ? random_integer(random, 1, 21)
                                                : 8 * random_integer(random, 1, 4);
    const double side = pow((double)elements / (double)(made.dims[0] * made.dims[1]), 1.0 / axes);
    int64_t kernel[2], stride[2], dilation[2], pad[4];
    for (int i = 0; i < axes; i++) {
        kernel[i] = random_integer(random, 1, 4);
        stride[i] = random_integer(random, 1, 3);
        dilation[i] = is_average || random_integer(random, 0, 1) ? 1 : random_integer(random, 1, 3);
        pad[i] = random_integer(random, 0, 3);
        pad[axes + i] = random_integer(random, 0, 3);
        const int64_t least = (kernel[i] - 1) * dilation[i] + 1 - pad[i] - pad[axes + i];
        const double spare =
            random_integer(random, 0, 7) ? side * random_real(random, 0.3, 1.2) : 0;
        made.dims[2 + i] = max64(least, 1) + (int64_t)spare;
    }
    add_attr(&made, "kernel", kernel, axes);
    add_attr(&made, "stride", stride, axes);
    add_attr(&made, "pad", pad, 2 * axes);
    if (is_average)
        add_attr(&made, "count_pad", &(int64_t){random_integer(random, 0, 1)}, 1);
    else
        add_attr(&made, "dilation", dilation, axes);
    if (is_pool)
        add_attr(&made, "ceil", &(int64_t){random_integer(random, 0, 1)}, 1);
    return made;
}

static clf_op_params window_op(const char *op, const window_case *window, const clf_value *inputs,
                               size_t count)
{
    return *CLF_OP(op, .inputs = inputs, .input_count = count, .attrs = window->attrs,
                   .attr_count = window->attr_count);
}

/* Adds an input of the shape that `forward` gives. */
static clf_value add_result_of(clf_graph *graph, const variant *how, const char *forward,
                               const window_case *window)
{
    clf_graph *probe = new_graph();
    const clf_value x = add_variant_input(probe, how, window->rank, window->dims);
    const clf_op_params op = window_op(forward, window, &x, 1);
    clf_tensor_params made = {.size = sizeof made};
    ASSERT_OK(clf_graph_describe(probe, add_op(probe, &op), &made, &error));
    clf_graph_release(probe);
    return add_variant_input(graph, how, made.rank, made.shape);
}

/* `forward` is NULL unless the op undoes another. `data` may be NULL. */
static compare_counts check_window(const char *name, const char *forward, const variant *how,
                                   window_case window, const double *data)
{
    clf_graph *graph = new_graph();
    clf_value inputs[2] = {0};
    size_t count = 0;
    if (forward)
        inputs[count++] = add_result_of(graph, how, forward, &window);
    if (strcmp(name, "col2im") == 0)
        add_attr(&window, "size", window.dims + 2, window.rank - 2);
    else
        inputs[count++] = add_variant_input(graph, how, window.rank, window.dims);
    const clf_op_params op = window_op(name, &window, inputs, count);
    const bool exact = strcmp(name, "max_pool") == 0 || strcmp(name, "im2col") == 0;
    const compare_counts counts = COMPARE_VARIANT(graph, how, &op, .exact = exact, .twice = true,
                                                  FILLS({inputs[count - 1], -1, 1, data}));
    clf_graph_release(graph);
    return counts;
}

static void check_random_windows(const char *name, const char *forward, uint64_t salt, int rounds)
{
    random_source random = random_start(salt);
    for (int round = 0; round < test_rounds(rounds); round++) {
        const variant how = random_variant(&random, round);
        const int64_t elements = strstr(name, "col") ? how.elements / 2 : how.elements;
        check_window(name, forward, &how, random_window(&random, name, elements), NULL);
    }
}

static void max_pool_is_right(void **state)
{
    (void)state;
    check_random_windows("max_pool", NULL, 1, 8);
}

static void avg_pool_is_right(void **state)
{
    (void)state;
    check_random_windows("avg_pool", NULL, 2, 8);
}

static void max_pool_grad_is_right(void **state)
{
    (void)state;
    check_random_windows("max_pool_grad", "max_pool", 3, 4);
}

static void avg_pool_grad_is_right(void **state)
{
    (void)state;
    check_random_windows("avg_pool_grad", "avg_pool", 4, 4);
}

static void im2col_is_right(void **state)
{
    (void)state;
    check_random_windows("im2col", NULL, 5, 4);
}

static void col2im_is_right(void **state)
{
    (void)state;
    check_random_windows("col2im", "im2col", 6, 8);
}

static window_case square_window(int64_t channels, int64_t height, int64_t width, int64_t kernel,
                                 int64_t stride, int64_t pad)
{
    window_case made = {.rank = 4, .dims = {1, channels, height, width}};
    add_attr(&made, "kernel", &kernel, 1);
    add_attr(&made, "stride", &stride, 1);
    add_attr(&made, "pad", &pad, 1);
    return made;
}

static const variant plain = {.dtype = CLF_F32, .layout = CLF_NCHW, .storage = CLF_BUFFER};
static const variant tiled_images = {
    .context = CONTEXT_ALL_LIMITS, .dtype = CLF_F32, .storage = CLF_IMAGE, .fused = true};

static void maxima_treat_ties_nan_and_infinity_as_pytorch_does(void **state)
{
    (void)state;
    const double kinds[] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY, 1, 1, NAN};
    random_source random = random_start(7);
    double data[8 * 9 * 23];
    for (size_t i = 0; i < sizeof data / sizeof *data; i++)
        data[i] = kinds[random_integer(&random, 0, 6)];
    for (clf_layout layout = CLF_NCHW; layout <= CLF_NHWC; layout++) {
        variant how = plain;
        how.layout = layout;
        check_window("max_pool", NULL, &how, square_window(8, 9, 23, 2, 1, 2), data);
        check_window("max_pool_grad", "max_pool", &how, square_window(8, 9, 23, 2, 1, 2), data);
    }
    /* A team shares these windows, so it meets the taps out of order. */
    variant teams = plain;
    teams.context = CONTEXT_PORTABLE;
    check_window("max_pool_grad", "max_pool", &teams, square_window(4, 18, 23, 17, 2, 1), data);
    for (size_t i = 0; i < sizeof data / sizeof *data; i++)
        data[i] = isnan(data[i]) ? 0 : data[i];
    check_window("max_pool_grad", "max_pool", &teams, square_window(4, 18, 23, 17, 2, 1), data);
}

static void pools_work_on_hundreds_of_tiles_with_one_program(void **state)
{
    (void)state;
    /* A row of 300 texels is longer than a tile of 256. */
    const compare_counts counts =
        check_window("max_pool", NULL, &tiled_images, square_window(3, 200, 300, 3, 2, 1), NULL);
    assert_true(counts.launches > 10);
    assert_int_equal(counts.programs, 1);
}

static void a_window_over_more_tiles_than_a_launch_takes_is_carried(void **state)
{
    (void)state;
    const window_case window = square_window(4, 150, 300, 140, 100, 1);
    assert_int_equal(check_window("avg_pool", NULL, &tiled_images, window, NULL).programs, 1);
    assert_int_equal(
        check_window("max_pool_grad", "max_pool", &tiled_images, window, NULL).programs, 2);
}

static void large_windows_are_right(void **state)
{
    (void)state;
    variant one_item = plain;
    one_item.context = CONTEXT_GROUP_1;
    check_window("max_pool", NULL, &plain, square_window(3, 90, 150, 70, 40, 5), NULL);
    check_window("avg_pool", NULL, &one_item, square_window(3, 90, 150, 70, 40, 5), NULL);
    check_window("avg_pool_grad", "avg_pool", &plain, square_window(2, 75, 75, 70, 1, 35), NULL);
}

static void global_and_unpadded_large_windows_are_right(void **state)
{
    (void)state;
    check_window("avg_pool", NULL, &plain, square_window(24, 7, 7, 7, 1, 0), NULL);
    check_window("avg_pool_grad", "avg_pool", &plain, square_window(24, 7, 7, 7, 1, 0), NULL);
    check_window("max_pool", NULL, &tiled_images, square_window(5, 50, 61, 20, 13, 0), NULL);
}

static void an_empty_image_gives_empty_windows(void **state)
{
    (void)state;
    check_window("max_pool", NULL, &plain, square_window(2, 0, 3, 2, 1, 2), NULL);
    check_window("avg_pool", NULL, &plain, square_window(2, 0, 3, 2, 1, 2), NULL);
}

static void a_window_may_be_far_larger_than_the_image(void **state)
{
    (void)state;
    check_window("avg_pool", NULL, &plain, square_window(2, 5, 9, 1 << 24, 3, 1 << 23), NULL);
    check_window("max_pool_grad", "max_pool", &plain, square_window(2, 5, 40, 9, 2, 6), NULL);
}

static void strides_and_pads_near_the_limit_do_not_overflow(void **state)
{
    (void)state;
    const window_case window = square_window(2, 5, 5, 3, INT32_MAX, INT32_MAX);
    check_window("avg_pool", NULL, &plain, window, NULL);
    check_window("max_pool_grad", "max_pool", &plain, window, NULL);
}

/* A CPU's work-item takes several vectors of channels, and tests no tap of a window that is inside.
 */
static void small_pools_of_many_channels(void **state)
{
    (void)state;
    static const char *const ops[] = {"avg_pool", "max_pool", "avg_pool_grad", "max_pool_grad"};
    for (int turn = 0; turn < COUNT_OF(ops); turn++) {
        clf_graph *graph = new_graph();
        const int64_t channels = turn % 2 ? 300 : 48;
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, channels, 9, 11), .layout = CLF_NHWC);
        const clf_value dy =
            turn < 2 ? 0 : ADD_INPUT(graph, CLF_SHAPE(2, channels, 5, 6), .layout = CLF_NHWC);
        ADD_OP(
            graph, ops[turn], .inputs = turn < 2 ? &x : (clf_value[]){dy, x},
            .input_count = turn < 2 ? 1 : 2,
            CLF_ATTRS(CLF_NUMBERS("kernel", 3), CLF_NUMBERS("stride", 2), CLF_NUMBERS("pad", 1)));
        COMPARE(graph, .changing = turn % 3 == 0);
        clf_graph_release(graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(max_pool_is_right),
        cmocka_unit_test(avg_pool_is_right),
        cmocka_unit_test(max_pool_grad_is_right),
        cmocka_unit_test(avg_pool_grad_is_right),
        cmocka_unit_test(im2col_is_right),
        cmocka_unit_test(col2im_is_right),
        cmocka_unit_test(maxima_treat_ties_nan_and_infinity_as_pytorch_does),
        cmocka_unit_test(pools_work_on_hundreds_of_tiles_with_one_program),
        cmocka_unit_test(a_window_over_more_tiles_than_a_launch_takes_is_carried),
        cmocka_unit_test(large_windows_are_right),
        cmocka_unit_test(global_and_unpadded_large_windows_are_right),
        cmocka_unit_test(an_empty_image_gives_empty_windows),
        cmocka_unit_test(a_window_may_be_far_larger_than_the_image),
        cmocka_unit_test(strides_and_pads_near_the_limit_do_not_overflow),
        cmocka_unit_test(small_pools_of_many_channels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
