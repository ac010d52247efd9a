/* Which ops run as one launch, and that they then give the right values. */
#include "base/integer.h"
#include "base/text.h"
#include "runtime/context.h"
#include "support/planning.h"
#include "support/tensors.h"

static clf_value matrix(clf_graph *graph)
{
    return ADD_INPUT(graph, CLF_SHAPE(24, 24));
}

static clf_value weights(clf_graph *graph)
{
    return ADD_INPUT(graph, CLF_SHAPE(24, 24), .constant = true);
}

static clf_value product(clf_graph *graph, clf_value a, clf_value b)
{
    return ADD_OP(graph, "matmul", CLF_INPUTS(a, b));
}

static clf_value transposed(clf_graph *graph, clf_value x)
{
    return ADD_OP(graph, "transpose", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("perm", 1, 0)));
}

static void update(clf_graph *graph, clf_value input, clf_value next)
{
    ASSERT_OK(clf_graph_update(graph, input, next, &error));
}

static int launches_on(clf_graph *graph, plan_options options)
{
    schedule planned = plan_for(graph, &options);
    const int launches = count_step_launches(&planned);
    clf_arena_free(&planned.pool);
    return launches;
}

/* Checks the launches of a step on three kinds of device, and the values on this one. */
static void check_and_release(clf_graph *graph, int launches)
{
    assert_int_equal(launches_on(graph, options_of_cpu()), launches);
    assert_int_equal(launches_on(graph, options_of_phone()), launches);
    assert_int_equal(launches_on(graph, options_of_h100()), launches);
    COMPARE(graph, .seed = 1);
    clf_graph_release(graph);
}

static void a_chain_with_broadcasts_and_scalars_is_free(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = matrix(graph), row = ADD_INPUT(graph, CLF_SHAPE(24));
    const clf_value column = ADD_INPUT(graph, CLF_SHAPE(24, 1), .dtype = CLF_F16);
    clf_value y = ADD_MAP(graph, "p + row", product(graph, x, x), row);
    y = ADD_MAP(graph, "column * y * y", column, y);
    add_output(graph, ADD_MAP(graph, "y * rate - x", y, add_scalar(graph), x));
    assert_int_equal(COMPARE(graph, .plan = CLF_PLAN(.no_fuse = true)).launches, 4);
    check_and_release(graph, 1);
}

static void values_needed_elsewhere_are_stored_too(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = matrix(graph), p = add_output(graph, product(graph, x, x));
    const clf_value q = ADD_MAP(graph, "relu(p)", p);
    add_output(graph, ADD_MAP(graph, "q - p", q, p));
    add_output(graph, product(graph, q, x));
    check_and_release(graph, 2);
}

static void later_maps_see_an_output_as_it_is_stored(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = matrix(graph);
    const clf_value coarse =
        add_output(graph, ADD_OP(graph, "map", CLF_INPUTS(x), CLF_ATTRS(CLF_TEXT("expr", "x")),
                                 .dtype = CLF_BF16));
    add_output(graph, ADD_MAP(graph, "x - coarse", x, coarse));
    assert_int_equal(COMPARE(graph, .exact = true).launches, 1);
    clf_graph_release(graph);
}

static void a_map_that_changes_the_shape_runs_apart(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = matrix(graph);
    ADD_MAP(graph, "p + more", product(graph, x, x), ADD_INPUT(graph, CLF_SHAPE(3, 1, 1)));
    check_and_release(graph, 2);
}

static void a_diamond_makes_no_cycle(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = matrix(graph), p = product(graph, x, x);
    const clf_value largest = ADD_OP(graph, "reduce", CLF_INPUTS(p),
                                     CLF_ATTRS(CLF_TEXT("kind", "max"), CLF_NUMBERS("axes", 0)));
    ADD_MAP(graph, "p - largest", p, largest);
    check_and_release(graph, 3);

    /* Each map could join either product, but not so that each product waits for the other. */
    graph = new_graph();
    const clf_value a = matrix(graph), b = matrix(graph);
    const clf_value ab = product(graph, a, b), ba = product(graph, b, a);
    add_output(graph, ADD_MAP(graph, "ab + back", ab, transposed(graph, ba)));
    add_output(graph, ADD_MAP(graph, "ba + back", ba, transposed(graph, ab)));
    check_and_release(graph, 3);
}

