/* JSON through cJSON: parsing within limits, typed reading that names the place of a fault, and
 * writing. */
#pragma once

#include "base/number.h"
#include "base/text.h"
#include "tensor/shape.h"

#include <cjson/cJSON.h>

/* cJSON takes about 80 bytes an item, so these keep a document under 200 MB. */
enum { MAX_JSON_BYTES = 32 << 20, MAX_JSON_ITEMS = 1200000, MAX_JSON_DEPTH = 32 };

/* Takes UTF-8, or UTF-16 with a byte-order mark. Free the result with cJSON_Delete. A number
 * with more digits than a double holds keeps its text in `valuestring`. */
clf_status clf_json_parse(const char *bytes, size_t length, cJSON **document, clf_error *error);

/* A value, and the way to it from the root. */
typedef struct json {
    const cJSON *item; /* NULL for a member that is absent. */
    const struct json *parent;
    const char *key; /* NULL in a list. */
    int index;
} json;

/* Takes time in proportion to the object's size. */
json clf_json_member(const json *object, const char *key);
json clf_json_first(const json *parent);
json clf_json_next(const json *sibling);
/* for (EACH_JSON(child, &parent)) */
#define EACH_JSON(child, parent)         \
    json child = clf_json_first(parent); \
    (child).item;                        \
    (child) = clf_json_next(&(child))

/* Puts the place, such as "ops[3].stride: ", before the message of a failure, and returns `status`.
 */
clf_status clf_json_at(const json *place, clf_status status, clf_error *error);
#define BAD_JSON(place, error, ...) \
    ((void)clf_json_at((place), INVALID(error, __VA_ARGS__), (error)), CLF_INVALID)
/* "PLACE: is VALUE, but must be RULE". */
void clf_json_complain(const json *value, const char *rule, clf_error *error);
#define MUST_BE(value, rule, error) (clf_json_complain((value), (rule), (error)), CLF_INVALID)

/* Each of these refuses a value that is absent or of another kind. */
/* Refuses a repeated key and, unless `keys` is NULL, one that is not among those NULL-ended. */
clf_status clf_json_object(const json *value, const char *const *keys, clf_error *error);
clf_status clf_json_list(const json *value, int *count, clf_error *error);
clf_status clf_json_string(const json *value, const char **string, clf_error *error);
clf_status clf_json_boolean(const json *value, bool *flag, clf_error *error);
/* A finite number, or one of the strings "nan", "inf" and "-inf". */
clf_status clf_json_number(const json *value, double *number, clf_error *error);
/* The same, with all the digits of an integer. */
clf_status clf_json_exact(const json *value, exact_number *number, clf_error *error);
/* A whole number that is not negative. */
clf_status clf_json_size(const json *value, int64_t *size, clf_error *error);
clf_status clf_json_shape(const json *value, shape *dims, clf_error *error);

void clf_json_add_string(text *out, const char *string);
/* In the form that clf_json_number reads. */
void clf_json_add_number(text *out, double number);
void clf_json_add_element(text *out, exact_number number);
/* On one line, leaving out the members that would start after `out` has `most` bytes. */
void clf_json_add_start(text *out, const cJSON *item, size_t most);
/* A document, with a line for each member and for each of their members that is an object. */
void clf_json_add_document(text *out, const cJSON *document);
