/* Tunes a product, and prints what was measured. */
#include <clfuse/clfuse.h>

#include <stdio.h>

static void print_candidate(const clf_candidate *tried, void *user)
{
    (void)user;
    if (tried->verdict == CLF_VERDICT_RIGHT)
        printf("%s: %.1f us%s\n", tried->name, tried->time_us, tried->is_winner ? ", wins" : "");
    else
        printf("%s is refused: %s\n", tried->name, tried->reason);
}

int main(void)
{
    clf_error error;
    clf_context *context = NULL;
    clf_graph *graph = NULL;
    clf_plan *plan = NULL;
    clf_value a, b, y;
    /* With no cache folder the winners last only as long as the context. */
    const bool failed =
        clf_context_create(CLF_CONTEXT(.cache_dir = ""), &context, &error) ||
        clf_graph_create(&graph, &error) ||
        clf_graph_input(graph, "a", CLF_TENSOR(CLF_SHAPE(96, 64)), &a, &error) ||
        clf_graph_input(graph, "b", CLF_TENSOR(CLF_SHAPE(64, 80)), &b, &error) ||
        clf_graph_op(graph, CLF_OP("matmul", CLF_INPUTS(a, b)), &y, &error) ||
        clf_graph_output(graph, y, &error) ||
        clf_plan_create(context, graph, NULL, &plan, &error) ||
        clf_plan_tune(plan, CLF_TUNE(.candidates = 2, .report = print_candidate), &error);
    if (failed)
        (void)fprintf(stderr, "%s\n", error.message);
    clf_plan_release(plan);
    clf_graph_release(graph);
    clf_context_release(context);
    return failed;
}
