/* The ready contexts and the short graph builders of compare.h. */
#include "support/compare.h"

clf_context *test_context(context_kind kind)
{
    enum { IMAGE = 16, ALLOC = 65536, GROUP = 48 };
    static const clf_context_params settings[CONTEXT_KINDS] = {
        [CONTEXT_PORTABLE] = {.core = CLF_CORE_PORTABLE},
        [CONTEXT_SMALL_IMAGES] = {.max_image = IMAGE},
        [CONTEXT_SMALL_ALLOC] = {.max_alloc = ALLOC},
        [CONTEXT_GROUP_1] = {.max_work_group = 1},
        [CONTEXT_GROUP_48] = {.max_work_group = GROUP},
        [CONTEXT_ALL_LIMITS] = {.max_image = IMAGE, .max_alloc = ALLOC, .max_work_group = GROUP},
        [CONTEXT_ALL_PORTABLE] = {.core = CLF_CORE_PORTABLE,
                                  .max_image = IMAGE,
                                  .max_alloc = ALLOC,
                                  .max_work_group = GROUP},
    };
    static clf_context *contexts[CONTEXT_KINDS];
    if (!contexts[kind]) {
        clf_context_params params = settings[kind];
        params.size = sizeof params;
        ASSERT_OK(clf_context_create(&params, &contexts[kind], &error));
    }
    return contexts[kind];
}

clf_graph *new_graph(void)
{
    clf_graph *graph = NULL;
    ASSERT_OK(clf_graph_create(&graph, &error));
    return graph;
}

clf_value add_input(clf_graph *graph, const clf_tensor_params *params)
{
    clf_value value = 0;
    ASSERT_OK(clf_graph_input(graph, NULL, params, &value, &error));
    return value;
}

clf_value add_scalar(clf_graph *graph)
{
    clf_value value = 0;
    ASSERT_OK(clf_graph_scalar(graph, NULL, &value, &error));
    return value;
}

clf_value add_op(clf_graph *graph, const clf_op_params *params)
{
    clf_value results[CLF_MAX_RESULTS] = {0};
    ASSERT_OK(clf_graph_op(graph, params, results, &error));
    return results[0];
}

clf_value add_output(clf_graph *graph, clf_value value)
{
    ASSERT_OK(clf_graph_output(graph, value, &error));
    return value;
}
