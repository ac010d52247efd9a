/* The spec's "sizes", and the numbers that are written in them. */
#include "spec/reader.h"

#include <stdlib.h>

static clf_status override_size(spec_reader *in, char *setting)
{
    char *digits = strchr(setting, '='), *end = NULL;
    const clf_size changed = {setting, digits ? strtoll(digits + 1, &end, 10) : 0};
    if (!digits || end == digits + 1 || *end)
        return INVALID(in->error, "\"%.200s\" must be a name, =, and a whole number", setting);
    *digits = '\0';
    clf_graph *graph = in->spec->graph;
    int64_t all[MAX_NAMED_SIZES];
    TRY(clf_graph_change_sizes(graph, &changed, 1, all, in->error));
    graph->sizes[clf_graph_find_size(graph, setting)].value = changed.value;
    return CLF_OK;
}

clf_status clf_read_sizes(spec_reader *in, const json *sizes, const char *overrides)
{
    if (sizes->item)
        TRY(clf_json_object(sizes, NULL, in->error));
    for (EACH_JSON(size, sizes)) {
        int64_t value;
        TRY(clf_json_size(&size, &value, in->error));
        TRY(clf_json_at(&size, clf_graph_size(in->spec->graph, size.key, value, in->error),
                        in->error));
    }
    char *next = clf_arena_string(&in->scratch, overrides ? overrides : "");
    TRY_ALLOC(next, in->error);
    while (*next) {
        char *setting = next, *end = next + strcspn(next, ",");
        next = *end ? end + 1 : end;
        *end = '\0';
        TRY_AT(override_size(in, setting), in->error, "the size override: ");
    }
    return CLF_OK;
}

static clf_status add_formula(spec_reader *in, const json *value, text *out)
{
    const char *formula = cJSON_GetStringValue(value->item);
    double number;
    if (!formula) {
        TRY(clf_json_number(value, &number, in->error));
        clf_text_add(out, clf_number_name(number).text);
        return CLF_OK;
    }
    clf_attr worked_out;
    TRY(clf_json_at(value, clf_graph_work_out(in->spec->graph, formula, &worked_out, in->error),
                    in->error));
    clf_text_add(out, formula);
    return worked_out.count == 1 ? CLF_OK : MUST_BE(value, "one formula", in->error);
}

clf_status clf_read_formulas(spec_reader *in, const json *value, const char **formulas)
{
    bool has_any = cJSON_IsString(value->item);
    for (EACH_JSON(element, value))
        has_any |= cJSON_IsArray(value->item) && cJSON_IsString(element.item);
    *formulas = NULL;
    if (!has_any || !in->spec->graph->size_count)
        return CLF_OK;
    text joined = {.pool = &in->scratch};
    if (cJSON_IsString(value->item))
        TRY(add_formula(in, value, &joined));
    for (EACH_JSON(element, value)) {
        clf_text_add(&joined, element.index ? ", " : "");
        TRY(add_formula(in, &element, &joined));
    }
    *formulas = joined.data;
    return joined.failed ? OUT_OF_MEMORY(in->error) : CLF_OK;
}
