/* Loads an op-spec, gives it an input, runs two steps and reads the output. */
#include <clfuse/clfuse.h>

#include <stdio.h>

int main(void)
{
    const float x[3] = {4, 8, 4};
    float y[2] = {0};
    clf_context *context = NULL;
    clf_spec *spec = NULL;
    clf_model *model = NULL;
    clf_error error;
    const bool failed =
        clf_context_create(NULL, &context, &error) ||
        clf_spec_load(CLF_SPEC(.path = "docs/examples/momentum.json"), &spec, &error) ||
        clf_model_create(context, spec, NULL, &model, &error) ||
        clf_model_set(model, "x", CLF_F32, x, 3, &error) || clf_model_run(model, NULL, &error) ||
        clf_model_run(model, NULL, &error) || clf_model_get(model, 0, CLF_F32, y, 2, &error);
    if (failed)
        puts(error.message);
    else
        printf("%g %g\n", y[0], y[1]);
    clf_model_release(model);
    clf_spec_release(spec);
    clf_context_release(context);
    return failed || y[0] != 6 || y[1] != 3;
}
