/* A model's layers repeat. A group that is lowered just as an earlier one was gets a copy of that
 * one's launches, on its own stores. */
#include "plan/planning.h"

/* The view counts by its store's place among the group's, so that aliases must match too. */
static void add_view(builder *build, hasher *state, lowered_group *own, const view *in)
{
    int place = 0;
    while (place < own->store_count && own->stores[place] != in->store)
        place++;
    if (place == own->store_count)
        own->stores[own->store_count++] = in->store;
    clf_hash_view(state, build, in);
    HASHER_ADD_NUMBERS(state, place, in->offset);
}

static void add_rotation(builder *build, hasher *state, lowered_group *own, const rotation *turn)
{
    HASHER_ADD_NUMBERS(state, turn->settings != NULL, turn->factors.shape.rank);
    if (!turn->settings)
        return;
    hasher_add(state, turn->settings, sizeof *turn->settings);
    add_view(build, state, own, &turn->positions);
    if (turn->factors.shape.rank)
        add_view(build, state, own, &turn->factors);
}

static void add_extras(builder *build, hasher *state, lowered_group *own, op_id op,
                       const op_extras *extras)
{
    HASHER_ADD_NUMBERS(state, extras->normalises, extras->has_gamma, extras->sibling_count);
    hasher_add(state, &extras->eps, sizeof extras->eps);
    for (int i = 0; extras->prologue && i < extras->prologue->name_count; i++)
        add_view(build, state, own, &extras->mapped[i]);
    if (extras->prologue)
        clf_hash_step(state, &(epilogue_step){*extras->prologue, (int[MOST_PROLOGUE_OPERANDS]){0},
                                              .rounding = CLF_F32});
    if (extras->has_gamma)
        add_view(build, state, own, &extras->gamma);
    for (int i = 0; i < extras->sibling_count; i++) {
        add_view(build, state, own,
                 op == OP_scatter ? &extras->sibling.values : &extras->weights[i]);
        add_view(build, state, own, &extras->results[i]);
        if (op == OP_scatter)
            add_view(build, state, own, &extras->sibling.indices);
    }
    add_rotation(build, state, own, &extras->rotation);
    add_rotation(build, state, own, &extras->sibling.rotation);
}

static hash128 key_of(planning *work, const graph_node *node, const target *results,
                      lowered_group *own)
{
    builder *build = &work->build;
    hasher state;
    hasher_start(&state);
    HASHER_ADD_NUMBERS(&state, node->op, node->input_count, build->constant, build->in_place,
                       results->written_count, results->view_count);
    /* A map is all in its target. */
    hasher_add(&state, &node->settings, node->op == OP_map ? 0 : sizeof node->settings);
    for (int i = 0; i < node->input_count; i++)
        add_view(build, &state, own, clf_planning_operand(work, node->inputs[i]));
    if (work->extras)
        add_extras(build, &state, own, node->op, work->extras);
    for (int i = 0; i < node->result_count; i++)
        for (int j = 0; j < results[i].view_count; j++)
            add_view(build, &state, own, &results[i].views[j]);
    for (int i = 0; i < results->step_count; i++)
        clf_hash_step(&state, &results->steps[i]);
    return hasher_end(&state);
}

static int same_store(const lowered_group *model, const lowered_group *own, int index)
{
    for (int place = 0; place < own->store_count; place++)
        if (model->stores[place] == index)
            return own->stores[place];
    return index - model->begin.stores + own->begin.stores;
}

static void copy_lowering(builder *build, const lowered_group *model, const lowered_group *own)
{
    schedule *out = build->out;
    for (int i = model->begin.stores; i < model->end.stores; i++)
        BUILD_PUSH(build, stores, store_count, out->stores[i]);
    for (int i = model->begin.choices; i < model->end.choices; i++) {
        choice made = out->choices[i];
        made.first_launch += own->begin.launches - model->begin.launches;
        made.group = out->group_count;
        BUILD_PUSH(build, choices, choice_count, made);
    }
    for (int i = model->begin.launches; i < model->end.launches; i++) {
        launch made = out->launches[i];
        launch_argument *arguments = clf_arena_copy(&out->pool, made.arguments,
                                                    (size_t)made.argument_count, sizeof *arguments);
        for (int j = 0; j < made.argument_count; j++)
            if (arguments[j].kind != ARGUMENT_INTEGER)
                arguments[j].store = same_store(model, own, arguments[j].store);
        made.arguments = arguments;
        BUILD_PUSH(build, launches, launch_count, made);
    }
}

lowered_group *clf_planning_find_repeat(planning *work, const graph_node *node,
                                        const target *results)
{
    builder *build = &work->build;
    lowered_group own = {.begin = clf_build_mark(build)};
    lowered_group *model = clf_build_memo(build, key_of(work, node, results, &own), sizeof own);
    if (!model->end.launches) {
        *model = own;
        return model;
    }
    copy_lowering(build, model, &own);
    return NULL;
}
