/* The entries of "ops" that steer a run: require, count, if and loop. */
#include "spec/reader.h"

static clf_status add_step(spec_reader *in, flow_step step)
{
    flow *all = &in->spec->flow;
    all->has_parts |= step.kind != FLOW_REQUIRE;
    return ARENA_PUSH(&in->spec->pool, all->steps, all->step_count, step)
               ? CLF_OK
               : OUT_OF_MEMORY(in->error);
}

clf_status clf_end_part(spec_reader *in)
{
    const int first = in->part_start;
    in->part_start = in->spec->graph->node_count;
    if (first == in->part_start)
        return CLF_OK;
    return add_step(in, (flow_step){FLOW_RUN, .first_node = first, .end_node = in->part_start});
}

/* Adds a step that needs the results of all the ops so far. */
static clf_status add_after_part(spec_reader *in, flow_step step)
{
    TRY(clf_end_part(in));
    return add_step(in, step);
}

static clf_status read_require(spec_reader *in, const json *entry)
{
    static const char *const keys[] = {"op", "that", "comment", NULL};
    const json that = clf_json_member(entry, "that");
    flow_step step = {.kind = FLOW_REQUIRE};
    TRY(clf_json_object(entry, keys, in->error));
    TRY(clf_read_formula(in, &that, &step.formula, &(double){0}));
    return add_step(in, step);
}

static clf_status read_one_integer(spec_reader *in, const json *name, clf_value *value)
{
    TRY(clf_read_name(in, name, value));
    const graph_value *found = &in->spec->graph->values[*value];
    if (dtype_is_integer(found->dtype) && clf_shape_count(&found->shape) == 1)
        return CLF_OK;
    return BAD_JSON(name, in->error, "%.200s is %s %s, but must be one integer or bool",
                    found->name, clf_dtype_name(found->dtype), clf_shape_name(&found->shape).text);
}

static clf_status read_operand(spec_reader *in, const json *entry, clf_value *value)
{
    const json list = clf_json_member(entry, "in"), name = clf_json_first(&list);
    if (!cJSON_IsArray(list.item) || cJSON_GetArraySize(list.item) != 1)
        return MUST_BE(&list, "a list of one name", in->error);
    return read_one_integer(in, &name, value);
}

/* The place of the count that a string names, or -1. */
static int find_count(const spec_reader *in, const json *name)
{
    const char *word = cJSON_GetStringValue(name->item);
    const int place = word ? clf_graph_find_size(in->spec->graph, word) : -1;
    return place >= in->spec->flow.first_count ? place : -1;
}

static clf_status read_count(spec_reader *in, const json *entry)
{
    static const char *const keys[] = {"op", "in", "out", "comment", NULL};
    const json out = clf_json_member(entry, "out");
    flow_step step = {FLOW_COUNT, .size = find_count(in, &out)};
    TRY(clf_json_object(entry, keys, in->error));
    TRY(read_operand(in, entry, &step.from));
    return step.size < 0 ? MUST_BE(&out, "one of the spec's \"counts\"", in->error)
                         : add_after_part(in, step);
}

/* A value that steps give its tensor, so that the graph has it as an input. */
static clf_status declare_joined(spec_reader *in, const json *entry, clf_dtype dtype,
                                 flow_step *join)
{
    const json sizes = clf_json_member(entry, "shape");
    clf_tensor_params params = {.size = sizeof params, .dtype = decoded_type(dtype)};
    shape dims;
    TRY(clf_read_shape(in, &sizes, &params.sizes, &dims));
    params.rank = dims.rank;
    memcpy(params.shape, dims.dims, sizeof params.shape);
    for (EACH_JSON(size, &sizes))
        join->counts[size.index] = find_count(in, &size) + 1;
    return clf_json_at(entry,
                       clf_graph_input(in->spec->graph, entry->key, &params, &join->to, in->error),
                       in->error);
}

/* One of the entries of an if's "out", or of a loop's "state" or "stack". */
typedef struct joined {
    json entry;
    flow_step step;
} joined;

typedef struct joined_list {
    joined *items;
    int count;
} joined_list;

static clf_status list_joined(spec_reader *in, const json *object, const char *const *keys,
                              joined_list *list)
{
    *list = (joined_list){0};
    TRY(clf_json_object(object, NULL, in->error));
    for (EACH_JSON(entry, object)) {
        TRY(clf_json_object(&entry, keys, in->error));
        TRY_ALLOC(ARENA_PUSH(&in->scratch, list->items, list->count, (joined){.entry = entry}),
                  in->error);
    }
    return CLF_OK;
}

/* Each source is copied, which costs nothing where the copy fuses. Its tensor can then be handed
 * on, and its type chosen, with no regard for other readers. */
static clf_status copy_sources(spec_reader *in, const joined_list *list, const char *key)
{
    clf_graph *graph = in->spec->graph;
    for (joined *one = list->items; one < list->items + list->count; one++) {
        const json name = clf_json_member(&one->entry, key);
        clf_value source;
        TRY(clf_read_name(in, &name, &source));
        if (!one->step.to)
            TRY(declare_joined(in, &one->entry, graph->values[source].dtype, &one->step));
        TRY(clf_graph_op(graph,
                         CLF_OP("map", CLF_INPUTS(source), CLF_ATTRS(CLF_TEXT("expr", "x")),
                                .dtype = graph->values[one->step.to].dtype, .layout = CLF_NCHW,
                                .names = {one->entry.key}),
                         &one->step.from, in->error));
    }
    return CLF_OK;
}

