#include "spec/reader.h"

clf_status clf_read_word(const spec_reader *in, const json *object, word_kind kind, int *value)
{
    const json member = clf_json_member(object, clf_word_keys[kind]);
    const char *word = cJSON_GetStringValue(member.item);
    *value = word ? clf_word_find(kind, word) : member.item ? -1 : 0;
    return *value < 0 ? MUST_BE(&member, clf_word_choices[kind], in->error) : CLF_OK;
}

clf_status clf_read_format(const spec_reader *in, const json *object, clf_tensor_params *format)
{
    int dtype, layout, storage;
    TRY(clf_read_word(in, object, WORD_DTYPE, &dtype));
    TRY(clf_read_word(in, object, WORD_LAYOUT, &layout));
    TRY(clf_read_word(in, object, WORD_STORAGE, &storage));
    if (in->overrides[WORD_DTYPE] > 0 && dtype != CLF_DTYPE_AUTO &&
        dtype_is_float((clf_dtype)dtype))
        dtype = in->overrides[WORD_DTYPE];
    *format = (clf_tensor_params){.size = sizeof *format,
                                  .dtype = (clf_dtype)dtype,
                                  .layout = (clf_layout)layout,
                                  .storage = (clf_storage)storage};
    return CLF_OK;
}

clf_status clf_read_path(const spec_reader *in, const json *value, const char **path)
{
    const char *name = cJSON_GetStringValue(value->item);
    if (!name || !*name)
        return MUST_BE(value, "the path of a file", in->error);
    *path = clf_path_beside(&in->spec->pool, in->spec->path, name);
    return *path ? CLF_OK : OUT_OF_MEMORY(in->error);
}

clf_status clf_check_new_name(const spec_reader *in, const json *place, const char *name)
{
    if (!clf_name_is_valid(name))
        return BAD_JSON(place, in->error, "the name \"%.200s\" must match [A-Za-z_][A-Za-z0-9_]*",
                        name);
    if (clf_names_find(&in->spec->names, name))
        return BAD_JSON(place, in->error, "\"%.200s\" is already defined; a name is defined once",
                        name);
    return CLF_OK;
}

clf_status clf_find_name(const spec_reader *in, const json *place, const char *name,
                         clf_value *value)
{
    *value = clf_names_find(&in->spec->names, name);
    if (*value < in->hidden_count && in->hidden[*value])
        return BAD_JSON(place, in->error, "\"%.200s\" belongs to a branch or a loop that has ended",
                        name);
    if (*value)
        return CLF_OK;
    return BAD_JSON(place, in->error,
                    "\"%.200s\" is not defined; a name is a tensor or an earlier op's result",
                    name);
}

clf_status clf_read_name(const spec_reader *in, const json *string, clf_value *value)
{
    const char *name;
    TRY(clf_json_string(string, &name, in->error));
    return clf_find_name(in, string, name, value);
}

clf_status clf_define_name(const spec_reader *in, clf_value value)
{
    clf_spec *spec = in->spec;
    const bool added =
        clf_names_add(&spec->names, &spec->pool, spec->graph->values[value].name, value);
    return added ? CLF_OK : OUT_OF_MEMORY(in->error);
}
