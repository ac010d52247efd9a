/* cJSON's own printer drops a double's last digit, and gives each number of a list a tab. */
#include "spec/json.h"

#include <math.h>

void clf_json_add_string(text *out, const char *string)
{
    clf_text_add(out, "\"");
    for (const char *at = string; *at; at++) {
        if (*at == '"' || *at == '\\')
            clf_text_format(out, "\\%c", *at);
        else if (*at == '\n')
            clf_text_add(out, "\\n");
        else if ((unsigned char)*at < ' ')
            clf_text_format(out, "\\u%04x", *at);
        else
            clf_text_append(out, at, 1);
    }
    clf_text_add(out, "\"");
}

void clf_json_add_number(text *out, double number)
{
    clf_text_format(out, isfinite(number) ? "%s" : "\"%s\"", clf_number_name(number).text);
}

void clf_json_add_element(text *out, exact_number number)
{
    clf_text_format(out, isfinite(number.real) ? "%s" : "\"%s\"", clf_element_name(number).text);
}

static void add_scalar(text *out, const cJSON *item)
{
    if (cJSON_IsString(item))
        clf_json_add_string(out, item->valuestring);
    else if (cJSON_IsNumber(item) && !item->valuestring)
        clf_json_add_number(out, item->valuedouble);
    else if (item->valuestring)
        clf_text_add(out, item->valuestring);
    else
        clf_text_add(out, cJSON_IsNull(item) ? "null" : cJSON_IsTrue(item) ? "true" : "false");
}

/* Members that are `levels` or fewer below `item` may get lines of their own. */
static void add_value(text *out, const cJSON *item, int levels, int indent, size_t most)
{
    if (!cJSON_IsObject(item) && !cJSON_IsArray(item)) {
        add_scalar(out, item);
        return;
    }
    const bool in_lines =
        levels > 0 && item->child && (cJSON_IsObject(item) || cJSON_IsObject(item->child));
    clf_text_add(out, cJSON_IsObject(item) ? "{" : "[");
    for (const cJSON *child = item->child; child && out->length <= most; child = child->next) {
        if (in_lines)
            clf_text_format(out, "\n%*s", indent + 2, "");
        if (cJSON_IsObject(item)) {
            clf_json_add_string(out, child->string);
            clf_text_add(out, ": ");
        }
        add_value(out, child, levels - 1, indent + 2, most);
        clf_text_add(out, !child->next ? "" : in_lines ? "," : ", ");
    }
    if (in_lines)
        clf_text_format(out, "\n%*s", indent, "");
    clf_text_add(out, cJSON_IsObject(item) ? "}" : "]");
}

void clf_json_add_start(text *out, const cJSON *item, size_t most)
{
    add_value(out, item, 0, 0, most);
}

void clf_json_add_document(text *out, const cJSON *document)
{
    add_value(out, document, 2, 0, SIZE_MAX);
    clf_text_add(out, "\n");
}
