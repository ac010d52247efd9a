#include "fuzz.h"

#include "spec/spec.h"

static void use(const clf_spec *spec)
{
    clf_spec_info info = {.size = sizeof info};
    require(clf_spec_describe(spec, &info, NULL) == CLF_OK);
    for (int i = 0; i < spec->input_count; i++) {
        const graph_value *value = &spec->graph->values[spec->inputs[i].value];
        make_data(&spec->inputs[i].data, &value->shape, value->dtype);
    }
    for (int i = 0; i < spec->output_count; i++) {
        const graph_value *value = &spec->graph->values[spec->outputs[i].value];
        make_data(&spec->outputs[i].expected, &value->shape, value->dtype);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const fuzz_file file = as_file(data, size);
    clf_spec *spec;
    clf_error error;
    if (clf_spec_load(CLF_SPEC(.path = file.path), &spec, &error) == CLF_OK)
        use(spec);
    clf_spec_release(spec);
    (void)fclose(file.stream);
    return 0;
}
