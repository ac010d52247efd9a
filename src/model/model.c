/* Running an op-spec on a context. */
#include "model/model.h"

#include "base/params.h"
#include "model/parts.h"
#include "model/upload.h"

#include <math.h>
#include <stdlib.h>

static clf_status open_model(clf_model *model, clf_context *context, const clf_plan_params *params,
                             clf_error *error)
{
    const clf_spec *spec = model->spec;
    READ_PARAMS(clf_plan_params, own, params, error);
    if (own.max_memory && spec->flow.has_parts)
        return FAIL(error, CLF_UNSUPPORTED,
                    "max_memory is given, but a spec with count, if or loop cannot be capped");
    own.math = own.math ? own.math : spec->math;
    own.storage = own.storage ? own.storage : spec->storage;
    model->inputs = ARENA_NEW(&model->pool, input_state, spec->input_count);
    model->verdicts = ARENA_NEW(&model->pool, verdict, spec->output_count);
    model->sizes = ARENA_NEW(&model->pool, int64_t, spec->graph->size_count);
    model->filled = ARENA_NEW(&model->pool, double, spec->input_count);
    TRY_ALLOC(model->inputs && model->verdicts && model->sizes && model->filled, error);
    return spec->flow.has_parts ? clf_parts_open(model, context, &own, error)
                                : clf_plan_create(context, spec->graph, &own, &model->plan, error);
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
    clf_parts_close(model->parts);
    clf_plan_release(model->plan);
    clf_spec_release(model->spec);
    clf_arena_free(&model->pool);
    clf_arena_free(&model->texts);
    free(model);
}

clf_plan *clf_model_plan(clf_model *model)
{
    return model && !model->parts ? model->plan : NULL;
}

clf_plan *clf_model_part(clf_model *model, size_t index)
{
    return model && model->parts ? clf_parts_plan(model->parts, index)
           : index               ? NULL
                                 : clf_model_plan(model);
}

clf_status clf_model_change_sizes(clf_model *model, const clf_size *sizes, size_t count,
                                  clf_error *error)
{
    TRY(clf_plan_resize(model->plan, sizes, count, error));
    for (int i = 0; i < model->spec->input_count; i++)
        if (!model->plan->bindings[i + 1].tensor)
            model->inputs[i] = INPUT_EMPTY;
    model->loaded = false;
    model->has_run &= model->plan->complete;
    return CLF_OK;
}

clf_status clf_model_resize(clf_model *model, const clf_size *sizes, size_t count, clf_error *error)
{
    REQUIRE(model, error);
    const clf_graph *graph = model->plan->graph;
    int64_t all[MAX_NAMED_SIZES];
    clf_size named[MAX_NAMED_SIZES];
    for (int i = 0; i < graph->size_count; i++)
        all[i] = graph->sizes[i].value;
    TRY(clf_graph_change_sizes(graph, sizes, count, all, error));
    for (int i = 0; i < graph->size_count; i++)
        named[i] = (clf_size){graph->sizes[i].name, all[i]};
    TRY(clf_flow_require_first(
        &model->spec->flow, &(clf_graph){.sizes = named, .size_count = graph->size_count}, error));
    return clf_model_change_sizes(model, sizes, count, error);
}

clf_status clf_model_require_own_sizes(const clf_model *model, clf_error *error)
{
    const clf_graph *graph = model->plan->graph;
    for (int i = 0; i < model->spec->flow.first_count; i++)
        if (graph->sizes[i].value != model->spec->graph->sizes[i].value)
            return INVALID(error,
                           "the model's %.200s is not the spec's; load the spec with that size",
                           graph->sizes[i].name);
    return CLF_OK;
}

static clf_status check_has_run(const clf_model *model, clf_error *error)
{
    if (!model)
        return INVALID(error, "the model is NULL");
    return model->has_run ? CLF_OK : INVALID(error, "the model has no outputs until it has run");
}

static clf_status find_result(clf_model *model, clf_value value, clf_tensor **tensor,
                              clf_error *error)
{
    *tensor =
        model->parts ? clf_parts_tensor(model->parts, value) : model->plan->bindings[value].tensor;
    return *tensor ? CLF_OK
                   : INVALID(error, "the output \"%.200s\" has been taken",
                             model->spec->graph->values[value].name);
}

