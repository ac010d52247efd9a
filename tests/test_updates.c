/* Updates are written in place wherever nothing needs the old contents later. */
#include "runtime/context.h"
#include "support/planning.h"
#include "support/tensors.h"

enum { SIDE = 24 };
#define SQUARE CLF_SHAPE(SIDE, SIDE), .storage = CLF_BUFFER

static clf_value update(clf_graph *graph, clf_value input, clf_value next)
{
    ASSERT_OK(clf_graph_update(graph, input, next, &error));
    return next;
}

static int count_copies(clf_graph *graph, plan_options options)
{
    schedule planned = plan_for(graph, &options);
    const int copies = count_labelled(&planned, "update");
    clf_arena_free(&planned.pool);
    return copies;
}

/* Takes over the graph, which has an output. */
static void check(clf_graph *graph, int copies)
{
    assert_int_equal(count_copies(graph, options_of_cpu()), copies);
    assert_int_equal(count_copies(graph, options_of_h100()), copies);
    COMPARE(graph, .views = true);
    clf_graph_release(graph);
}

static clf_value add_sum(clf_graph *graph, clf_value x)
{
    return add_output(graph,
                      ADD_OP(graph, "reduce", CLF_INPUTS(x), CLF_ATTRS(CLF_TEXT("kind", "sum"))));
}

static clf_value add_transpose(clf_graph *graph, clf_value x)
{
    return ADD_OP(graph, "transpose", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("perm", 1, 0)));
}

static void an_optimiser_step_is_one_launch(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, SQUARE), w = ADD_INPUT(graph, SQUARE),
                    m = ADD_INPUT(graph, SQUARE), v = ADD_INPUT(graph, SQUARE);
    const clf_value g = ADD_OP(graph, "matmul", CLF_INPUTS(x, x));
    const clf_value next_m = update(graph, m, ADD_MAP(graph, "0.9 * m + 0.1 * g", m, g));
    const clf_value next_v = update(graph, v, ADD_MAP(graph, "abs(v) + g * g", v, g));
    add_output(graph, update(graph, w, ADD_MAP(graph, "w - m / sqrt(v + 1)", w, next_m, next_v)));
    add_output(graph, next_m);
    assert_int_equal(COMPARE(graph, .seed = 1).launches, 1);
    check(graph, 0);
}

static void an_update_waits_for_later_readers(void **state)
{
    (void)state;
    for (int through_view = 0; through_view < 2; through_view++) {
        clf_graph *graph = new_graph();
        const clf_value w = ADD_INPUT(graph, SQUARE),
                        seen = through_view ? add_transpose(graph, w) : w;
        update(graph, w, ADD_MAP(graph, "w + 1", w));
        add_sum(graph, seen);
        check(graph, 0);
    }
}

static void later_ops_read_the_new_contents(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value w = ADD_INPUT(graph, SQUARE), twin = ADD_INPUT(graph, SQUARE);
    const clf_value next = update(graph, w, ADD_MAP(graph, "w + 1", w));
    update(graph, twin, next);
    add_sum(graph, next);
    check(graph, 1);
}

static void old_contents_that_are_still_needed_stay(void **state)
{
    (void)state;
    for (int way = 0; way < 5; way++) {
        clf_graph *graph = new_graph();
        const clf_value w = ADD_INPUT(graph, SQUARE), x = ADD_INPUT(graph, SQUARE);
        const clf_value next = way == 0   ? ADD_OP(graph, "matmul", CLF_INPUTS(w, x))
                               : way == 1 ? ADD_MAP(graph, "w + t", w, add_transpose(graph, w))
                                          : ADD_MAP(graph, "w + x", w, x);
        update(graph, w, next);
        if (way == 2)
            update(graph, x, w);
        if (way == 3)
            update(graph, x, add_transpose(graph, w));
        add_sum(graph, way == 4 ? ADD_OP(graph, "matmul", CLF_INPUTS(next, w)) : next);
        /* Where x takes the old w, that is first set aside. */
        check(graph, way == 2 || way == 3 ? 3 : 1);
    }
}

static void an_image_is_written_in_place_only_if_it_is_not_read(void **state)
{
    (void)state;
    for (int reads = 0; reads < 2; reads++) {
        clf_graph *graph = new_graph();
        const clf_value w = ADD_INPUT(graph, CLF_SHAPE(SIDE, SIDE), .storage = CLF_IMAGE),
                        x = ADD_INPUT(graph, SQUARE);
        add_sum(graph, w);
        update(graph, w, ADD_MAP(graph, "x + 1", reads ? w : x));
        check(graph, reads);
    }
}

static void a_later_result_of_an_op_can_be_an_update(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, SQUARE), gamma = ADD_INPUT(graph, CLF_SHAPE(SIDE)),
                    kept = ADD_INPUT(graph, CLF_SHAPE(SIDE)),
                    read = ADD_INPUT(graph, CLF_SHAPE(SIDE));
    const clf_value dx = ADD_OP(graph, "layer_norm_grad", CLF_INPUTS(x, x, gamma));
    update(graph, kept, dx + 1);
    update(graph, read, dx + 2);
    add_output(graph, ADD_MAP(graph, "dx + read", dx, read));
    check(graph, 1);
}

/* Too many operands for one launch split the maps, and the second half reads the old state. */
static void maps_that_are_split_see_the_old_contents(void **state)
{
    (void)state;
    enum { OPERANDS = 12 };
    clf_graph *graph = new_graph();
    const clf_value w = ADD_INPUT(graph, CLF_SHAPE(300, 300), .storage = CLF_BUFFER);
    clf_value y = update(graph, w, ADD_MAP(graph, "w + 1", w));
    for (int i = 0; i < OPERANDS; i++)
        y = ADD_MAP(graph, "y + t", y, ADD_INPUT(graph, CLF_SHAPE(300, 300), .storage = CLF_IMAGE));
    add_output(graph, ADD_MAP(graph, "y * w", y, w));
    clf_context *context = open_context(CLF_CONTEXT(.device = NULL));
    context->session->limits.max_read_images = 8;
    assert_true(COMPARE(graph, .context = context).launches > 1);
    clf_context_release(context);
    clf_graph_release(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_optimiser_step_is_one_launch),
        cmocka_unit_test(an_update_waits_for_later_readers),
        cmocka_unit_test(later_ops_read_the_new_contents),
        cmocka_unit_test(old_contents_that_are_still_needed_stay),
        cmocka_unit_test(an_image_is_written_in_place_only_if_it_is_not_read),
        cmocka_unit_test(a_later_result_of_an_op_can_be_an_update),
        cmocka_unit_test(maps_that_are_split_see_the_old_contents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
