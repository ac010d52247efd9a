/* A graph that is compiled once and run three times: a running average that stays on the device. */
#include <clfuse/clfuse.h>

#include <stdio.h>

typedef struct average {
    clf_value mean, rate, sample;
} average;

static clf_status build(clf_graph *graph, average *v, clf_error *error)
{
    clf_value next;
    if (clf_graph_input(graph, "mean", CLF_TENSOR(CLF_SHAPE(2)), &v->mean, error) ||
        clf_graph_input(graph, "sample", CLF_TENSOR(CLF_SHAPE(2)), &v->sample, error) ||
        clf_graph_scalar(graph, "rate", &v->rate, error) ||
        clf_graph_op(graph,
                     CLF_OP("map", CLF_INPUTS(v->mean, v->rate, v->sample),
                            CLF_ATTRS(CLF_TEXT("expr", "m + r * (s - m)"))),
                     &next, error))
        return error->status;
    return clf_graph_update(graph, v->mean, next, error);
}

static clf_status run(clf_plan *plan, const average *v, float *result, clf_error *error)
{
    const float zeros[2] = {0}, samples[3][2] = {{4, 8}, {8, 16}, {3, 0}};
    clf_tensor *mean, *sample;
    if (clf_plan_tensor(plan, v->mean, &mean, error) ||
        clf_plan_tensor(plan, v->sample, &sample, error) ||
        clf_tensor_write(mean, CLF_F32, zeros, 2, error))
        return error->status;
    for (int step = 0; step < 3; step++)
        if (clf_tensor_write(sample, CLF_F32, samples[step], 2, error) ||
            clf_plan_set_scalar(plan, v->rate, step ? 0.5F : 1, error) ||
            clf_plan_run(plan, NULL, error))
            return error->status;
    return clf_tensor_read(mean, CLF_F32, result, 2, error);
}

int main(void)
{
    clf_context *gpu = NULL;
    clf_graph *graph = NULL;
    clf_plan *plan = NULL;
    average values = {0};
    float mean[2] = {0};
    clf_error error;
    const bool failed = clf_context_create(NULL, &gpu, &error) ||
                        clf_graph_create(&graph, &error) || build(graph, &values, &error) ||
                        clf_plan_create(gpu, graph, NULL, &plan, &error) ||
                        run(plan, &values, mean, &error);
    if (failed)
        (void)fprintf(stderr, "%s\n", error.message);
    else
        printf("%g %g\n", mean[0], mean[1]);
    clf_plan_release(plan);
    clf_graph_release(graph);
    clf_context_release(gpu);
    return failed || mean[0] != 4.5F || mean[1] != 6;
}
