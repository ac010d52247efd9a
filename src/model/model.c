/* Running an op-spec on a context. */
#include "model/model.h"

#include "base/params.h"
#include "model/upload.h"

#include <math.h>
#include <stdlib.h>

static clf_status open_model(clf_model *model, clf_context *context, const clf_plan_params *params,
                             clf_error *error)
{
    const clf_spec *spec = model->spec;
    READ_PARAMS(clf_plan_params, own, params, error);
    own.math = own.math ? own.math : spec->math;
    own.storage = own.storage ? own.storage : spec->storage;
    model->inputs = ARENA_NEW(&model->pool, input_state, spec->input_count);
    model->verdicts = ARENA_NEW(&model->pool, verdict, spec->output_count);
    TRY_ALLOC(model->inputs && model->verdicts, error);
    return clf_plan_create(context, spec->graph, &own, &model->plan, error);
}

clf_status clf_model_create(clf_context *context, clf_spec *spec, const clf_plan_params *params,
                            clf_model **model, clf_error *error)
{
    REQUIRE(model, error);
    *model = NULL;
    REQUIRE(spec, error);
    clf_model *made = calloc(1, sizeof *made);
    TRY_ALLOC(made, error);
    atomic_fetch_add(&spec->references, 1);
    made->spec = spec;
    RETURN_MADE(open_model(made, context, params, error), made, model, clf_model_release);
}

void clf_model_release(clf_model *model)
{
    if (!model)
        return;
    clf_plan_release(model->plan);
    clf_spec_release(model->spec);
    clf_arena_free(&model->pool);
    clf_arena_free(&model->texts);
    free(model);
}

clf_plan *clf_model_plan(clf_model *model)
{
    return model ? model->plan : NULL;
}

clf_status clf_model_resize(clf_model *model, const clf_size *sizes, size_t count, clf_error *error)
{
    REQUIRE(model, error);
    TRY(clf_plan_resize(model->plan, sizes, count, error));
    for (int i = 0; i < model->spec->input_count; i++)
        if (!model->plan->bindings[i + 1].tensor)
            model->inputs[i] = INPUT_EMPTY;
    model->loaded = false;
    model->has_run &= model->plan->complete;
    return CLF_OK;
}

clf_status clf_model_require_own_sizes(const clf_model *model, clf_error *error)
{
    const clf_graph *graph = model->plan->graph;
    for (int i = 0; i < graph->size_count; i++)
        if (graph->sizes[i].value != model->spec->graph->sizes[i].value)
            return INVALID(error,
                           "the model's %.200s is not the spec's; load the spec with that size",
                           graph->sizes[i].name);
    return CLF_OK;
}

clf_status clf_model_tensor(clf_model *model, const char *name, clf_tensor **tensor,
                            clf_error *error)
{
    REQUIRE(model, error);
    REQUIRE(name, error);
    const clf_value value = clf_names_find(&model->spec->names, name);
    if (!value)
        return INVALID(error, "the spec has no input or output \"%.200s\"", name);
    if (value <= model->spec->input_count)
        TRY(clf_model_load(model, error));
    return clf_plan_tensor(model->plan, value, tensor, error);
}

static clf_status find_input(const clf_model *model, const char *name, clf_value *value,
                             clf_error *error)
{
    if (!model || !name)
        return INVALID(error, "the %s is NULL", model ? "input's name" : "model");
    *value = clf_names_find(&model->spec->names, name);
    if (!*value || *value > model->spec->input_count)
        return INVALID(error, "\"%s\" is not an input; it must be one of the spec's \"tensors\"",
                       name);
    return CLF_OK;
}

/* An override must not make an infinity of a finite number, such as a mask's lowest float. */
static clf_status write_finite(clf_tensor *tensor, const float *data, size_t count,
                               clf_error *error)
{
    const view *stored = &tensor->placement.view;
    if (dtype_bytes(stored->dtype) != 2 || count != (uint64_t)clf_shape_count(&stored->shape))
        return clf_tensor_write(tensor, CLF_F32, data, count, error);
    const float largest = stored->dtype == CLF_F16 ? 0x1.ffcp15F : 0x1.fep127F;
    uint16_t *narrow = malloc((count + 1) * sizeof *narrow);
    TRY_ALLOC(narrow, error);
    for (size_t i = 0; i < count; i++)
        clf_element_set(narrow, stored->dtype, (int64_t)i,
                        isfinite(data[i]) && fabsf(data[i]) > largest ? copysignf(largest, data[i])
                                                                      : data[i]);
    const clf_status status = clf_tensor_write(tensor, stored->dtype, narrow, count, error);
    free(narrow);
    return status;
}

clf_status clf_model_set(clf_model *model, const char *name, clf_dtype host_type, const void *data,
                         size_t count, clf_error *error)
{
    clf_value value;
    clf_tensor *tensor;
    TRY(find_input(model, name, &value, error));
    TRY(clf_plan_tensor(model->plan, value, &tensor, error));
    TRY(model->spec->narrowed && host_type == CLF_F32 && data
            ? write_finite(tensor, data, count, error)
            : clf_tensor_write(tensor, host_type, data, count, error));
    model->inputs[value - 1] = INPUT_FROM_CALLER;
    return CLF_OK;
}

