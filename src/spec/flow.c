#include "spec/flow.h"

#include "base/text.h"

static clf_status refuse_sizes(const char *formula, const clf_graph *graph, clf_error *error)
{
    text sizes = {0};
    for (int i = 0; i < graph->size_count; i++)
        if (clf_formula_mentions(formula, graph->sizes[i].name))
            clf_text_format(&sizes, "%s%s is %" PRId64, sizes.length ? " and " : "",
                            graph->sizes[i].name, graph->sizes[i].value);
    const clf_status status = INVALID(error, "the model requires %.500s, but %.1000s", formula,
                                      sizes.length ? sizes.data : "that never holds");
    clf_text_free(&sizes);
    return status;
}

clf_status clf_flow_require(const flow_step *step, const clf_graph *graph, clf_error *error)
{
    clf_attr holds;
    TRY(clf_graph_work_out(graph, step->formula, &holds, error));
    return holds.numbers[0] != 0 ? CLF_OK : refuse_sizes(step->formula, graph, error);
}

clf_status clf_flow_require_first(const flow *steps, const clf_graph *graph, clf_error *error)
{
    for (int i = 0; i < steps->step_count && steps->steps[i].kind == FLOW_REQUIRE; i++)
        TRY(clf_flow_require(&steps->steps[i], graph, error));
    return CLF_OK;
}
