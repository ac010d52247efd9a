/* Rewriting the expectations in a spec's file. */
#include "spec/spec.h"

#include "spec/json.h"

enum { MOST_INLINE_ELEMENTS = 256 };

typedef struct rewriter {
    const clf_spec *spec;
    clf_error *error;
    arena pool;
    cJSON *document;
    name_table taken; /* The names of the files that hold an input, or an output already written. */
} rewriter;

/* Files go by their names alone, since one file has many paths. */
static bool is_taken(const rewriter *self, const char *path)
{
    return clf_names_find(&self->taken, clf_path_name(path)) != 0;
}

static clf_status take_path(rewriter *self, const char *path)
{
    if (is_taken(self, path) || clf_names_add(&self->taken, &self->pool, clf_path_name(path), 1))
        return CLF_OK;
    return OUT_OF_MEMORY(self->error);
}

static clf_status set_data(rewriter *self, cJSON *entry, const host_tensor *tensor)
{
    text list = {.pool = &self->pool};
    clf_text_add(&list, "[");
    for (int64_t i = 0; i < clf_shape_count(&tensor->shape); i++) {
        clf_text_add(&list, i ? ", " : "");
        clf_json_add_element(&list, host_read(tensor, i));
    }
    clf_text_add(&list, "]");
    TRY_ALLOC(!list.failed && cJSON_AddRawToObject(entry, "data", list.data), self->error);
    return CLF_OK;
}

/* Writes SPEC.OUTPUT.npy beside the spec, with a number before .npy if such a file is there. */
static clf_status set_new_file(rewriter *self, cJSON *entry, const host_tensor *tensor)
{
    const char *spec_path = self->spec->path, *dot = strrchr(clf_path_name(spec_path), '.');
    const int stem = (int)(dot ? (size_t)(dot - spec_path) : strlen(spec_path));
    const char *name = entry->string;
    const char *path = clf_arena_format(&self->pool, "%.*s.%s.npy", stem, spec_path, name);
    for (int number = 2; path && clf_path_info(path).is_file; number++)
        path = clf_arena_format(&self->pool, "%.*s.%s.%d.npy", stem, spec_path, name, number);
    TRY_ALLOC(path && cJSON_AddStringToObject(entry, "file", clf_path_name(path)), self->error);
    return clf_npy_write(path, tensor, self->error);
}

static clf_status set_values(rewriter *self, cJSON *entry, const spec_output *output,
                             const host_tensor *tensor)
{
    const data_source *old = &output->expected;
    if (old->kind == DATA_FILE && !cJSON_GetObjectItemCaseSensitive(entry, "key") &&
        !is_taken(self, old->file.path)) {
        TRY(take_path(self, old->file.path));
        return clf_npy_write(old->file.path, tensor, self->error);
    }
    static const char *const sources[] = {"data", "fill", "file", "key", NULL};
    for (const char *const *key = sources; *key; key++)
        cJSON_DeleteItemFromObjectCaseSensitive(entry, *key);
    if (old->kind == DATA_LIST || clf_shape_count(&tensor->shape) <= MOST_INLINE_ELEMENTS)
        return set_data(self, entry, tensor);
    return set_new_file(self, entry, tensor);
}

static clf_status set_shape(rewriter *self, cJSON *entry, const shape *dims)
{
    cJSON_DeleteItemFromObjectCaseSensitive(entry, "shape");
    cJSON *sizes = cJSON_AddArrayToObject(entry, "shape");
    TRY_ALLOC(sizes, self->error);
    for (int axis = 0; axis < dims->rank; axis++)
        TRY_ALLOC(cJSON_AddItemToArray(sizes, cJSON_CreateNumber((double)dims->dims[axis])),
                  self->error);
    return CLF_OK;
}

static cJSON *object_member(cJSON *parent, const char *key)
{
    cJSON *member = cJSON_GetObjectItemCaseSensitive(parent, key);
    return member || !parent ? member : cJSON_AddObjectToObject(parent, key);
}

static clf_status rewrite(rewriter *self, output_fetcher *fetch, void *user)
{
    const clf_spec *spec = self->spec;
    char *bytes;
    size_t length;
    TRY(clf_file_read(spec->path, MAX_JSON_BYTES, &self->pool, &bytes, &length, self->error));
    if (!hash_equal(clf_hash(bytes, length), spec->text_hash))
        return INVALID(self->error, "%s: the file has changed since it was loaded", spec->path);
    TRY(clf_json_parse(bytes, length, &self->document, self->error));
    for (int i = 0; i < spec->input_count; i++)
        if (spec->inputs[i].data.kind == DATA_FILE)
            TRY(take_path(self, spec->inputs[i].data.file.path));
    cJSON *expect = object_member(self->document, "expect");
    for (int i = 0; i < spec->output_count; i++) {
        cJSON *entry = object_member(expect, spec->graph->values[spec->outputs[i].value].name);
        TRY_ALLOC(entry, self->error);
        host_tensor tensor;
        TRY(fetch(user, i, &tensor, self->error));
        clf_status status = spec->flow.has_parts ? set_shape(self, entry, &tensor.shape) : CLF_OK;
        if (status == CLF_OK)
            status = set_values(self, entry, &spec->outputs[i], &tensor);
        clf_host_free(&tensor);
        TRY(status);
    }
    text out = {.pool = &self->pool};
    clf_json_add_document(&out, self->document);
    TRY_ALLOC(!out.failed, self->error);
    return clf_file_replace(spec->path, out.data, out.length, self->error);
}

clf_status clf_spec_rewrite(const clf_spec *spec, output_fetcher *fetch, void *user,
                            clf_error *error)
{
    if (!spec->path)
        return INVALID(error, "the spec was given as text, so it has no file to update");
    rewriter self = {.spec = spec, .error = error};
    const clf_status status = rewrite(&self, fetch, user);
    cJSON_Delete(self.document);
    clf_arena_free(&self.pool);
    return status;
}
