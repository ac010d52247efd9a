/* Packed copies of constants: one for each form, never stale, and never in the way. */
#include "runtime/context.h"
#include "support/compare.h"
#include "support/tensors.h"

enum { SIDE = 64, COUNT = SIDE * SIDE, BYTES = COUNT * sizeof(float), ROWS = 8 };

/* The portable core packs a transposed weight on every device. */
#define PORTABLE(...) CLF_CONTEXT(.core = CLF_CORE_PORTABLE, __VA_ARGS__)
#define SQUARE CLF_SHAPE(SIDE, SIDE), .storage = CLF_BUFFER

static const float *all(float value)
{
    static float values[2 * COUNT];
    for (int i = 0; i < 2 * COUNT; i++)
        values[i] = value;
    return values;
}

static clf_tensor *weight(clf_context *context, float value)
{
    return TENSOR(context, all(value), SQUARE, .constant = true);
}

static clf_tensor *rows_of(clf_context *context, int64_t rows, float value)
{
    return TENSOR(context, all(value), CLF_SHAPE(rows, SIDE), .storage = CLF_BUFFER);
}

static clf_status linear(clf_tensor *x, clf_tensor *w, clf_tensor *y, const clf_sync *sync,
                         clf_error *error)
{
    return clf_matmul(x->context, CLF_MATMUL(.a = x, .b = w, .y = y, .trans_b = true, .sync = sync),
                      error);
}

static void assert_rows_see(clf_tensor *w, int64_t rows, float value)
{
    clf_tensor *x = rows_of(w->context, rows, 1), *y = rows_of(w->context, rows, -1);
    ASSERT_OK(linear(x, w, y, NULL, &error));
    ASSERT_VALUES(y, all(SIDE * value));
    RELEASE(x, y);
}

static clf_value add_linear(clf_graph *graph, clf_value x, clf_value w)
{
    return ADD_OP(graph, "matmul", CLF_INPUTS(x, w), CLF_ATTRS(CLF_NUMBERS("trans_b", 1)));
}

/* Sums x times each weight, or times `formula` of the first two. */
typedef struct layers {
    clf_plan *plan;
    clf_tensor *y;
} layers;

static layers plan_layers(clf_tensor *const *weights, int count, const char *formula)
{
    clf_context *context = weights[0]->context;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(ROWS, SIDE));
    for (int i = 0; i < count; i++)
        ADD_INPUT(graph, SQUARE, .constant = true);
    clf_value sum = add_linear(graph, x, formula ? ADD_MAP(graph, formula, x + 1, x + 2) : x + 1);
    for (int i = 1; i < count && !formula; i++)
        sum = ADD_MAP(graph, "a + b", sum, add_linear(graph, x, x + 1 + i));
    add_output(graph, sum);
    layers made;
    ASSERT_OK(clf_plan_create(context, graph, NULL, &made.plan, &error));
    clf_graph_release(graph);
    clf_tensor *ones = rows_of(context, ROWS, 1);
    for (int i = 0; i <= count; i++)
        ASSERT_OK(clf_plan_bind(made.plan, x + i, i ? weights[i - 1] : ones, &error));
    clf_tensor_release(ones);
    ASSERT_OK(clf_plan_tensor(made.plan, sum, &made.y, &error));
    return made;
}

static void assert_layers_give(layers made, float value)
{
    ASSERT_OK(clf_plan_run(made.plan, NULL, &error));
    ASSERT_VALUES(made.y, all(SIDE * value));
}

static void assert_packs(clf_context *context, uint64_t copies, uint64_t packings)
{
    assert_int_equal(stats_of(context).packed_bytes, copies * BYTES);
    assert_int_equal(stats_of(context).packings, packings);
}

static void one_copy_serves_every_call_plan_and_use(void **state)
{
    (void)state;
    clf_context *context = open_context(PORTABLE(.device = NULL));
    clf_tensor *w = weight(context, 2);
    for (int rows = 33; rows < 33 + 24; rows++)
        assert_rows_see(w, rows, 2);
    assert_int_equal(stats_of(context).live_bytes, 2 * BYTES);
    clf_tensor *y = rows_of(context, ROWS, 1), *x = rows_of(context, ROWS, 1);
    ASSERT_OK(clf_matmul(context,
                         CLF_MATMUL(.a = x, .b = w, .y = y, .trans_b = true,
                                    .epilogue = CLF_EXPR("acc + y", {"y", y, 0})),
                         &error));
    const layers thrice = plan_layers((clf_tensor *[]){w, w, w}, 3, NULL);
    assert_layers_give(thrice, 6);
    assert_packs(context, 1, 1);
    ASSERT_OK(clf_tensor_write(w, CLF_F32, all(3), COUNT, &error));
    assert_layers_give(thrice, 9);
    assert_rows_see(w, 40, 3);
    assert_packs(context, 1, 2);
    clf_plan_release(thrice.plan);
    RELEASE(w, x, y);
    assert_int_equal(stats_of(context).live_bytes, 0);
    clf_context_release(context);
}

