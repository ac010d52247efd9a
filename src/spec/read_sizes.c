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

static clf_status declare_sizes(spec_reader *in, const json *sizes)
{
    if (sizes->item)
        TRY(clf_json_object(sizes, NULL, in->error));
    for (EACH_JSON(size, sizes)) {
        int64_t value;
        TRY(clf_json_size(&size, &value, in->error));
        TRY(clf_json_at(&size, clf_graph_size(in->spec->graph, size.key, value, in->error),
                        in->error));
    }
    return CLF_OK;
}

clf_status clf_read_sizes(spec_reader *in, const json *root, const char *overrides)
{
    const json sizes = clf_json_member(root, "sizes"), counts = clf_json_member(root, "counts");
    TRY(declare_sizes(in, &sizes));
    in->spec->flow.first_count = in->spec->graph->size_count;
    TRY(declare_sizes(in, &counts));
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

static clf_status work_out(spec_reader *in, const json *value, const char **formula, double *number)
{
    clf_attr worked_out;
    TRY(clf_json_string(value, formula, in->error));
    TRY(clf_json_at(value, clf_graph_work_out(in->spec->graph, *formula, &worked_out, in->error),
                    in->error));
    *number = worked_out.numbers[0];
    return worked_out.count == 1 ? CLF_OK : MUST_BE(value, "one formula", in->error);
}

clf_status clf_read_formula(spec_reader *in, const json *value, const char **formula,
                            double *number)
{
    TRY(work_out(in, value, formula, number));
    *formula = clf_arena_string(&in->spec->pool, *formula);
    return *formula ? CLF_OK : OUT_OF_MEMORY(in->error);
}

static clf_status add_formula(spec_reader *in, const json *value, text *out)
{
    const char *formula = NULL;
    double number;
    TRY(cJSON_IsString(value->item) ? work_out(in, value, &formula, &number)
                                    : clf_json_number(value, &number, in->error));
    clf_text_add(out, formula ? formula : clf_number_name(number).text);
    return CLF_OK;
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

clf_status clf_read_shape(spec_reader *in, const json *sizes, const char **formulas, shape *dims)
{
    *formulas = NULL;
    if (cJSON_IsArray(sizes->item))
        TRY(clf_read_formulas(in, sizes, formulas));
    if (!*formulas)
        return clf_json_shape(sizes, dims, in->error);
    return clf_json_at(sizes, clf_graph_sized_shape(in->spec->graph, *formulas, dims, in->error),
                       in->error);
}