clf_status clf_model_tensor(clf_model *model, const char *name, clf_tensor **tensor,
                            clf_error *error)
{
    REQUIRE(model, error);
    REQUIRE(name, error);
    const clf_value value = clf_names_find(&model->spec->names, name);
    const bool is_input = value <= model->spec->input_count;
    if (!value || (model->parts && !is_input && !model->spec->graph->values[value].is_output))
        return INVALID(error, "the spec has no input or output \"%.200s\"", name);
    REQUIRE(tensor, error);
    if (model->parts && !is_input) {
        TRY(check_has_run(model, error));
        return find_result(model, value, tensor, error);
    }
    if (is_input)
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

/* Sizes may also have been changed through the plan. */
static clf_status follow_sizes(clf_model *model, clf_error *error)
{
    const clf_graph *graph = model->plan->graph;
    bool changed = false;
    for (int i = 0; i < graph->size_count; i++)
        changed |= model->sizes[i] != graph->sizes[i].value;
    if (changed)
        TRY(clf_flow_require_first(&model->spec->flow, graph, error));
    for (int i = 0; i < graph->size_count; i++)
        model->sizes[i] = graph->sizes[i].value;
    model->loaded &= !changed;
    return CLF_OK;
}

static clf_status load_input(clf_model *model, int index, clf_error *error)
{
    const spec_input *input = &model->spec->inputs[index];
    input_state *state = &model->inputs[index];
    data_source data = input->data;
    if (input->formula && *state != INPUT_FROM_CALLER) {
        clf_attr fill;
        TRY(clf_graph_work_out(model->plan->graph, input->formula, &fill, error));
        *state = fill.numbers[0] == model->filled[index] ? *state : INPUT_EMPTY;
        data.fill = real_number(model->filled[index] = fill.numbers[0]);
    }
    if (*state != INPUT_EMPTY)
        return CLF_OK;
    TRY(clf_model_upload(model, input->value, &data, error));
    *state = INPUT_FROM_SPEC;
    return CLF_OK;
}

clf_status clf_model_load(clf_model *model, clf_error *error)
{
    const clf_spec *spec = model->spec;
    TRY(follow_sizes(model, error));
    if (model->loaded)
        return CLF_OK;
    clf_tensor *tensor;
    for (int i = 0; i < spec->output_count && !model->parts; i++)
        TRY(clf_plan_tensor(model->plan, spec->outputs[i].value, &tensor, error));
    for (int i = 0; i < spec->input_count; i++)
        TRY(load_input(model, i, error));
    model->loaded = true;
    return CLF_OK;
}

clf_status clf_model_run(clf_model *model, const clf_sync *sync, clf_error *error)
{
    REQUIRE(model, error);
    TRY(clf_model_load(model, error));
    model->has_run &= !model->parts;
    TRY(model->parts ? clf_parts_run(model, sync, error) : clf_plan_run(model->plan, sync, error));
    model->has_run = true;
    return CLF_OK;
}

static clf_status find_output(clf_model *model, size_t output, clf_tensor **tensor,
                              clf_error *error)
{
    TRY(check_has_run(model, error));
    TRY(clf_spec_check_index("output", output, model->spec->output_count, error));
    return find_result(model, model->spec->outputs[output].value, tensor, error);
}

clf_status clf_model_get(clf_model *model, size_t output, clf_dtype host_type, void *data,
                         size_t count, clf_error *error)
{
    clf_tensor *tensor;
    TRY(find_output(model, output, &tensor, error));
    return clf_tensor_read(tensor, host_type, data, count, error);
}

clf_status clf_model_take(clf_model *model, size_t output, clf_tensor **tensor, clf_error *error)
{
    REQUIRE(tensor, error);
    *tensor = NULL;
    TRY(find_output(model, output, tensor, error));
    const clf_value value = model->spec->outputs[output].value;
    *tensor =
        model->parts ? clf_parts_take(model->parts, value) : clf_plan_take(model->plan, value);
    return CLF_OK;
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

clf_status clf_model_download(clf_model *model, int output, host_tensor *tensor, clf_error *error)
{
    clf_tensor *source;
    TRY(find_result(model, model->spec->outputs[output].value, &source, error));
    const view *stored = &source->placement.view;
    TRY(clf_host_create(&stored->shape, stored->dtype, tensor, error));
    const clf_status status = clf_tensor_read(source, computed_type(stored->dtype), tensor->data,
                                              (size_t)clf_shape_count(&stored->shape), error);
    if (status != CLF_OK)
        clf_host_free(tensor);
    return status;
}

static clf_status fetch_output(void *model, int output, host_tensor *tensor, clf_error *error)
{
    return clf_model_download(model, output, tensor, error);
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