clf_status clf_model_bind(clf_model *model, const char *name, clf_tensor *tensor, clf_error *error)
{
    clf_value value;
    TRY(find_input(model, name, &value, error));
    TRY(clf_plan_bind(model->plan, value, tensor, error));
    model->inputs[value - 1] = INPUT_FROM_CALLER;
    return CLF_OK;
}

clf_status clf_model_upload(clf_model *model, clf_value value, const data_source *source,
                            clf_error *error)
{
    const graph_value *declared = &model->plan->graph->values[value];
    if ((source->kind == DATA_LIST || source->kind == DATA_FILE) &&
        !clf_shape_equal(&declared->shape, &model->spec->graph->values[value].shape))
        return INVALID(
            error, "\"%.200s\" now has shape %s, which the spec's data does not fit; set it first",
            declared->name, clf_shape_name(&declared->shape).text);
    clf_tensor *tensor;
    TRY(clf_plan_tensor(model->plan, value, &tensor, error));
    TRY_AT(clf_upload(tensor, source, error), error, "\"%.200s\": ", declared->name);
    return CLF_OK;
}

clf_status clf_model_load(clf_model *model, clf_error *error)
{
    const clf_spec *spec = model->spec;
    if (model->loaded)
        return CLF_OK;
    clf_tensor *tensor;
    for (int i = 0; i < spec->output_count; i++)
        TRY(clf_plan_tensor(model->plan, spec->outputs[i].value, &tensor, error));
    for (int i = 0; i < spec->input_count; i++) {
        if (model->inputs[i] != INPUT_EMPTY)
            continue;
        TRY(clf_model_upload(model, spec->inputs[i].value, &spec->inputs[i].data, error));
        model->inputs[i] = INPUT_FROM_SPEC;
    }
    model->loaded = true;
    return CLF_OK;
}

clf_status clf_model_run(clf_model *model, const clf_sync *sync, clf_error *error)
{
    REQUIRE(model, error);
    TRY(clf_model_load(model, error));
    TRY(clf_plan_run(model->plan, sync, error));
    model->has_run = true;
    return CLF_OK;
}

static clf_status check_has_run(const clf_model *model, clf_error *error)
{
    if (!model)
        return INVALID(error, "the model is NULL");
    return model->has_run ? CLF_OK : INVALID(error, "the model has no outputs until it has run");
}

clf_status clf_model_get(clf_model *model, size_t output, clf_dtype host_type, void *data,
                         size_t count, clf_error *error)
{
    clf_tensor *tensor;
    TRY(check_has_run(model, error));
    TRY(clf_spec_check_index("output", output, model->spec->output_count, error));
    TRY(clf_plan_tensor(model->plan, model->spec->outputs[output].value, &tensor, error));
    return clf_tensor_read(tensor, host_type, data, count, error);
}

clf_status clf_plan_download(const clf_plan *plan, clf_value value, host_tensor *tensor,
                             clf_error *error)
{
    const graph_value *source = &plan->graph->values[value];
    TRY(clf_host_create(&source->shape, source->dtype, tensor, error));
    const clf_status status =
        clf_plan_read_value(plan, value, computed_type(source->dtype), tensor->data, error);
    if (status != CLF_OK)
        clf_host_free(tensor);
    return status;
}

static clf_status fetch_output(void *model, int output, host_tensor *tensor, clf_error *error)
{
    const clf_model *self = model;
    return clf_plan_download(self->plan, self->spec->outputs[output].value, tensor, error);
}

static clf_status save_output(clf_model *model, int output, const char *folder, clf_error *error)
{
    const clf_spec *spec = model->spec;
    host_tensor tensor;
    TRY(fetch_output(model, output, &tensor, error));
    text path = {0};
    clf_text_format(&path, "%s/%s.npy", folder,
                    spec->graph->values[spec->outputs[output].value].name);
    const clf_status status =
        path.failed ? OUT_OF_MEMORY(error) : clf_npy_write(path.data, &tensor, error);
    clf_text_free(&path);
    clf_host_free(&tensor);
    return status;
}

clf_status clf_model_save(clf_model *model, const char *folder, clf_error *error)
{
    TRY(check_has_run(model, error));
    if (!folder || !*folder)
        return INVALID(error, "clf_model_save: the folder is %s", folder ? "empty" : "NULL");
    TRY(clf_folder_create(folder, ACCESS_NORMAL, error));
    for (int i = 0; i < model->spec->output_count; i++)
        TRY(save_output(model, i, folder, error));
    return CLF_OK;
}

clf_status clf_model_update_spec(clf_model *model, clf_error *error)
{
    TRY(check_has_run(model, error));
    TRY(clf_model_require_own_sizes(model, error));
    return clf_spec_rewrite(model->spec, fetch_output, model, error);
}