static void an_operand_that_comes_later_is_computed_first(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = matrix(graph), p = product(graph, x, x);
    const clf_value row = ADD_MAP(graph, "exp(row)", ADD_INPUT(graph, CLF_SHAPE(24)));
    ADD_MAP(graph, "p + row", p, row);
    check_and_release(graph, 2);
}

static void dead_ops_and_views_cost_nothing(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = matrix(graph), back = transposed(graph, x);
    ADD_MAP(graph, "exp(p)", product(graph, back, x));
    const clf_value row = ADD_OP(graph, "slice", CLF_INPUTS(back),
                                 CLF_ATTRS(CLF_NUMBERS("axis", 0), CLF_NUMBERS("start", -1)));
    add_output(graph, ADD_MAP(graph, "back * row + x", back, row, x));
    check_and_release(graph, 1);
}

static void views_and_inputs_can_be_outputs(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value back = add_output(graph, transposed(graph, add_output(graph, matrix(graph))));
    add_output(graph,
               ADD_OP(graph, "reshape", CLF_INPUTS(back), CLF_ATTRS(CLF_NUMBERS("shape", -1))));
    COMPARE(graph, .exact = true, .views = true);
    clf_graph_release(graph);
}

static void constants_are_folded_once(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value w = weights(graph);
    const clf_value folded = ADD_MAP(graph, "relu(p)", product(graph, w, w));
    const clf_value y = add_output(graph, ADD_MAP(graph, "folded + x", folded, matrix(graph)));
    schedule planned = plan_for(graph, (plan_options[]){options_of_cpu()});
    assert_int_equal(count_labelled(&planned, "matmul"), 0);
    clf_arena_free(&planned.pool);

    clf_plan *plan;
    clf_tensor *tensor;
    float values[24 * 24] = {0};
    ASSERT_OK(clf_plan_create(test_context(CONTEXT_DEFAULT), graph, NULL, &plan, &error));
    ASSERT_OK(clf_plan_tensor(plan, y - 1, &tensor, &error));
    ASSERT_OK(clf_tensor_write(tensor, CLF_F32, values, COUNT_OF(values), &error));
    for (int corner = 2; corner < 4; corner++) {
        values[0] = (float)corner;
        ASSERT_OK(clf_plan_tensor(plan, w, &tensor, &error));
        ASSERT_OK(clf_tensor_write(tensor, CLF_F32, values, COUNT_OF(values), &error));
        ASSERT_OK(clf_plan_run(plan, NULL, &error));
        ASSERT_OK(clf_plan_tensor(plan, y, &tensor, &error));
        values[0] *= values[0];
        ASSERT_VALUES(tensor, values);
    }
    clf_plan_release(plan);
    check_and_release(graph, 1);
}

static void integers_keep_all_their_bits(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(24, 24), .dtype = CLF_I32);
    const clf_value halves =
        ADD_OP(graph, "slice", CLF_INPUTS(transposed(graph, x)),
               CLF_ATTRS(CLF_NUMBERS("axis", 0), CLF_NUMBERS("start", 1), CLF_NUMBERS("step", 2)));
    const clf_value flat =
        ADD_OP(graph, "reshape", CLF_INPUTS(halves), CLF_ATTRS(CLF_NUMBERS("shape", 24, 12)));
    update(graph, x,
           ADD_OP(graph, "concat", CLF_INPUTS(flat, flat), CLF_ATTRS(CLF_NUMBERS("axis", 1))));
    add_output(graph, ADD_MAP(graph, "flat > 0", flat));
    COMPARE(graph, .exact = true, FILLS(RANGE(x, INT32_MIN, INT32_MAX)));
    clf_graph_release(graph);
}

