/* Finds the stores that last from step to step, and gives those that are packs their recipes. */
#include "plan/planning.h"

/* What a store holds: the launches that led to it, and the constants that those read. */
typedef struct origin {
    hash128 recipe;
    clf_value *sources;
    int source_count;
} origin;

typedef struct packer {
    schedule *out;
    origin *origins; /* By store. */
    int *places;     /* By value: its place among the present launch's sources, if it is there. */
} packer;

static void find_lasting(schedule *out)
{
    for (const launch *one = out->launches; one < out->launches + out->launch_count; one++)
        for (int i = 0; i < one->argument_count; i++) {
            const launch_argument *tile = &one->arguments[i];
            if (tile->kind != ARGUMENT_TILE)
                continue;
            store *held = &out->stores[tile->store];
            const bool needed =
                one->phase == PHASE_STEP || (one->phase == PHASE_BINDINGS && tile->written);
            held->lasting |= needed && held->constant && !held->value;
        }
}

/* Sources are numbered by first appearance, so that a recipe is the same in any graph. */
static void add_operand(packer *self, origin *made, const origin *operand)
{
    made->recipe = clf_hash_more(made->recipe, &operand->recipe, sizeof operand->recipe);
    for (int i = 0; i < operand->source_count; i++) {
        const clf_value source = operand->sources[i];
        int *place = &self->places[source];
        if (*place >= made->source_count || made->sources[*place] != source) {
            *place = made->source_count;
            (void)ARENA_PUSH(&self->out->pool, made->sources, made->source_count, source);
        }
        made->recipe = clf_hash_more(made->recipe, place, sizeof *place);
    }
}

static void follow_launch(packer *self, const launch *one)
{
    const schedule *out = self->out;
    origin made = {.recipe = out->programs[one->program].hash};
    for (int i = 0; i < one->argument_count; i++) {
        const launch_argument *argument = &one->arguments[i];
        made.recipe = clf_hash_more(made.recipe, &argument->number, sizeof argument->number);
        if (argument->kind == ARGUMENT_TILE)
            add_operand(self, &made, &self->origins[argument->store]);
    }
    for (int i = 0; i < one->argument_count; i++) {
        if (!one->arguments[i].written)
            continue;
        const int held = one->arguments[i].store;
        const tiling *tiles = &out->stores[held].tiling;
        const int64_t which[] = {i, (int64_t)one->global_size, tiles->elements,
                                 tiles->tile_elements};
        self->origins[held] = made;
        self->origins[held].recipe = clf_hash_more(made.recipe, which, sizeof which);
    }
}

static pack pack_of(const clf_graph *graph, int held, const origin *made)
{
    pack added = {held, made->recipe, made->sources, made->source_count, 0};
    for (int i = 1; i < made->source_count; i++)
        if (clf_shape_count(&graph->values[made->sources[i]].shape) >
            clf_shape_count(&graph->values[made->sources[added.owner]].shape))
            added.owner = i;
    return added;
}

void clf_planning_find_packs(planning *work)
{
    builder *build = &work->build;
    schedule *out = build->out;
    packer self = {out, BUILD_NEW(build, origin, out->store_count),
                   BUILD_NEW(build, int, work->graph->value_count)};
    find_lasting(out);
    for (int i = 0; i < out->store_count; i++)
        if (out->stores[i].value)
            self.origins[i] = (origin){.sources = &out->stores[i].value, .source_count = 1};
    for (int i = 0; i < out->launch_count; i++)
        if (out->launches[i].phase == PHASE_CONSTANTS)
            follow_launch(&self, &out->launches[i]);
    for (int i = 0; i < out->store_count; i++)
        if (out->stores[i].lasting && self.origins[i].source_count)
            BUILD_PUSH(build, packs, pack_count, pack_of(work->graph, i, &self.origins[i]));
}