/* Only the end of a chain of work on constants is kept. */
static void a_copy_of_several_constants_is_theirs_alone(void **state)
{
    (void)state;
    clf_context *context = open_context(PORTABLE(.device = NULL));
    clf_tensor *a = weight(context, 5), *b = weight(context, 2);
    const layers plans[] = {plan_layers((clf_tensor *[]){a, b}, 2, "a - b"),
                            plan_layers((clf_tensor *[]){a, b}, 2, "a - b"),
                            plan_layers((clf_tensor *[]){b, a}, 2, "a - b"),
                            plan_layers((clf_tensor *[]){a, a}, 2, "a - b"),
                            plan_layers((clf_tensor *[]){a, b}, 2, "a + b")};
    const float first[] = {3, 3, -3, 0, 7}, second[] = {4, 4, -4, 0, 6};
    for (int i = 0; i < 5; i++)
        assert_layers_give(plans[i], first[i]);
    assert_packs(context, 4, 4);
    ASSERT_OK(clf_tensor_write(b, CLF_F32, all(1), COUNT, &error));
    for (int i = 0; i < 5; i++) {
        assert_layers_give(plans[i], second[i]);
        clf_plan_release(plans[i].plan);
    }
    assert_packs(context, 4, 7);
    clf_tensor_release(b);
    assert_packs(context, 1, 7);
    clf_tensor_release(a);
    assert_int_equal(stats_of(context).live_bytes, 0);
    clf_context_release(context);
}

static void more_weights_than_kept_plans_are_packed_once(void **state)
{
    (void)state;
    enum { MANY = 600 };
    clf_context *context = open_context(PORTABLE(.device = NULL));
    clf_tensor *weights[MANY];
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < MANY; i++) {
            weights[i] = pass ? weights[i] : weight(context, (float)i);
            assert_rows_see(weights[i], ROWS, (float)i);
        }
    assert_packs(context, MANY, MANY);
    assert_int_equal(stats_of(context).plans, 1);
    release_tensors(weights, MANY);
    clf_context_release(context);
}

enum { WEIGHTS = 12, WEIGHT_SUM = WEIGHTS * (WEIGHTS - 1) / 2 };

/* On a device with room for `room` weights. */
static clf_context *crowded_context(clf_tensor **weights, int room)
{
    clf_context *context = open_context(PORTABLE(.device = NULL));
    context->session->info.memory_bytes = (uint64_t)room * BYTES;
    for (int i = 0; i < WEIGHTS; i++)
        weights[i] = weight(context, (float)i);
    return context;
}

/* Runs them as calls and as a plan, and demands that this soon neither plans nor packs. */
static void assert_settles(clf_tensor **weights, layers whole)
{
    clf_context_stats before;
    for (int pass = 0; pass < 3; pass++) {
        before = stats_of(weights[0]->context);
        for (int i = 0; i < WEIGHTS; i++)
            assert_rows_see(weights[i], ROWS, (float)i);
        assert_layers_give(whole, WEIGHT_SUM);
    }
    assert_int_equal(stats_of(weights[0]->context).plans, before.plans);
    assert_int_equal(stats_of(weights[0]->context).packings, before.packings);
}

static void weights_that_fill_the_device_run_unpacked(void **state)
{
    (void)state;
    const struct {
        int room, fewest, most;
    } cases[] = {{40, WEIGHTS, WEIGHTS}, {24, 4, 5}, {WEIGHTS + 1, 0, 0}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        clf_tensor *weights[WEIGHTS];
        clf_context *context = crowded_context(weights, cases[i].room);
        const layers whole = plan_layers(weights, WEIGHTS, NULL);
        assert_settles(weights, whole);
        assert_in_range(stats_of(context).packed_bytes / BYTES, cases[i].fewest, cases[i].most);
        clf_plan_release(whole.plan);
        release_tensors(weights, WEIGHTS);
        clf_context_release(context);
    }
}

