#include "base/names.h"
#include "spec/json.h"

#include <math.h>

enum { LONGEST_QUOTE = 60 };

json clf_json_member(const json *object, const char *key)
{
    return (json){cJSON_GetObjectItemCaseSensitive(object->item, key), object, key, 0};
}

static json child_of(const json *parent, const cJSON *item, int index)
{
    return (json){item, parent, item ? item->string : NULL, index};
}

json clf_json_first(const json *parent)
{
    return child_of(parent, parent->item ? parent->item->child : NULL, 0);
}

json clf_json_next(const json *sibling)
{
    return child_of(sibling->parent, sibling->item->next, sibling->index + 1);
}

clf_status clf_json_at(const json *place, clf_status status, clf_error *error)
{
    if (status == CLF_OK || !place->parent)
        return status;
    clf_error_prefix(error, ": ");
    for (; place->parent; place = place->parent) {
        if (place->key)
            clf_error_prefix(error, "%s%.200s", place->parent->parent ? "." : "", place->key);
        else
            clf_error_prefix(error, "[%d]", place->index);
    }
    return status;
}

void clf_json_complain(const json *value, const char *rule, clf_error *error)
{
    text quote = {0};
    if (value->item)
        clf_json_add_start(&quote, value->item, LONGEST_QUOTE);
    (void)BAD_JSON(value, error, "%sis %.*s%s, but must be %s",
                   value->parent ? "" : "the document ", LONGEST_QUOTE,
                   value->item ? clf_text_string(&quote) : "missing",
                   quote.length > LONGEST_QUOTE ? "..." : "", rule);
    clf_text_free(&quote);
}

static clf_status check_keys(const json *object, const char *const *keys, arena *pool,
                             clf_error *error)
{
    name_table seen = {0};
    for (EACH_JSON(member, object)) {
        if (keys && clf_index_among(keys, member.key) < 0)
            return BAD_JSON(&member, error, "unknown key; the keys here are %s",
                            clf_list_of(keys).text);
        if (clf_names_find(&seen, member.key))
            return BAD_JSON(&member, error, "repeated key; each may appear once");
        TRY_ALLOC(clf_names_add(&seen, pool, member.key, 1), error);
    }
    return CLF_OK;
}

clf_status clf_json_object(const json *value, const char *const *keys, clf_error *error)
{
    if (!cJSON_IsObject(value->item))
        return MUST_BE(value, "an object", error);
    arena pool = {0};
    const clf_status status = check_keys(value, keys, &pool, error);
    clf_arena_free(&pool);
    return status;
}

clf_status clf_json_list(const json *value, int *count, clf_error *error)
{
    if (!cJSON_IsArray(value->item))
        return MUST_BE(value, "a list", error);
    *count = cJSON_GetArraySize(value->item);
    return CLF_OK;
}

clf_status clf_json_string(const json *value, const char **string, clf_error *error)
{
    *string = cJSON_GetStringValue(value->item);
    return *string ? CLF_OK : MUST_BE(value, "a string", error);
}

clf_status clf_json_boolean(const json *value, bool *flag, clf_error *error)
{
    *flag = cJSON_IsTrue(value->item);
    return cJSON_IsBool(value->item) ? CLF_OK : MUST_BE(value, "true or false", error);
}

clf_status clf_json_number(const json *value, double *number, clf_error *error)
{
    const char *word = cJSON_GetStringValue(value->item);
    if (cJSON_IsNumber(value->item) && isfinite(value->item->valuedouble))
        *number = value->item->valuedouble;
    else if (word && strcmp(word, "nan") == 0)
        *number = NAN;
    else if (word && strcmp(word + (*word == '-'), "inf") == 0)
        *number = *word == '-' ? -INFINITY : INFINITY;
    else
        return MUST_BE(value, "a number in the range of a double, \"nan\", \"inf\" or \"-inf\"",
                       error);
    return CLF_OK;
}

clf_status clf_json_exact(const json *value, exact_number *number, clf_error *error)
{
    *number = real_number(0);
    TRY(clf_json_number(value, &number->real, error));
    if (cJSON_IsNumber(value->item) && value->item->valuestring)
        (void)clf_exact_parse(value->item->valuestring, number);
    return CLF_OK;
}

clf_status clf_json_size(const json *value, int64_t *size, clf_error *error)
{
    const double number = cJSON_IsNumber(value->item) ? value->item->valuedouble : NAN;
    if (number != floor(number) || number < 0 || number >= 0x1p53)
        return MUST_BE(value, "a whole number, at least 0 and below 2^53", error);
    *size = (int64_t)number;
    return CLF_OK;
}

clf_status clf_json_shape(const json *value, shape *dims, clf_error *error)
{
    *dims = (shape){0};
    TRY(clf_json_list(value, &dims->rank, error));
    if (dims->rank > CLF_MAX_RANK)
        return BAD_JSON(value, error, "has rank %d, but the limit is %d", dims->rank, CLF_MAX_RANK);
    for (EACH_JSON(size, value))
        TRY(clf_json_size(&size, &dims->dims[size.index], error));
    return clf_json_at(value, clf_shape_check(dims, error), error);
}
