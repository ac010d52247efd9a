/* Maps that are too long for one kernel, or have more operands than one launch can take. */
#include "stage/form.h"

/* `views` holds the result, then one view for each of the formula's operands. */
static void build_formula(builder *build, const expr *formula, clf_dtype rounding,
                          const view *views)
{
    int *sources = BUILD_NEW(build, int, formula->name_count);
    for (int i = 0; i < formula->name_count; i++)
        sources[i] = i + 1;
    const epilogue_step steps[] = {{.rounding = CLF_F32, .stored_in = -1},
                                   {*formula, sources, rounding, .stored_in = 0}};
    clf_build_epilogue(build,
                       &(target){views[0].shape, views, formula->name_count + 1, 1, steps, 2});
}

/* A run of a target's steps, as a target of its own. */
typedef struct excerpt {
    target part;
    view *views;
    int *view_of; /* By source, offset by the count of steps: its index in `views`, or 0. */
} excerpt;

static int take_source(excerpt *taken, const target *whole, const view *values, int source)
{
    int *index = &taken->view_of[whole->step_count + source];
    if (!*index) {
        *index = taken->part.view_count++;
        taken->views[*index] = source < 0 ? values[step_source(source)] : whole->views[source];
    }
    return *index;
}

/* `values` says where each step is stored; the store is -1 for one that is not. */
static void build_steps(builder *build, const target *whole, const view *values, int first,
                        int last)
{
    const int most = whole->view_count + whole->step_count;
    epilogue_step *steps = BUILD_NEW(build, epilogue_step, last - first + 2);
    excerpt taken = {.views = BUILD_NEW(build, view, most), .view_of = BUILD_NEW(build, int, most)};
    taken.part = (target){whole->shape, taken.views, 0, 0, steps, last - first + 2};
    steps[0] = whole->steps[0];
    for (int i = last; i >= first; i--) {
        steps[i - first + 1] = whole->steps[i];
        steps[i - first + 1].stored_in = values[i].store < 0 ? -1 : taken.part.view_count;
        if (values[i].store >= 0)
            taken.views[taken.part.view_count++] = values[i];
    }
    taken.part.written_count = taken.part.view_count;
    for (epilogue_step *step = &steps[1]; step < steps + taken.part.step_count; step++) {
        int *sources = BUILD_NEW(build, int, step->formula.name_count);
        for (int j = 0; j < step->formula.name_count; j++) {
            const int source = step->sources[j];
            sources[j] = source <= step_source(first) ? source + first - 1
                                                      : take_source(&taken, whole, values, source);
        }
        step->sources = sources;
    }
    clf_build_epilogue(build, &taken.part);
}

static void build_halves(builder *build, const target *result)
{
    const int count = result->step_count, middle = (count - 1) / 2;
    view *values = BUILD_NEW(build, view, count);
    bool *crosses = BUILD_NEW(build, bool, count);
    crosses[middle] = true;
    for (int i = count - 1; i > 0; i--) {
        const epilogue_step *step = &result->steps[i];
        for (int j = 0; i > middle && j < step->formula.name_count; j++)
            if (step->sources[j] < 0 && step_source(step->sources[j]) <= middle)
                crosses[step_source(step->sources[j])] = true;
        values[i] = step->stored_in >= 0 ? result->views[step->stored_in]
                    : crosses[i]         ? clf_build_scratch_like(build, &result->views[0],
                                                                  computed_type(step->rounding))
                                         : (view){.store = -1};
        /* The second half may read what this would overwrite. */
        if (build->in_place && i <= middle && step->stored_in >= 0)
            values[i] =
                clf_build_scratch(build, &values[i].shape, values[i].dtype, clf_order_row_major());
    }
    build_steps(build, result, values, 1, middle);
    build_steps(build, result, values, middle + 1, count - 1);
    for (int i = 1; build->in_place && i <= middle; i++)
        if (result->steps[i].stored_in >= 0)
            clf_build_copy(build, &values[i],
                           clf_into(build, &result->views[result->steps[i].stored_in]));
}

/* A texel's four lanes can lie in four tiles of each operand, but one element lies in one. */
static void build_through_buffer(builder *build, const target *result)
{
    view *views = BUILD_COPY(build, result->views, result->view_count);
    views[0] = clf_build_scratch_like(build, &result->views[0], CLF_F32);
    target staged = *result;
    staged.views = views;
    clf_build_epilogue(build, &staged);
    clf_build_copy(build, &views[0], clf_into(build, &result->views[0]));
}