static void copies_give_way_to_tensors_and_stay_away(void **state)
{
    (void)state;
    clf_tensor *weights[WEIGHTS], *big;
    clf_context *context = crowded_context(weights, 40);
    const layers whole = plan_layers(weights, WEIGHTS, NULL);
    assert_layers_give(whole, WEIGHT_SUM);
    /* One that can never fit costs them nothing for good. */
    ASSERT_FAILS(clf_tensor_create(context, CLF_TENSOR(CLF_SHAPE(39, COUNT)), &big, &error),
                 CLF_NO_MEMORY, "memory");
    assert_settles(weights, whole);
    assert_int_equal(stats_of(context).packed_bytes, WEIGHTS * BYTES);
    clf_tensor_release(TENSOR(context, NULL, CLF_SHAPE(20, COUNT), .storage = CLF_BUFFER));
    assert_settles(weights, whole);
    assert_int_equal(stats_of(context).packed_bytes, WEIGHTS / 2 * BYTES);
    /* Releasing a constant, as when a model is unloaded, lets the others try again. */
    clf_plan_release(whole.plan);
    clf_tensor_release(weights[0]);
    for (int i = 1; i < WEIGHTS; i++)
        assert_rows_see(weights[i], ROWS, (float)i);
    assert_int_equal(stats_of(context).packed_bytes, (WEIGHTS - 1) * BYTES);
    release_tensors(weights + 1, WEIGHTS - 1);
    clf_context_release(context);
}

static void fill_by_map(clf_tensor *tensor, float value)
{
    ASSERT_OK(clf_map(
        tensor->context,
        CLF_MAP(.y = tensor, .expr = CLF_EXPR("0 * x + v", {"x", tensor, 0}, {"v", NULL, value})),
        &error));
}

static void assert_every_write_is_noticed(clf_tensor *w, cl_mem memory, int64_t offset)
{
    clf_context *context = w->context,
                *other = open_context(PORTABLE(.queue = clf_context_queue(context)));
    clf_tensor *ones = TENSOR(context, all(1), SQUARE),
               *alias = TENSOR(context, NULL, CLF_SHAPE(COUNT), .memory = memory, .offset = offset),
               *foreign = TENSOR(other, NULL, CLF_SHAPE(COUNT), .memory = memory, .offset = offset);
    assert_rows_see(w, ROWS, 1);
    ASSERT_OK(clf_gemm(context,
                       CLF_GEMM(.m = SIDE, .n = SIDE, .k = SIDE, .alpha = 1, .c = memory,
                                .c_offset = (size_t)offset, .a = clf_tensor_tile(ones, 0),
                                .b = clf_tensor_tile(ones, 0)),
                       &error));
    assert_rows_see(w, ROWS, SIDE);
    ASSERT_OK(clf_tensor_write(alias, CLF_F32, all(2), COUNT, &error));
    assert_rows_see(w, ROWS, 2);
    fill_by_map(alias, 3);
    assert_rows_see(w, ROWS, 3);
    fill_by_map(foreign, 4);
    assert_rows_see(w, ROWS, 4);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(clEnqueueWriteBuffer(clf_context_queue(context), memory, CL_TRUE,
                                              (size_t)offset * sizeof(float), BYTES,
                                              all((float)(5 + i)), 0, NULL, NULL),
                         CL_SUCCESS);
        ASSERT_OK(clf_tensor_mark_written(i ? alias : w, &error));
        assert_rows_see(w, ROWS, (float)(5 + i));
    }
    RELEASE(ones, alias, foreign);
    clf_context_release(other);
}

static void writes_through_other_tensors_are_noticed(void **state)
{
    (void)state;
    clf_context *context = open_context(PORTABLE(.device = NULL));
    clf_tensor *own = weight(context, 1);
    assert_every_write_is_noticed(own, clf_tensor_tile(own, 0), 0);

    /* A constant in a sub-buffer, written through its parent. */
    clf_tensor *parent =
        TENSOR(context, all(1), CLF_SHAPE((int64_t)2 * COUNT), .storage = CLF_BUFFER);
    cl_mem whole = clf_tensor_tile(parent, 0),
           half = clCreateSubBuffer(whole, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){BYTES, BYTES}, NULL);
    clf_tensor *w = TENSOR(context, NULL, SQUARE, .constant = true, .memory = half),
               *neighbour = TENSOR(context, NULL, SQUARE, .memory = whole);
    assert_every_write_is_noticed(w, whole, COUNT);
    fill_by_map(parent, 7);
    assert_rows_see(w, ROWS, 7);
    const uint64_t packings = stats_of(context).packings;
    fill_by_map(neighbour, 8);
    assert_rows_see(w, ROWS, 7);
    assert_int_equal(stats_of(context).packings, packings);
    ASSERT_FAILS(clf_tensor_mark_written(NULL, &error), CLF_INVALID, "tensor is NULL");
    RELEASE(own, parent, w, neighbour);
    clReleaseMemObject(half);
    clf_context_release(context);
}

