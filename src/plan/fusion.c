#include "plan/fusion.h"

#include "tensor/dtype.h"

enum {
    MAX_GROUP_NODES = 256,   /* Keeps a kernel quick to compile. */
    MAX_SEARCH_STEPS = 1024, /* Keeps planning linear. */
    RESERVED_ARGUMENTS = 16, /* For the op's own operands. */
    ARGUMENTS_PER_TENSOR = 2
};

/* While groups grow, each is known by its first node. */
typedef struct growing_group {
    fused_group group;
    int *readers; /* Groups that read its results, with repeats. */
    int reader_count;
    int tensor_count; /* That its maps read or store. */
    int expr_nodes;   /* Of its maps. */
    int unfinished_sources;
    int seen_by, wanted_by; /* The search that last visited it, and the node that last read it. */
    bool passed_over;
} growing_group;

typedef struct fuser {
    const clf_graph *graph;
    const plan_options *options;
    arena *pool;
    fusion *out;
    growing_group *growing;
    int *stack;
    int *read_by; /* By value: one more than the group that read it last. */
    int search_count;
} fuser;

result_order clf_result_order(op_id op)
{
#define ORDER_OF(name, order, lowered_as) order,
    static const result_order orders[] = {EACH_OP(ORDER_OF)};
#undef ORDER_OF
    return orders[op];
}

static bool is_live(const clf_graph *graph, const value_use *uses, const graph_node *node)
{
    for (int i = 0; i < node->result_count; i++)
        if (uses[node->results[i]].reader_count || graph->values[node->results[i]].is_output)
            return true;
    return false;
}

static void find_uses(const clf_graph *graph, value_use *uses)
{
    for (clf_value value = 1; value < graph->value_count; value++) {
        const graph_value *declared = &graph->values[value];
        uses[value].last_reader = -1;
        uses[value].escapes |= declared->is_output;
        uses[value].constant = declared->kind == VALUE_CONSTANT;
        uses[declared->update].reader_count++;
        uses[declared->update].escapes = true;
    }
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const graph_node *node = &graph->nodes[i];
        for (int j = is_live(graph, uses, node) ? 0 : node->input_count; j < node->input_count;
             j++) {
            value_use *use = &uses[node->inputs[j]];
            use->reader_count++;
            use->last_reader = (int)max64(use->last_reader, i);
        }
    }
    for (int i = 0; i < graph->node_count; i++) {
        const graph_node *node = &graph->nodes[i];
        bool constant = true;
        for (int j = 0; j < node->input_count; j++)
            constant &= uses[node->inputs[j]].constant;
        for (int j = 0; j < node->result_count; j++)
            uses[node->results[j]].constant =
                constant && !graph->values[node->results[j]].is_output;
    }
}

static int source_group(const fuser *work, clf_value value)
{
    const int producer = work->graph->values[value].producer;
    return producer < 0 ? -1 : work->out->group_of[producer];
}

/* Whether another of the node's operands needs this group first. A long search counts as yes. */
static bool feeds_other_operand(fuser *work, int group, int node)
{
    const int search = ++work->search_count;
    int depth = 0, steps = 0;
    work->stack[depth++] = group;
    while (depth > 0) {
        const growing_group *from = &work->growing[work->stack[--depth]];
        for (int i = 0; i < from->reader_count; i++) {
            growing_group *reader = &work->growing[from->readers[i]];
            if (reader->wanted_by == node || ++steps > MAX_SEARCH_STEPS)
                return true;
            if (reader->seen_by != search)
                work->stack[depth++] = from->readers[i];
            reader->seen_by = search;
        }
    }
    return false;
}

/* How many more tensors the group's kernel takes if the map joins it. */
static int added_tensors(const fuser *work, int group, const graph_node *node)
{
    const value_use *use = &work->out->uses[node->results[0]];
    int added = (use->escapes || use->reader_count > 1) + node->settings.formula.index_count;
    for (int i = 0; i < node->input_count; i++)
        added += source_group(work, node->inputs[i]) != group &&
                 work->read_by[node->inputs[i]] != group + 1;
    return added;
}

/* Only an op's first result passes through its epilogue. */
static bool can_read_within(const fuser *work, int group, const graph_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const graph_value *read = &work->graph->values[node->inputs[i]];
        if (source_group(work, node->inputs[i]) == group &&
            work->graph->nodes[read->producer].results[0] != node->inputs[i])
            return false;
    }
    return true;
}

/* The map would make a group launch that is now a shared view or a concat in place, or that now
 * runs only once. */
static bool spoils_free_group(const fuser *work, const fused_group *host, const graph_node *node)
{
    const value_use *uses = work->out->uses;
    const graph_node *last = &work->graph->nodes[host->nodes[host->node_count - 1]];
    const clf_value result = last->results[0];
    if (clf_result_order(last->op) == ORDER_VIEW && uses[result].reader_count > 1 &&
        !work->graph->values[result].is_output)
        return true;
    if ((clf_result_order(last->op) == ORDER_VIEW || last->op == OP_concat) &&
        clf_count_prologue_maps(work->graph, uses, &work->options->limits, node))
        return true;
    for (int i = 0; uses[result].constant && i < node->input_count; i++)
        if (!uses[node->inputs[i]].constant)
            return true;
    return false;
}

