/* Seeded graphs in which every op changes the shape, order or storage that the next one meets. */
#include "base/integer.h"
#include "support/planning.h"
#include "support/products.h"

typedef struct grower {
    random_source random;
    clf_graph *graph;
} grower;

static int64_t draw(grower *work, int64_t low, int64_t high)
{
    return random_integer(&work->random, low, high);
}

static clf_storage any_storage(grower *work)
{
    return draw(work, 0, 1) ? CLF_IMAGE : CLF_BUFFER;
}

static int64_t any_divisor(grower *work, int64_t of, int64_t most)
{
    int64_t divisor = draw(work, 1, most);
    while (of % divisor)
        divisor--;
    return divisor;
}

static clf_value any_input(grower *work, const shape *dims)
{
    clf_tensor_params params = {.size = sizeof params, .rank = dims->rank};
    params.storage = any_storage(work);
    params.constant = !draw(work, 0, 3);
    params.layout = dims->rank == 4 && draw(work, 0, 1) ? CLF_NHWC : CLF_LAYOUT_AUTO;
    for (int axis = 0; axis < dims->rank; axis++)
        params.shape[axis] = dims->dims[axis];
    return add_input(work->graph, &params);
}

/* `other` may be NULL. */
static clf_value add(grower *work, const char *op, clf_value x, const shape *other, clf_attr first,
                     clf_attr second)
{
    const clf_value inputs[] = {x, other ? any_input(work, other) : 0};
    return ADD_OP(work->graph, op, .inputs = inputs, .input_count = other ? 2 : 1,
                  .attrs = (const clf_attr[]){first, second},
                  .attr_count = (size_t)(first.name != NULL) + (second.name != NULL),
                  .storage = any_storage(work));
}

static clf_attr number(const char *name, int64_t value)
{
    return (clf_attr){.name = name, .count = 1, .numbers = {(double)value}};
}

static clf_attr any_perm(grower *work, int rank)
{
    clf_attr perm = {.name = "perm", .count = (size_t)rank};
    for (int axis = 0; axis < rank; axis++) {
        const int64_t place = draw(work, 0, axis);
        perm.numbers[axis] = perm.numbers[place];
        perm.numbers[place] = axis;
    }
    return perm;
}

static clf_attr any_sizes(grower *work, int64_t count)
{
    clf_attr sizes = {.name = "shape", .count = (size_t)draw(work, 2, CLF_MAX_RANK)};
    for (size_t axis = 0; axis < sizes.count; axis++) {
        const int64_t size = axis + 1 < sizes.count ? any_divisor(work, count, 12) : count;
        sizes.numbers[axis] = (double)size;
        count /= size;
    }
    return sizes;
}

static clf_value add_random_op(grower *work, clf_value x)
{
    const clf_attr none = {0};
    shape dims = work->graph->values[x].shape;
    const int axis = (int)draw(work, 0, dims.rank - 1);
    const int64_t size = dims.dims[axis], kind = draw(work, 0, 7);
    if (kind == 0)
        return add(work, "transpose", x, NULL, any_perm(work, dims.rank), none);
    if (kind == 1)
        return add(work, "reshape", x, NULL, any_sizes(work, clf_shape_count(&dims)), none);
    if (kind == 2)
        return add(work, "slice", x, NULL, number("axis", axis), number("start", size / 3));
    if (kind == 3) {
        dims.dims[axis] = draw(work, 1, min64(size, 5));
        return add(work, "concat", x, &dims, number("axis", axis), none);
    }
    if (kind <= 5 && (dims.rank == 3 || dims.rank == 4)) {
        const int64_t groups = any_divisor(work, dims.dims[1], 4);
        const shape filter = {.rank = dims.rank,
                              .dims = {groups * draw(work, 1, 5), dims.dims[1] / groups, 3, 3}};
        return add(work, "conv", x, &filter, number("pad", 1), number("groups", groups));
    }
    dims.dims[axis] = 1;
    return add(work, "map", x, &dims, (clf_attr)CLF_TEXT("expr", "a + b / 2"), none);
}

static clf_graph *random_graph(int seed, int ops)
{
    grower work = {random_start((uint64_t)seed), new_graph()};
    shape dims = {.rank = 4, .dims = {0}};
    for (int axis = 0; axis < dims.rank; axis++)
        dims.dims[axis] = draw(&work, 1, axis ? 36 : 3);
    clf_value value = any_input(&work, &dims);
    for (int left = ops; left > 0; left--) {
        value = add_random_op(&work, value);
        if (left == 1 || !draw(&work, 0, 4))
            add_output(work.graph, value);
    }
    return work.graph;
}

static void results_match_under_small_limits(void **state)
{
    (void)state;
    for (int round = 0; round < test_rounds(5); round++) {
        clf_graph *graph = random_graph(round, 5);
        COMPARE(graph, .context = test_context(CONTEXT_ALL_LIMITS), .seed = (uint64_t)round,
                .views = round % 2, .changing = round % 3 == 1);
        clf_graph_release(graph);
    }
}

/* plan_for fails on a graph that is refused, and on a schedule that breaks a limit. */
static void any_device_can_plan_them(void **state)
{
    (void)state;
    const plan_options devices[] = {options_of_h100(), options_of_phone(), options_of_cpu()};
    for (int round = 0; round < test_rounds(300); round++) {
        plan_options options = devices[round % COUNT_OF(devices)];
        if (round % 2) {
            options.limits.max_image_width = options.limits.max_image_height = 16;
            options.limits.max_alloc = 65536;
        }
        clf_graph *graph = random_graph(round, 10);
        for (clf_value value = 1; round % 5 < 2 && value < graph->value_count; value++)
            graph->values[value].shape.changing =
                (axis_set)(round / 5 + value) % AXIS(graph->values[value].shape.rank);
        schedule planned = plan_for(graph, &options);
        assert_true(count_step_launches(&planned) > 0);
        clf_arena_free(&planned.pool);
        clf_graph_release(graph);
    }
}

static void groups_that_share_texels_are_right_across_seams(void **state)
{
    (void)state;
    /* The second has windows so wide that the sum is cut. */
    for (int dilation = 1; dilation <= 12; dilation += 11) {
        clf_graph *graph = new_graph();
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, 15, 29, 70), .storage = CLF_IMAGE);
        const clf_value w = ADD_INPUT(graph, CLF_SHAPE(9, 5, dilation > 1 ? 5 : 3, 2));
        ADD_OP(graph, "conv", CLF_INPUTS(x, w, ADD_INPUT(graph, CLF_SHAPE(9))),
               .storage = CLF_IMAGE,
               CLF_ATTRS(CLF_NUMBERS("groups", 3), CLF_NUMBERS("pad", dilation, 2),
                         CLF_NUMBERS("stride", 1, 2),
                         CLF_NUMBERS("dilation", dilation > 1 ? 7 : 1, 1)));
        assert_int_equal(COMPARE(graph, .context = test_context(CONTEXT_ALL_LIMITS)).programs, 1);
        clf_graph_release(graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_match_under_small_limits),
        cmocka_unit_test(any_device_can_plan_them),
        cmocka_unit_test(groups_that_share_texels_are_right_across_seams),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
