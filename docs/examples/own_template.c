/* Registers sharpen.cl, fuses a clamp into it and runs it once. Takes the template's path. */
#include <clfuse/clfuse.h>

#include <stdio.h>

enum { PIXELS = 12 };

static clf_status build_graph(clf_graph *graph, const char *file, clf_value *x, clf_value *y,
                              clf_error *error)
{
    clf_value sharp;
    if (clf_graph_input(graph, "x", CLF_TENSOR(CLF_SHAPE(1, 1, 3, 4)), x, error) ||
        clf_graph_op(graph,
                     CLF_OP("template", CLF_INPUTS(*x),
                            CLF_ATTRS(CLF_TEXT("file", file), CLF_NUMBERS("shape", 1, 1, 3, 4),
                                      CLF_TEXT("reads", "[i0, i1, i2+-1, i3+-1]"))),
                     &sharp, error) ||
        clf_graph_op(
            graph, CLF_OP("map", CLF_INPUTS(sharp), CLF_ATTRS(CLF_TEXT("expr", "clamp(s, 0, 20)"))),
            y, error))
        return error->status;
    return clf_graph_output(graph, *y, error);
}

int main(int argc, char **argv)
{
    const char *file = argc > 1 ? argv[1] : "docs/examples/sharpen.cl";
    float pixels[PIXELS] = {1, 2, 3, 4, 5, 9, 7, 8, 0, 1, 6, 2};
    clf_context *context = NULL;
    clf_graph *graph = NULL;
    clf_plan *plan = NULL;
    clf_tensor *in, *out;
    clf_value x = 0, y = 0;
    clf_error error;
    const bool failed =
        clf_context_create(NULL, &context, &error) || clf_graph_create(&graph, &error) ||
        build_graph(graph, file, &x, &y, &error) ||
        clf_plan_create(context, graph, NULL, &plan, &error) ||
        clf_plan_tensor(plan, x, &in, &error) || clf_plan_tensor(plan, y, &out, &error) ||
        clf_tensor_write(in, CLF_F32, pixels, PIXELS, &error) || clf_plan_run(plan, NULL, &error) ||
        clf_tensor_read(out, CLF_F32, pixels, PIXELS, &error);
    if (failed)
        (void)fprintf(stderr, "%s\n", error.message);
    for (int i = 0; i < PIXELS && !failed; i++)
        printf("%3g%c", pixels[i], i % 4 == 3 ? '\n' : ' ');
    clf_plan_release(plan);
    clf_graph_release(graph);
    clf_context_release(context);
    return failed || pixels[4] != 10 || pixels[5] != 20;
}