/* A scatter writes only some elements. And an op may slice its maps' operands anywhere, which a
 * quantised block does not allow. */
static bool can_follow(const clf_graph *graph, op_id head, const graph_node *map)
{
    for (int i = 0; i < map->input_count && head != OP_map; i++)
        if (dtype_is_quantised(graph->values[map->inputs[i]].dtype))
            return false;
    return head != OP_scatter;
}

static bool can_join(fuser *work, int group, int index)
{
    const clf_graph *graph = work->graph;
    const graph_node *node = &graph->nodes[index];
    const growing_group *host = &work->growing[group];
    const int tensors = host->tensor_count + added_tensors(work, group, node);
    const int arguments = work->options->limits.max_argument_bytes / 8 - RESERVED_ARGUMENTS;
    return can_follow(graph, graph->nodes[group].op, node) &&
           clf_shape_equal(result_shape(graph, &graph->nodes[group]), result_shape(graph, node)) &&
           host->group.node_count < MAX_GROUP_NODES &&
           host->expr_nodes + node->settings.formula.node_count <= MAX_KERNEL_NODES &&
           tensors * ARGUMENTS_PER_TENSOR <= arguments && can_read_within(work, group, node) &&
           !spoils_free_group(work, &host->group, node) && !feeds_other_operand(work, group, index);
}

/* Prefers a group that launches anyway to a bare view, and then the latest. */
static int choose_group(fuser *work, int index)
{
    const graph_node *node = &work->graph->nodes[index];
    int best = index;
    int64_t best_rank = -1;
    if (node->op != OP_map || work->options->no_fuse)
        return best;
    for (int i = 0; i < node->input_count; i++)
        if (source_group(work, node->inputs[i]) >= 0)
            work->growing[source_group(work, node->inputs[i])].wanted_by = index;
    for (int i = 0; i < node->input_count; i++) {
        const int group = source_group(work, node->inputs[i]);
        if (group < 0)
            continue;
        const bool is_view = clf_result_order(work->graph->nodes[group].op) == ORDER_VIEW;
        const int64_t rank = group + (is_view ? 0 : (int64_t)work->graph->node_count);
        if (rank > best_rank && can_join(work, group, index)) {
            best = group;
            best_rank = rank;
        }
    }
    return best;
}

static void place_node(fuser *work, int index)
{
    const graph_node *node = &work->graph->nodes[index];
    const int group = choose_group(work, index);
    growing_group *host = &work->growing[group];
    work->out->group_of[index] = group;
    if (node->op == OP_map) {
        host->tensor_count += added_tensors(work, group, node);
        host->expr_nodes += node->settings.formula.node_count;
    }
    for (int i = 0; i < node->input_count; i++) {
        const int source = source_group(work, node->inputs[i]);
        if (node->op == OP_map)
            work->read_by[node->inputs[i]] = group + 1;
        if (source < 0 || source == group)
            continue;
        growing_group *from = &work->growing[source];
        work->out->uses[node->inputs[i]].escapes = true;
        from->group.has_readers = true;
        host->unfinished_sources++;
        (void)ARENA_PUSH(work->pool, from->readers, from->reader_count, group);
    }
    (void)ARENA_PUSH(work->pool, host->group.nodes, host->group.node_count, index);
}

/* A group runs at its last node, or as soon after as its sources have. */
static void order_groups(fuser *work)
{
    fusion *out = work->out;
    for (int index = 0; index < work->graph->node_count; index++) {
        if (out->group_of[index] < 0)
            continue;
        growing_group *due = &work->growing[out->group_of[index]];
        if (due->group.nodes[due->group.node_count - 1] != index)
            continue;
        due->passed_over = due->unfinished_sources > 0;
        int depth = 0;
        if (!due->passed_over)
            work->stack[depth++] = out->group_of[index];
        while (depth > 0) {
            const growing_group *ready = &work->growing[work->stack[--depth]];
            out->groups[out->group_count++] = ready->group;
            for (int i = 0; i < ready->reader_count; i++) {
                growing_group *reader = &work->growing[ready->readers[i]];
                if (--reader->unfinished_sources == 0 && reader->passed_over)
                    work->stack[depth++] = ready->readers[i];
            }
        }
    }
}

void clf_fuse(const clf_graph *graph, const plan_options *options, arena *pool, fusion *out)
{
    const int count = graph->node_count;
    *out = (fusion){.groups = ARENA_NEW(pool, fused_group, count),
                    .group_of = ARENA_NEW(pool, int, count),
                    .uses = ARENA_NEW(pool, value_use, graph->value_count)};
    fuser work = {.graph = graph,
                  .options = options,
                  .pool = pool,
                  .out = out,
                  .growing = ARENA_NEW(pool, growing_group, count),
                  .stack = ARENA_NEW(pool, int, count + 1),
                  .read_by = ARENA_NEW(pool, int, graph->value_count)};
    find_uses(graph, out->uses);
    for (int i = 0; i < count; i++) {
        out->group_of[i] = -1;
        if (is_live(graph, out->uses, &graph->nodes[i]))
            place_node(&work, i);
    }
    order_groups(&work);
}
