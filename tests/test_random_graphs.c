/* Seeded graphs of maps, views and a few other ops, against the reference. All values are square
 * and of one size, so that rounds share programs. */
#include "base/integer.h"
#include "support/planning.h"
#include "support/products.h"

enum { MOST_VALUES = 64 };

typedef struct grower {
    random_source random;
    clf_graph *graph;
    int64_t side;
    clf_storage storage;
    clf_value values[MOST_VALUES];
    int count;
} grower;

/* Mostly a recent one, which makes chains. */
static clf_value pick(grower *work)
{
    const int64_t oldest = random_integer(&work->random, 0, 2) ? max64(work->count - 2, 0) : 0;
    return work->values[random_integer(&work->random, oldest, work->count - 1)];
}

static clf_value add_random_op(grower *work)
{
    clf_graph *graph = work->graph;
    const clf_value a = pick(work), b = pick(work);
    switch (random_integer(&work->random, 0, 7)) {
    case 0:
        return ADD_OP(graph, "matmul", CLF_INPUTS(a, b), .storage = work->storage);
    case 1:
        return ADD_OP(graph, "transpose", CLF_INPUTS(a), CLF_ATTRS(CLF_NUMBERS("perm", 1, 0)));
    case 2:
        return ADD_MAP(graph, "a + row / 2", a,
                       ADD_OP(graph, "slice", CLF_INPUTS(b),
                              CLF_ATTRS(CLF_NUMBERS("axis", 0), CLF_NUMBERS("start", -1))));
    case 3:
        return ADD_OP(graph, "reshape",
                      CLF_INPUTS(ADD_OP(graph, "reshape", CLF_INPUTS(a),
                                        CLF_ATTRS(CLF_NUMBERS("shape", -1)))),
                      CLF_ATTRS(CLF_NUMBERS("shape", (double)work->side, -1)));
    default:
        return ADD_OP(graph, "map", CLF_INPUTS(a, b), CLF_ATTRS(CLF_TEXT("expr", "a + b / 2")),
                      .storage = work->storage);
    }
}

static clf_graph *random_graph(uint64_t seed, int ops, int64_t side, clf_storage storage)
{
    grower work = {random_start(seed), new_graph(), side, storage, {0}, 0};
    while (work.count < 3) {
        work.values[work.count] = ADD_INPUT(work.graph, CLF_SHAPE(side, side), .storage = storage,
                                            .constant = work.count == 1);
        work.count++;
    }
    while (work.count < 3 + ops) {
        const clf_value added = add_random_op(&work);
        work.values[work.count++] = added;
        if (work.count == 3 + ops || !random_integer(&work.random, 0, 4))
            add_output(work.graph, added);
    }
    for (int input = 0; input < 3; input += 2)
        if (random_integer(&work.random, 0, 1))
            ASSERT_OK(clf_graph_update(work.graph, work.values[input], pick(&work), &error));
    return work.graph;
}

static void results_match_fused_apart_and_tiled(void **state)
{
    (void)state;
    static const struct {
        context_kind context;
        clf_storage storage;
        int64_t side;
        bool no_fuse;
    } ways[] = {{CONTEXT_DEFAULT, CLF_BUFFER, 21, false},
                {CONTEXT_DEFAULT, CLF_BUFFER, 21, true},
                {CONTEXT_ALL_LIMITS, CLF_IMAGE, 75, false},
                {CONTEXT_ALL_LIMITS, CLF_BUFFER, 301, false}};
    for (int round = 0; round < test_rounds(2 * COUNT_OF(ways)); round++) {
        const int way = round % COUNT_OF(ways);
        clf_graph *graph = random_graph((uint64_t)round, 7, ways[way].side, ways[way].storage);
        COMPARE(graph, .context = test_context(ways[way].context), .seed = (uint64_t)round,
                .changing = round % 3 == 1,
                .plan = CLF_PLAN(.no_fuse = ways[way].no_fuse, .storage = ways[way].storage));
        clf_graph_release(graph);
    }
}

/* Each node must run once, after those that it reads. */
static void check_order(const clf_graph *graph, const schedule *planned)
{
    bool done[4 * MOST_VALUES] = {0};
    for (int i = 0; i < planned->group_count; i++)
        for (int j = 0; j < planned->groups[i].node_count; j++) {
            const graph_node *node = &graph->nodes[planned->groups[i].nodes[j]];
            for (int k = 0; k < node->input_count; k++)
                assert_true(done[node->inputs[k]] || graph->values[node->inputs[k]].producer < 0);
            assert_false(done[node->results[0]]);
            done[node->results[0]] = true;
        }
    for (clf_value value = 1; value < graph->value_count; value++)
        assert_true(done[value] || !graph->values[value].is_output);
}

/* Once an update is in an input's tensor, no later group may take that for the old contents. */
static void check_old_contents_are_read_first(const clf_graph *graph, const schedule *planned)
{
    bool replaced[4 * MOST_VALUES] = {0};
    for (const launch_group *group = planned->groups;
         group < planned->groups + planned->group_count; group++)
        for (int writing = 0; writing < 2; writing++)
            for (int i = 0; i < group->launch_count; i++) {
                const launch *one = &planned->launches[group->first_launch + i];
                for (const launch_argument *tile = one->arguments;
                     tile < one->arguments + one->argument_count; tile++) {
                    if (tile->kind != ARGUMENT_TILE || tile->written != writing)
                        continue;
                    const clf_value input = planned->stores[tile->store].value;
                    if (writing)
                        replaced[input] = graph->values[input].update;
                    else if (tile->store == planned->values[input].store &&
                             one->phase == PHASE_STEP)
                        assert_false(replaced[input]);
                }
            }
}

static void larger_graphs_plan_soundly_for_any_device(void **state)
{
    (void)state;
    plan_options devices[] = {options_of_h100(), options_of_phone(), options_of_small_limits(),
                              options_of_phone()};
    devices[3].limits.max_image_width = devices[3].limits.max_image_height = 16;
    for (int round = 0; round < test_rounds(200); round++) {
        plan_options options = devices[round % COUNT_OF(devices)];
        options.storage = round / COUNT_OF(devices) % 2 ? CLF_IMAGE : CLF_BUFFER;
        clf_graph *graph = random_graph((uint64_t)round, 40, 75, options.storage);
        schedule planned = plan_for(graph, &options);
        check_order(graph, &planned);
        check_old_contents_are_read_first(graph, &planned);
        clf_arena_free(&planned.pool);
        clf_graph_release(graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_match_fused_apart_and_tiled),
        cmocka_unit_test(larger_graphs_plan_soundly_for_any_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
