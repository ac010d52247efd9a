/* Upsample, pad, concat and gather on the device. */
#include "support/variants.h"

#include <math.h>

static const variant plain = {.dtype = CLF_F32, .storage = CLF_BUFFER};
static const variant tiled_images = {
    .context = CONTEXT_ALL_LIMITS, .dtype = CLF_F32, .storage = CLF_IMAGE};

static void random_dims(random_source *random, int rank, int64_t elements, int64_t *dims)
{
    double left = (double)elements;
    for (int i = 0; i < rank; i++) {
        const double even = pow(left, 1.0 / (rank - i));
        dims[i] = 1 + (int64_t)(even * random_real(random, i + 1 < rank ? 0 : 0.5, 1.2));
        left /= (double)dims[i];
    }
}

static void check_upsample(const variant *how, int rank, const int64_t *dims, const int64_t *size,
                           bool bilinear, bool corners)
{
    clf_graph *graph = new_graph();
    const clf_value x = add_variant_input(graph, how, rank, dims);
    const clf_attr attrs[] = {integers_attr("size", size, rank - 2),
                              CLF_TEXT("mode", bilinear ? "bilinear" : "nearest"),
                              CLF_NUMBERS("align_corners", corners)};
    COMPARE_VARIANT(graph, how, CLF_OP("upsample", CLF_INPUTS(x), .attrs = attrs, .attr_count = 3),
                    .exact = !bilinear);
    clf_graph_release(graph);
}

static void upsample_is_right(void **state)
{
    (void)state;
    random_source random = random_start(1);
    for (int round = 0; round < test_rounds(12); round++) {
        const variant how = random_variant(&random, round);
        const int rank = random_integer(&random, 0, 3) ? 4 : 3, mode = round / 4 % 3;
        int64_t dims[4], size[2];
        random_dims(&random, rank, how.elements / 2, dims);
        for (int i = 2; i < rank; i++)
            size[i - 2] = random_integer(&random, 0, 2) ? random_integer(&random, 1, 3 * dims[i])
                                                        : dims[i] * random_integer(&random, 1, 2);
        check_upsample(&how, rank, dims, size, mode > 0, mode == 2);
    }
}

static void upsample_finds_its_places_in_long_rows(void **state)
{
    (void)state;
    const int64_t dims[] = {1, 1, 100003}, size[] = {250007};
    check_upsample(&plain, 3, dims, size, false, false);
    check_upsample(&plain, 3, dims, size, true, false);
}

static void an_infinity_spreads_only_where_it_has_weight(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const double data[] = {1, INFINITY, 3, 4, NAN, 6};
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(1, 1, 6));
    ADD_OP(graph, "upsample", CLF_INPUTS(x),
           CLF_ATTRS(CLF_NUMBERS("scale", 3), CLF_TEXT("mode", "bilinear")));
    COMPARE(graph, FILLS(DATA(x, data)));
    clf_graph_release(graph);
}

static compare_counts check_pad(const variant *how, int rank, const int64_t *dims,
                                const int64_t *pad, const char *mode, double value)
{
    clf_graph *graph = new_graph();
    const clf_value x = add_variant_input(graph, how, rank, dims);
    const clf_attr attrs[] = {integers_attr("pad", pad, 2 * rank), CLF_TEXT("mode", mode),
                              CLF_NUMBERS("value", value)};
    const double range = how->dtype == CLF_I32 ? INT32_MAX : 1;
    const compare_counts counts = COMPARE_VARIANT(
        graph, how, CLF_OP("pad", CLF_INPUTS(x), .attrs = attrs, .attr_count = value ? 3 : 2),
        .exact = true, FILLS(RANGE(x, -range, range)));
    clf_graph_release(graph);
    return counts;
}

static void pad_is_right(void **state)
{
    (void)state;
    static const char *const modes[] = {"constant", "reflect", "edge"};
    random_source random = random_start(2);
    for (int round = 0; round < test_rounds(12); round++) {
        const variant how = random_variant(&random, round);
        const int rank = (int)random_integer(&random, 1, 5), mode = round / 4 % 3;
        int64_t dims[CLF_MAX_RANK], pad[2 * CLF_MAX_RANK];
        random_dims(&random, rank, how.elements, dims);
        for (int i = 0; i < 2 * rank; i++) {
            const int64_t most = mode == 1 && dims[i % rank] <= 5 ? dims[i % rank] - 1 : 5;
            pad[i] = random_integer(&random, 0, 1)
                         ? random_integer(&random, -(dims[i % rank] > 2), most)
                         : 0;
        }
        check_pad(&how, rank, dims, pad, modes[mode], mode ? 0 : -2.5);
    }
}

static void pad_handles_empty_inputs_and_long_mirrors(void **state)
{
    (void)state;
    check_pad(&plain, 2, (int64_t[]){0, 3}, (int64_t[]){1, 0, 2, 1}, "constant", -INFINITY);
    const compare_counts counts =
        check_pad(&tiled_images, 1, (int64_t[]){40000}, (int64_t[]){39999, 25001}, "reflect", 0);
    assert_int_equal(counts.programs, 1);
}

enum { MOST_PARTS = 200 };

