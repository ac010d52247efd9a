/* Ops that go through their operands in order: recurrent layers and non-maximum suppression. */
#include "base/integer.h"
#include "support/planning.h"

static void every_cell_and_direction_is_right(void **state)
{
    (void)state;
    static const struct {
        const char *cell, *direction;
        int64_t gates, steps, batch, hidden;
        bool has_lengths;
        context_kind context;
        clf_dtype dtype;
        clf_storage storage;
    } cases[] = {{"lstm", "both", 4, 9, 5, 37, true, CONTEXT_DEFAULT, CLF_F32, CLF_BUFFER},
                 {"lstm", "forward", 4, 6, 1, 32, false, CONTEXT_DEFAULT, CLF_F16, CLF_BUFFER},
                 {"lstm", "reverse", 4, 4, 7, 50, true, CONTEXT_ALL_PORTABLE, CLF_F32, CLF_BUFFER},
                 {"gru", "both", 3, 5, 9, 20, true, CONTEXT_PORTABLE, CLF_F32, CLF_BUFFER},
                 {"gru", "forward", 3, 3, 2, 80, false, CONTEXT_SMALL_ALLOC, CLF_F32, CLF_BUFFER},
                 {"tanh", "reverse", 1, 8, 3, 3, false, CONTEXT_SMALL_IMAGES, CLF_F32, CLF_IMAGE},
                 {"relu", "forward", 1, 0, 2, 6, false, CONTEXT_DEFAULT, CLF_F32, CLF_BUFFER},
                 {"relu", "both", 1, 5, 11, 16, true, CONTEXT_GROUP_1, CLF_F32, CLF_BUFFER}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const int64_t ways = cases[i].direction[0] == 'b' ? 2 : 1, hidden = cases[i].hidden,
                      width = cases[i].gates * hidden, batch = cases[i].batch;
        clf_graph *graph = new_graph();
        const clf_value operands[] = {
            ADD_INPUT(graph, CLF_SHAPE(cases[i].steps, ways, batch, width), .dtype = cases[i].dtype,
                      .storage = cases[i].storage),
            ADD_INPUT(graph, CLF_SHAPE(ways, width, hidden), .dtype = cases[i].dtype,
                      .constant = i != 3),
            ADD_INPUT(graph, CLF_SHAPE(cases[i].gates == 4 ? 2 : 1, ways, batch, hidden),
                      .dtype = cases[i].dtype),
            ADD_INPUT(graph, CLF_SHAPE(ways, width), .dtype = cases[i].dtype),
            ADD_INPUT(graph, CLF_SHAPE(batch), .dtype = CLF_I32)};
        const clf_value y = ADD_OP(
            graph, "recurrent", .inputs = operands, .input_count = cases[i].has_lengths ? 5 : 4,
            CLF_ATTRS(CLF_TEXT("cell", cases[i].cell), CLF_TEXT("direction", cases[i].direction)),
            .storage = cases[i].storage);
        add_output(graph, y + 1);
        add_output(graph, i % 2 ? y : ADD_MAP(graph, "2 * y + 1", y));
        const size_t launches = COMPARE(graph, .context = test_context(cases[i].context),
                                        .views = i % 3 == 0, .twice = true, .changing = i == 1,
                                        FILLS(RANGE(operands[1], -0.3, 0.3),
                                              RANGE(operands[4], -1, (double)cases[i].steps + 1)))
                                    .launches;
        assert_true(i > 1 || launches == 2);
        clf_graph_release(graph);
    }
}

/* Whole corners give ties at the threshold, and the order has entries that name no box. */
static void suppression_keeps_what_the_reference_does(void **state)
{
    (void)state;
    enum { BOXES = 300 };
    static const context_kind kinds[] = {CONTEXT_DEFAULT, CONTEXT_PORTABLE, CONTEXT_ALL_PORTABLE};
    double corners[2 * BOXES * 4];
    random_source random = random_start(0);
    for (int i = 0; i < COUNT_OF(corners); i++)
        corners[i] = (double)random_integer(&random, 0, 12);
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        clf_graph *graph = new_graph();
        const clf_value boxes = ADD_INPUT(graph, CLF_SHAPE(2, BOXES, 4)),
                        order =
                            ADD_INPUT(graph, CLF_SHAPE(2, i == 2 ? 20 : 3, 500), .dtype = CLF_I64),
                        threshold = ADD_INPUT(graph, CLF_SHAPE(1));
        ADD_OP(graph, "nms", CLF_INPUTS(boxes, order, threshold),
               CLF_ATTRS(CLF_NUMBERS("k", i ? 400 : 20)));
        COMPARE(graph, .context = test_context(kinds[i]), .views = true, .exact = true,
                FILLS(DATA(boxes, corners), RANGE(order, -20, BOXES + 20),
                      RANGE(threshold, 1.0 / (2 + i), 1.0 / (2 + i))));
        clf_graph_release(graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cell_and_direction_is_right),
        cmocka_unit_test(suppression_keeps_what_the_reference_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