static void updates_happen_all_at_once(void **state)
{
    (void)state;
    for (clf_storage storage = CLF_BUFFER; storage <= CLF_IMAGE; storage++) {
        clf_graph *graph = new_graph();
        clf_value held[4];
        for (int i = 0; i < COUNT_OF(held); i++)
            held[i] = ADD_INPUT(graph, CLF_SHAPE(24, 24), .storage = storage);
        update(graph, held[0], held[1]);
        update(graph, held[1], held[0]);
        update(graph, held[2], transposed(graph, held[2]));
        update(graph, held[3], held[3]);
        COMPARE(graph, .exact = true);
        clf_graph_release(graph);
    }
}

/* y = 2 * y + x in place, while another output still needs the old y if `read_later`. */
static void check_in_place(clf_storage storage, bool read_later)
{
    clf_context *context = test_context(CONTEXT_DEFAULT);
    const clf_tensor_params *four = CLF_TENSOR(CLF_SHAPE(4), .storage = storage);
    clf_graph *graph = new_graph();
    const clf_value y = add_input(graph, four), x = add_input(graph, four);
    const clf_value next = add_output(graph, ADD_MAP(graph, "2 * y + x", y, x));
    const clf_value sum =
        ADD_OP(graph, "reduce", CLF_INPUTS(next), CLF_ATTRS(CLF_TEXT("kind", "sum")));
    const clf_value later = add_output(graph, ADD_MAP(graph, "old + sum", read_later ? y : x, sum));
    clf_tensor *both = make_tensor(context, four, FLOATS(1, 2, 3, 4));
    clf_tensor *ones = make_tensor(context, four, FLOATS(1, 1, 1, 1)), *result;
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(context, graph, NULL, &plan, &error));
    ASSERT_OK(clf_plan_bind(plan, y, both, &error));
    ASSERT_OK(clf_plan_bind(plan, next, both, &error));
    ASSERT_OK(clf_plan_bind(plan, x, ones, &error));
    ASSERT_OK(clf_plan_run(plan, NULL, &error));
    ASSERT_OK(clf_plan_tensor(plan, later, &result, &error));
    ASSERT_VALUES(both, FLOATS(3, 5, 7, 9));
    ASSERT_VALUES(result, read_later ? FLOATS(25, 26, 27, 28) : FLOATS(25, 25, 25, 25));
    size_t launches;
    ASSERT_OK(clf_plan_launch_count(plan, &launches, &error));
    assert_int_equal(launches, storage == CLF_BUFFER && !read_later ? 3 : 4);
    clf_plan_release(plan);
    RELEASE(both, ones);
    clf_graph_release(graph);
}

static void an_output_can_replace_its_operand(void **state)
{
    (void)state;
    check_in_place(CLF_BUFFER, false);
    check_in_place(CLF_BUFFER, true);
    check_in_place(CLF_IMAGE, false);
}

static void the_least_and_the_greatest_rank(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value one =
        ADD_MAP(graph, "a * b", ADD_INPUT(graph, .storage = CLF_IMAGE), add_scalar(graph));
    const clf_value six =
        ADD_OP(graph, "transpose", CLF_INPUTS(ADD_INPUT(graph, CLF_SHAPE(2, 3, 1, 5, 2, 7))),
               CLF_ATTRS(CLF_NUMBERS("perm", 5, 3, 1, 0, 2, 4)));
    add_output(graph, ADD_MAP(graph, "six + one", six, add_output(graph, one)));
    check_and_release(graph, 2);
}

static void empty_tensors_launch_nothing(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value none = ADD_INPUT(graph, CLF_SHAPE(0, 24));
    const clf_value y = ADD_MAP(graph, "p + 1", product(graph, none, matrix(graph)));
    add_output(graph, transposed(graph, y));
    update(graph, none, y);
    check_and_release(graph, 0);
}

/* A product, then one expression with `count` more operands, whose order matters. */
static clf_graph *long_epilogue(int count, clf_storage storage)
{
    clf_graph *graph = new_graph();
    clf_value *inputs = test_calloc((size_t)count + 1, sizeof *inputs);
    inputs[0] = product(graph, matrix(graph), matrix(graph));
    text formula = {0};
    clf_text_add(&formula, "p");
    for (int i = 1; i <= count; i++) {
        inputs[i] = ADD_INPUT(graph, CLF_SHAPE(24), .storage = storage);
        clf_text_format(&formula, i % 2 ? " - x%d" : " * x%d", i);
    }
    ADD_OP(graph, "map", .inputs = inputs, .input_count = (size_t)count + 1,
           CLF_ATTRS(CLF_TEXT("expr", clf_text_string(&formula))));
    clf_text_free(&formula);
    test_free(inputs);
    return graph;
}