/* One expression, evaluated in parts. Each node belongs to the part whose root is its `owner`. */
typedef struct spill_node {
    int first, owner, copied_to;
    int size, weight; /* Of the part so far: its nodes, and those of them that count. */
    bool is_root;
    view value;
} spill_node;

/* The nodes that count are the operands, or `by_length` all. */
static void choose_parts(const expr *formula, bool by_length, int most, spill_node *nodes)
{
    for (int i = 0; i < formula->node_count; i++) {
        const expr_node *node = &formula->nodes[i];
        spill_node *own = &nodes[i];
        *own = (spill_node){node->arity ? nodes[node->arguments[0]].first : i, .size = 1,
                            .weight = by_length || node->kind == EXPR_OPERAND};
        for (int j = 0; j < node->arity; j++) {
            own->size += nodes[node->arguments[j]].size;
            own->weight += nodes[node->arguments[j]].weight;
        }
        for (int cuts = 0; cuts < node->arity && own->weight > most; cuts++) {
            spill_node *heaviest = &nodes[node->arguments[0]];
            for (int j = 1; j < node->arity; j++)
                if (heaviest->is_root || (!nodes[node->arguments[j]].is_root &&
                                          nodes[node->arguments[j]].weight > heaviest->weight))
                    heaviest = &nodes[node->arguments[j]];
            heaviest->is_root = true;
            own->size -= heaviest->size - 1;
            own->weight -= heaviest->weight - 1;
        }
    }
    nodes[formula->node_count - 1].is_root = true;
    for (int i = formula->node_count - 1; i >= 0; i--)
        for (int j = 0; j < formula->nodes[i].arity; j++)
            nodes[formula->nodes[i].arguments[j]].owner = nodes[i].is_root ? i : nodes[i].owner;
}

static void build_part(builder *build, const target *result, spill_node *nodes, int root)
{
    const epilogue_step *step = &result->steps[1];
    view *views = BUILD_NEW(build, view, nodes[root].size + 1);
    int *taken_as = BUILD_NEW(build, int, step->formula.name_count); /* An index into `views`. */
    expr part = {.nodes = BUILD_NEW(build, expr_node, nodes[root].size)};
    for (int i = nodes[root].first; i <= root; i++) {
        if (i != root && nodes[i].owner != root)
            continue;
        expr_node node = step->formula.nodes[i];
        if (i != root && nodes[i].is_root) {
            node = (expr_node){EXPR_OPERAND, part.name_count++, .is_integer = node.is_integer};
            views[part.name_count] = nodes[i].value;
        } else if (node.kind == EXPR_OPERAND) {
            int *place = &taken_as[node.operand];
            *place = *place ? *place : ++part.name_count;
            views[*place] = result->views[step->sources[node.operand]];
            node.operand = *place - 1;
        }
        for (int j = 0; j < node.arity; j++)
            node.arguments[j] = nodes[node.arguments[j]].copied_to;
        nodes[i].copied_to = part.node_count;
        part.nodes[part.node_count++] = node;
    }
    const bool is_last = root == step->formula.node_count - 1;
    const clf_dtype dtype = is_last                     ? step->rounding
                            : expr_gives_integer(&part) ? CLF_I64
                                                        : CLF_F32;
    views[0] = nodes[root].value =
        is_last ? result->views[0] : clf_build_scratch_like(build, &result->views[0], dtype);
    build_formula(build, &part, dtype, views);
}

void clf_build_spilled(builder *build, const target *result)
{
    if (result->step_count > 2) {
        build_halves(build, result);
        return;
    }
    const expr *formula = &result->steps[result->step_count - 1].formula;
    const bool by_length = formula->node_count > MAX_KERNEL_NODES;
    if (formula->name_count <= MAX_EXPR_ARITY && !by_length) {
        if (formula->name_count <= 1 || !clf_target_has_images(build, result))
            BUILD_FAIL(build, CLF_UNSUPPORTED, "%s: the device allows a kernel too few arguments",
                       build->op_name);
        build_through_buffer(build, result);
        return;
    }
    /* A part that still does not fit comes back here, and is halved again. */
    const int64_t plain_operands = build->limits->max_argument_bytes / 8 / 3;
    const int64_t most = max64(min64(formula->name_count / 2, plain_operands), MAX_EXPR_ARITY);
    spill_node *nodes = BUILD_NEW(build, spill_node, formula->node_count);
    choose_parts(formula, by_length, by_length ? MAX_KERNEL_NODES : (int)most, nodes);
    for (int i = 0; i < formula->node_count; i++)
        if (nodes[i].is_root)
            build_part(build, result, nodes, i);
}