static compare_counts check_concat(const variant *how, int rank, int64_t *dims, int axis,
                                   const int64_t *sizes, int count)
{
    clf_graph *graph = new_graph();
    clf_value parts[MOST_PARTS];
    for (int i = 0; i < count; i++) {
        dims[axis] = sizes[i];
        parts[i] = add_variant_input(graph, how, rank, dims);
    }
    const double range = how->dtype == CLF_I32 ? INT32_MAX : 1;
    const compare_counts counts =
        COMPARE_VARIANT(graph, how,
                        CLF_OP("concat", .inputs = parts, .input_count = (size_t)count,
                               CLF_ATTRS(CLF_NUMBERS("axis", axis))),
                        .exact = true, FILLS(RANGE(parts[0], -range, range)));
    clf_graph_release(graph);
    return counts;
}

static void concat_is_right(void **state)
{
    (void)state;
    random_source random = random_start(3);
    for (int round = 0; round < test_rounds(4); round++) {
        const variant how = random_variant(&random, round);
        const int rank = (int)random_integer(&random, 1, 4);
        const int axis = (int)random_integer(&random, 0, rank - 1);
        int64_t dims[4], sizes[3];
        random_dims(&random, rank, how.elements, dims);
        for (int i = 0; i < 3; i++)
            sizes[i] = random_integer(&random, 0, 3) ? random_integer(&random, 1, dims[axis]) : 0;
        check_concat(&how, rank, dims, axis, sizes, 3);
    }
}

static void concat_joins_channels_inside_a_texel(void **state)
{
    (void)state;
    check_concat(&tiled_images, 4, (int64_t[]){1, 0, 20, 30}, 1, (int64_t[]){3, 0, 2}, 3);
    check_concat(&tiled_images, 4, (int64_t[]){1, 0, 20, 30}, 1, (int64_t[]){4, 3}, 2);
}

static void concat_of_many_inputs_needs_few_programs(void **state)
{
    (void)state;
    int64_t sizes[MOST_PARTS];
    for (int i = 0; i < MOST_PARTS; i++)
        sizes[i] = 16 * (int64_t)i;
    assert_int_equal(check_concat(&plain, 2, (int64_t[]){3, 0}, 1, sizes, MOST_PARTS).programs, 1);
}

/* Some of the indices are out of range, on either side. */
static compare_counts check_gather(const variant *how, int rank, const int64_t *dims, int axis,
                                   int index_rank, const int64_t *index_dims)
{
    clf_graph *graph = new_graph();
    const variant integers = {.dtype = CLF_I32};
    const clf_value table = add_variant_input(graph, how, rank, dims);
    const clf_value indices = add_variant_input(graph, &integers, index_rank, index_dims);
    const double range = how->dtype == CLF_I32 ? INT32_MAX : 1;
    const double farthest = floor(1.1 * (double)dims[axis]) + 1;
    const compare_counts counts = COMPARE_VARIANT(
        graph, how,
        CLF_OP("gather", CLF_INPUTS(table, indices), CLF_ATTRS(CLF_NUMBERS("axis", axis))),
        .exact = true, FILLS(RANGE(table, -range, range), RANGE(indices, -farthest, farthest)));
    clf_graph_release(graph);
    return counts;
}

static void gather_is_right(void **state)
{
    (void)state;
    random_source random = random_start(4);
    for (int round = 0; round < test_rounds(8); round++) {
        const variant how = random_variant(&random, round);
        const int rank = (int)random_integer(&random, 1, 4);
        const int axis = (int)random_integer(&random, 0, rank - 1);
        const int index_rank = (int)random_integer(&random, 0, 2);
        int64_t dims[4], index_dims[2];
        random_dims(&random, rank, how.elements, dims);
        random_dims(&random, index_rank, 20, index_dims);
        check_gather(&how, rank, dims, axis, index_rank, index_dims);
    }
}

static void gather_cuts_a_table_of_hundreds_of_tiles(void **state)
{
    (void)state;
    variant fused = tiled_images;
    fused.fused = true;
    const compare_counts counts =
        check_gather(&fused, 2, (int64_t[]){9000, 30}, 0, 1, (int64_t[]){90});
    assert_true(counts.launches > 10);
    assert_int_equal(counts.programs, 1);
}

static void gather_from_an_empty_table_gives_nan(void **state)
{
    (void)state;
    check_gather(&plain, 2, (int64_t[]){0, 5}, 0, 1, (int64_t[]){7});
}

static void integers_keep_all_their_bits(void **state)
{
    (void)state;
    const variant integers = {.context = CONTEXT_SMALL_ALLOC, .dtype = CLF_I32};
    check_pad(&integers, 2, (int64_t[]){50, 70}, (int64_t[]){1, 2, 3, 4}, "constant", 16777217);
    check_concat(&integers, 1, (int64_t[]){0}, 0, (int64_t[]){4000, 4000}, 2);
    check_gather(&integers, 1, (int64_t[]){100000}, 0, 1, (int64_t[]){4000});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(upsample_is_right),
        cmocka_unit_test(upsample_finds_its_places_in_long_rows),
        cmocka_unit_test(an_infinity_spreads_only_where_it_has_weight),
        cmocka_unit_test(pad_is_right),
        cmocka_unit_test(pad_handles_empty_inputs_and_long_mirrors),
        cmocka_unit_test(concat_is_right),
        cmocka_unit_test(concat_joins_channels_inside_a_texel),
        cmocka_unit_test(concat_of_many_inputs_needs_few_programs),
        cmocka_unit_test(gather_is_right),
        cmocka_unit_test(gather_cuts_a_table_of_hundreds_of_tiles),
        cmocka_unit_test(gather_from_an_empty_table_gives_nan),
        cmocka_unit_test(integers_keep_all_their_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
