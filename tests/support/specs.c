#include "support/specs.h"

#include "base/path.h"
#include "stage/templates.h"

#include "base/file.h"
#include "model/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

json_text requote(const char *json)
{
    json_text out = {""};
    assert_true(strlen(json) < sizeof out.text);
    for (size_t i = 0; json[i]; i++)
        out.text[i] = (char)(json[i] == '\'' ? '"' : json[i]);
    return out;
}

scratch_path write_bytes(const char *folder, const char *name, const void *bytes, size_t length)
{
    const scratch_path path = scratch_join(folder, name);
    ASSERT_OK(clf_file_replace(path.text, bytes, length, &error));
    return path;
}

scratch_path write_json(const char *folder, const char *name, const char *json)
{
    return write_bytes(folder, name, requote(json).text, strlen(json));
}

bool file_holds(const char *path, const char *part)
{
    arena pool = {0};
    char *contents;
    ASSERT_OK(clf_file_read(path, 1 << 20, &pool, &contents, NULL, &error));
    const bool found = strstr(contents, requote(part).text) != NULL;
    clf_arena_free(&pool);
    return found;
}

clf_spec *load_text(const char *json)
{
    clf_spec *spec;
    ASSERT_OK(clf_spec_load(CLF_SPEC(.text = requote(json).text), &spec, &error));
    return spec;
}

clf_spec *load_file(const char *path)
{
    clf_spec *spec;
    ASSERT_OK(clf_spec_load(CLF_SPEC(.path = path), &spec, &error));
    return spec;
}

clf_model *model_of(clf_context *context, clf_spec *spec)
{
    clf_model *model;
    ASSERT_OK(clf_model_create(context, spec, NULL, &model, &error));
    clf_spec_release(spec);
    return model;
}

clf_check_result check_model(clf_model *model, const clf_check_params *params)
{
    clf_check_result result = {.size = sizeof result};
    ASSERT_OK(clf_model_check(model, params, &result, &error));
    return result;
}

/* The check that large specs get must reach every output, and find no fault in right work. */
static void assert_groups_pass(clf_model *model, const char *path)
{
    group_fault fault = {0};
    memset(model->verdicts, 0, (size_t)model->spec->output_count * sizeof *model->verdicts);
    ASSERT_OK(
        clf_check_groups(&(model_check){.model = model, .error = &error}, &fault, model->verdicts));
    if (fault.value)
        fail_msg("%s: %s is wrong by samples", path, model->spec->graph->values[fault.value].name);
    for (int i = 0; i < model->spec->output_count; i++)
        assert_int_equal(model->verdicts[i].checked, CLF_CHECKED_SAMPLED);
}

void assert_file_passes(clf_context *context, const clf_spec_params *params)
{
    clf_spec *spec;
    ASSERT_OK(clf_spec_load(params, &spec, &error));
    clf_model *model = model_of(context, spec);
    const clf_check_result result = check_model(model, CLF_CHECK(.explain = true));
    if (!result.ok)
        fail_msg("%s: %s%s", params->path, result.mismatch, result.explanation);
    assert_int_equal(result.checked, CLF_CHECKED_FULL);
    if (check_model(model, CLF_CHECK(.ignore_expected = true)).checked == CLF_CHECKED_FULL)
        assert_groups_pass(model, params->path);
    clf_model_release(model);
}

void assert_input(const clf_spec *spec, int index, const double *wanted, int count)
{
    const spec_input *input = &spec->inputs[index];
    const graph_value *value = &spec->graph->values[input->value];
    assert_int_equal(clf_shape_count(&value->shape), count);
    host_tensor for_host;
    void *for_device;
    ASSERT_OK(clf_data_host(&input->data, &value->shape, value->dtype, &for_host, &error));
    ASSERT_OK(clf_data_make(&input->data, &value->shape, value->dtype, &for_device, &error));
    for (int i = 0; i < count; i++) {
        const double got[] = {host_get(&for_host, i), clf_element_get(for_device, value->dtype, i)};
        for (int j = 0; j < 2; j++)
            if (got[j] != wanted[i] && !(isnan(got[j]) && isnan(wanted[i])))
                fail_msg("%s[%d] is %.9g, not %.9g", value->name, i, got[j], wanted[i]);
    }
    clf_host_free(&for_host);
    free(for_device);
}

void assert_holds(const char *string, const char *part)
{
    if (!strstr(string, requote(part).text))
        fail_msg("wanted \"%s\" in: %s", part, string);
}

void write_changed_templates(const char *folder, const char *old, const char *replacement)
{
    for (const embedded_file *file = clf_embedded_templates; file->name; file++) {
        text changed = {0};
        const char *rest = file->source;
        for (const char *found; (found = strstr(rest, old)); rest = found + strlen(old))
            clf_text_format(&changed, "%.*s%s", (int)(found - rest), rest, replacement);
        clf_text_add(&changed, rest);
        scratch_path path = scratch_join(folder, file->name);
        *strrchr(path.text, '/') = '\0';
        ASSERT_OK(clf_folder_create(path.text, ACCESS_NORMAL, &error));
        write_bytes(folder, file->name, changed.data, changed.length);
        clf_text_free(&changed);
    }
}