static void an_epilogue_with_too_many_operands_is_split(void **state)
{
    (void)state;
    clf_graph *graph = long_epilogue(300, CLF_STORAGE_AUTO);
    assert_in_range(launches_on(graph, options_of_phone()), 300 / 8, 150);
    assert_in_range(launches_on(graph, options_of_h100()), 2, 5);
    const bool may_fit = test_context(CONTEXT_DEFAULT)->session->limits.max_argument_bytes > 2400;
    assert_in_range(COMPARE(graph, .seed = 1).launches, may_fit ? 1 : 2, 12);
    clf_graph_release(graph);

    /* The arguments would fit, but a launch reads only 8 images. */
    graph = long_epilogue(9, CLF_IMAGE);
    plan_options phone = options_of_phone();
    phone.limits.max_argument_bytes = 1024;
    assert_in_range(launches_on(graph, phone), 2, 5);
    clf_graph_release(graph);
}

static void a_chain_with_too_many_operands_is_split(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    clf_value y = matrix(graph);
    for (int i = 0; i < 100; i++) {
        y = ADD_MAP(graph, "y * x + z", y, matrix(graph), matrix(graph));
        if (i % 3 == 0)
            add_output(graph, y);
    }
    assert_in_range(launches_on(graph, options_of_phone()), 200 / 8, 100);
    assert_in_range(launches_on(graph, options_of_cpu()), 2, 8);
    clf_graph_release(graph);
}

static void an_operand_that_many_maps_read_counts_once(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = matrix(graph);
    clf_value y = product(graph, x, x);
    for (int i = 0; i < 200; i++)
        y = ADD_MAP(graph, "y + x", y, x);
    assert_int_equal(launches_on(graph, options_of_phone()), 1);
    clf_graph_release(graph);
}

/* Fusion counts on two arguments a tensor, and images take three. */
static void a_fused_chain_that_does_not_fit_runs_in_halves(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value first = ADD_MAP(graph, "x + 1", matrix(graph));
    clf_value y = first;
    for (int i = 0; i < 44; i++) {
        y = ADD_MAP(graph, "x - y", ADD_INPUT(graph, CLF_SHAPE(24), .storage = CLF_IMAGE), y);
        if (i % 20 == 5)
            add_output(graph, y);
    }
    add_output(graph, ADD_MAP(graph, "y * first", y, first));
    assert_int_equal(launches_on(graph, options_of_cpu()), 2);
    COMPARE(graph, .seed = 1);
    clf_graph_release(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_with_broadcasts_and_scalars_is_free),
        cmocka_unit_test(values_needed_elsewhere_are_stored_too),
        cmocka_unit_test(later_maps_see_an_output_as_it_is_stored),
        cmocka_unit_test(a_map_that_changes_the_shape_runs_apart),
        cmocka_unit_test(a_diamond_makes_no_cycle),
        cmocka_unit_test(an_operand_that_comes_later_is_computed_first),
        cmocka_unit_test(dead_ops_and_views_cost_nothing),
        cmocka_unit_test(views_and_inputs_can_be_outputs),
        cmocka_unit_test(constants_are_folded_once),
        cmocka_unit_test(integers_keep_all_their_bits),
        cmocka_unit_test(updates_happen_all_at_once),
        cmocka_unit_test(an_output_can_replace_its_operand),
        cmocka_unit_test(the_least_and_the_greatest_rank),
        cmocka_unit_test(empty_tensors_launch_nothing),
        cmocka_unit_test(an_epilogue_with_too_many_operands_is_split),
        cmocka_unit_test(a_chain_with_too_many_operands_is_split),
        cmocka_unit_test(an_operand_that_many_maps_read_counts_once),
        cmocka_unit_test(a_fused_chain_that_does_not_fit_runs_in_halves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