static void a_write_to_a_later_tile_is_noticed(void **state)
{
    (void)state;
    clf_context *context = open_context(PORTABLE(.max_alloc = BYTES / 2));
    clf_tensor *w = weight(context, 1);
    assert_int_equal(info_of(w).tile_count, 2);
    assert_rows_see(w, ROWS, 1);
    for (size_t i = 0; i < 2; i++) {
        clf_tensor *tile =
            TENSOR(context, all(2), CLF_SHAPE(COUNT / 2), .memory = clf_tensor_tile(w, i));
        clf_tensor_release(tile);
        const layers once = plan_layers(&w, 1, NULL);
        ASSERT_OK(clf_plan_run(once.plan, NULL, &error));
        clf_plan_release(once.plan);
    }
    assert_rows_see(w, ROWS, 2);
    assert_packs(context, 1, 3);
    clf_tensor_release(w);
    clf_context_release(context);
}

/* The first call, which packs the weight, waits for an event. The second must not. */
static void out_of_order_calls_do_not_wait_for_each_others_packing(void **state)
{
    (void)state;
    clf_context *plain = open_out_of_order(test_context(CONTEXT_DEFAULT));
    if (!plain)
        skip();
    clf_context *context = open_context(PORTABLE(.queue = clf_context_queue(plain)));
    clf_tensor *w = weight(context, 2), *x[2], *y[2];
    for (int i = 0; i < 2; i++) {
        x[i] = rows_of(context, ROWS + i, 1);
        y[i] = rows_of(context, ROWS + i, 0);
    }
    cl_event gate = clCreateUserEvent(opencl_context(context), NULL);
    ASSERT_OK(linear(x[0], w, y[0], &(clf_sync){1, &gate, NULL}, &error));
    ASSERT_OK(linear(x[1], w, y[1], NULL, &error));
    assert_packs(context, 1, 2);
    clSetUserEventStatus(gate, CL_COMPLETE);
    for (int i = 0; i < 2; i++) {
        ASSERT_VALUES(y[i], all(2 * SIDE));
        assert_rows_see(w, ROWS + i, 2);
        RELEASE(x[i], y[i]);
    }
    assert_packs(context, 1, 2);
    clReleaseEvent(gate);
    clf_tensor_release(w);
    clf_context_release(context);
    clf_context_release(plain);
}

/* Any order of calls, runs, writes, releases and large tensors gives what the host expects. */
static void random_histories_stay_right(void **state)
{
    (void)state;
    random_source source = random_start(10);
    clf_tensor *weights[WEIGHTS];
    float values[WEIGHTS];
    clf_context *context = crowded_context(weights, 26);
    for (int i = 0; i < WEIGHTS; i++)
        values[i] = (float)i;
    const layers pair = plan_layers(weights, 2, "a - b"), three = plan_layers(weights, 3, NULL);
    for (int turn = 0; turn < 600; turn++) {
        const int64_t i = random_integer(&source, 0, WEIGHTS - 1),
                      action = random_integer(&source, 0, 9);
        const float fresh = (float)random_integer(&source, -9, 9);
        if (action == 0) {
            ASSERT_OK(clf_tensor_write(weights[i], CLF_F32, all(values[i] = fresh), COUNT, &error));
        } else if (action == 1) {
            clf_tensor *alias = TENSOR(context, all(values[i] = fresh), CLF_SHAPE(COUNT),
                                       .memory = clf_tensor_tile(weights[i], 0));
            clf_tensor_release(alias);
        } else if (action == 2 && i >= 3) {
            clf_tensor_release(weights[i]);
            weights[i] = weight(context, values[i] = fresh);
        } else if (action == 3) {
            clf_tensor_release(TENSOR(context, NULL, CLF_SHAPE(i, COUNT), .storage = CLF_BUFFER));
        } else if (action == 4) {
            assert_layers_give(pair, values[0] - values[1]);
            assert_layers_give(three, values[0] + values[1] + values[2]);
        } else {
            assert_rows_see(weights[i], random_integer(&source, 5, 12), values[i]);
        }
    }
    clf_plan_release(pair.plan);
    clf_plan_release(three.plan);
    release_tensors(weights, WEIGHTS);
    assert_int_equal(stats_of(context).live_bytes, 0);
    clf_context_release(context);
}

int main(void)
{
    test_context(CONTEXT_DEFAULT); /* Keeps the driver loaded. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_copy_serves_every_call_plan_and_use),
        cmocka_unit_test(a_copy_of_several_constants_is_theirs_alone),
        cmocka_unit_test(more_weights_than_kept_plans_are_packed_once),
        cmocka_unit_test(weights_that_fill_the_device_run_unpacked),
        cmocka_unit_test(copies_give_way_to_tensors_and_stay_away),
        cmocka_unit_test(writes_through_other_tensors_are_noticed),
        cmocka_unit_test(a_write_to_a_later_tile_is_noticed),
        cmocka_unit_test(out_of_order_calls_do_not_wait_for_each_others_packing),
        cmocka_unit_test(random_histories_stay_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