static clf_status add_steps(spec_reader *in, const joined_list *list, flow_kind kind)
{
    for (joined *one = list->items; one < list->items + list->count; one++) {
        const graph_value *values = in->spec->graph->values;
        if (values[one->step.from].shape.rank + (kind != FLOW_JOIN) !=
            values[one->step.to].shape.rank)
            return BAD_JSON(&one->entry, in->error, "has shape %s, which a value of %s cannot fit",
                            clf_shape_name(&values[one->step.to].shape).text,
                            clf_shape_name(&values[one->step.from].shape).text);
        one->step.kind = kind;
        TRY(add_after_part(in, one->step));
    }
    return CLF_OK;
}

static clf_status define_joined(spec_reader *in, const joined_list *list)
{
    for (const joined *one = list->items; one < list->items + list->count; one++) {
        TRY(clf_check_new_name(in, &one->entry, one->entry.key));
        TRY(clf_define_name(in, one->step.to));
    }
    return CLF_OK;
}

/* Reads a block of ops and copies what leaves it. Its own names are then out of reach. */
static clf_status read_block(spec_reader *in, const json *ops, const joined_list *results,
                             const char *key, const joined_list *stacked)
{
    const clf_value first = in->spec->graph->value_count;
    TRY(clf_read_ops(in, ops));
    const clf_value end = in->spec->graph->value_count;
    TRY(copy_sources(in, results, key));
    TRY(copy_sources(in, stacked, "of"));
    TRY(add_steps(in, stacked, FLOW_PUSH));
    TRY(add_steps(in, results, FLOW_JOIN));
    while (in->hidden_count < end)
        TRY_ALLOC(ARENA_PUSH(&in->scratch, in->hidden, in->hidden_count, false), in->error);
    for (clf_value value = first; value < end; value++)
        in->hidden[value] = true;
    return clf_end_part(in);
}

static clf_status read_if(spec_reader *in, const json *entry)
{
    static const char *const keys[] = {"op", "in", "then", "else", "out", "comment", NULL};
    static const char *const out_keys[] = {"shape", "then", "else", NULL};
    const json then = clf_json_member(entry, "then"), otherwise = clf_json_member(entry, "else"),
               out = clf_json_member(entry, "out");
    flow *all = &in->spec->flow;
    flow_step test = {.kind = FLOW_JUMP_UNLESS};
    joined_list results;
    TRY(clf_json_object(entry, keys, in->error));
    TRY(read_operand(in, entry, &test.from));
    TRY(list_joined(in, &out, out_keys, &results));
    TRY(add_after_part(in, test));
    const int branch = all->step_count - 1;
    TRY(read_block(in, &then, &results, "then", &(joined_list){0}));
    TRY(add_step(in, (flow_step){.kind = FLOW_JUMP}));
    const int skip = all->step_count - 1;
    all->steps[branch].target = all->step_count;
    TRY(read_block(in, &otherwise, &results, "else", &(joined_list){0}));
    all->steps[skip].target = all->step_count;
    return define_joined(in, &results);
}

static clf_status read_loop(spec_reader *in, const json *entry)
{
    static const char *const keys[] = {"op", "while", "state", "ops", "stack", "comment", NULL};
    static const char *const state_keys[] = {"shape", "first", "next", NULL};
    static const char *const stack_keys[] = {"shape", "of", NULL};
    const json going = clf_json_member(entry, "while"), state = clf_json_member(entry, "state"),
               ops = clf_json_member(entry, "ops"), stack = clf_json_member(entry, "stack");
    flow *all = &in->spec->flow;
    flow_step test = {.kind = FLOW_JUMP_UNLESS};
    joined_list states, stacked = {0};
    TRY(clf_json_object(entry, keys, in->error));
    TRY(list_joined(in, &state, state_keys, &states));
    if (stack.item)
        TRY(list_joined(in, &stack, stack_keys, &stacked));
    TRY(copy_sources(in, &states, "first"));
    TRY(add_steps(in, &states, FLOW_JOIN));
    TRY(define_joined(in, &states));
    TRY(read_one_integer(in, &going, &test.from));
    if (!cJSON_GetObjectItemCaseSensitive(state.item, going.item->valuestring))
        return MUST_BE(&going, "a name in the loop's \"state\"", in->error);
    TRY(add_step(in, test));
    const int top = all->step_count - 1;
    TRY(read_block(in, &ops, &states, "next", &stacked));
    TRY(add_step(in, (flow_step){FLOW_JUMP, .target = top}));
    all->steps[top].target = all->step_count;
    TRY(add_steps(in, &stacked, FLOW_STACK));
    return define_joined(in, &stacked);
}

flow_reader *clf_flow_reader(const json *entry)
{
    static const char *const names[] = {"require", "count", "if", "loop", NULL};
    static flow_reader *const readers[] = {read_require, read_count, read_if, read_loop};
    const char *name = cJSON_GetStringValue(clf_json_member(entry, "op").item);
    const int place = name ? clf_index_among(names, name) : -1;
    return place < 0 ? NULL : readers[place];
}
