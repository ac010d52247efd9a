/* The time to plan a large graph: a stack of transformer layers; and to resize it. */
#include "overhead.h"

#include <stdio.h>

enum { LAYERS = 45, TOKENS = 128, HEADS = 12, DEPTH = 64, WIDTH = HEADS * DEPTH, ROUNDS = 11 };

static clf_graph *graph;
static int nodes;

static clf_value add(const clf_op_params *op)
{
    clf_value result;
    check(clf_graph_op(graph, op, &result, &error));
    nodes++;
    return result;
}

static clf_value input(clf_tensor_params *params, bool constant)
{
    clf_value value;
    params->dtype = CLF_F16;
    params->constant = constant;
    check(clf_graph_input(graph, NULL, params, &value, &error));
    return value;
}

static clf_value vector(int length)
{
    return input(CLF_TENSOR(CLF_SHAPE(length)), true);
}

static clf_value linear(clf_value x, int from, int to)
{
    const clf_value weights = input(CLF_TENSOR(CLF_SHAPE(to, from)), true);
    return add(CLF_OP("matmul", CLF_INPUTS(x, weights), CLF_ATTRS(CLF_NUMBERS("trans_b", 1))));
}

static clf_value with_bias(const char *expression, clf_value x, int width)
{
    const clf_value bias = vector(width);
    return add(CLF_OP("map", CLF_INPUTS(x, bias), CLF_ATTRS(CLF_TEXT("expr", expression))));
}

static clf_value add_and_norm(clf_value x, clf_value skip)
{
    const clf_value bias = vector(WIDTH), gamma = vector(WIDTH), beta = vector(WIDTH);
    x = add(CLF_OP("map", CLF_INPUTS(x, bias, skip), CLF_ATTRS(CLF_TEXT("expr", "x + b + skip"))));
    return add(CLF_OP("layer_norm", CLF_INPUTS(x, gamma, beta)));
}

static clf_value swap_heads_and_tokens(clf_value x)
{
    return add(CLF_OP("transpose", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("perm", 0, 2, 1, 3))));
}

static clf_value split_heads(clf_value x)
{
    return swap_heads_and_tokens(add(
        CLF_OP("reshape", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("shape", 1, -1, HEADS, DEPTH)))));
}

/* BERT-base's layer, without the biases of the keys and values: 21 nodes. */
static clf_value layer(clf_value x)
{
    const clf_value q = split_heads(with_bias("x + b", linear(x, WIDTH, WIDTH), WIDTH));
    const clf_value k = split_heads(linear(x, WIDTH, WIDTH));
    const clf_value v = split_heads(linear(x, WIDTH, WIDTH));
    clf_value y = swap_heads_and_tokens(add(CLF_OP("attention", CLF_INPUTS(q, k, v))));
    y = add(CLF_OP("reshape", CLF_INPUTS(y), CLF_ATTRS(CLF_NUMBERS("shape", 1, -1, WIDTH))));
    x = add_and_norm(linear(y, WIDTH, WIDTH), x);
    y = with_bias("gelu(x + b)", linear(x, WIDTH, 4 * WIDTH), 4 * WIDTH);
    return add_and_norm(linear(y, 4 * WIDTH, WIDTH), x);
}

static double plan_ms(clf_context *planner, size_t *launches)
{
    clf_plan *plan;
    const double start = now_us();
    check(clf_plan_create(planner, graph, NULL, &plan, &error));
    check(clf_plan_launch_count(plan, launches, &error));
    const double spent = now_us() - start;
    clf_plan_release(plan);
    return spent / 1e3;
}

static void build_layers(bool sized)
{
    char sizes[32];
    (void)snprintf(sizes, sizeof sizes, "1, tokens, %d", WIDTH);
    nodes = 0;
    check(clf_graph_create(&graph, &error));
    check(sized ? clf_graph_size(graph, "tokens", TOKENS, &error) : CLF_OK);
    clf_value x =
        input(sized ? CLF_TENSOR(.sizes = sizes) : CLF_TENSOR(CLF_SHAPE(1, TOKENS, WIDTH)), false);
    for (int i = 0; i < LAYERS; i++)
        x = layer(x);
    check(clf_graph_output(graph, x, &error));
}

static double resize_ms(clf_plan *plan, int tokens)
{
    const double start = now_us();
    check(clf_plan_resize(plan, CLF_SIZES({"tokens", tokens}), &error));
    check(clf_plan_compile(plan, &error));
    return (now_us() - start) / 1e3;
}

/* Until the plan is ready to run: with its kernels and its scratch. */
static void measure_resizing(void)
{
    clf_plan *plan;
    build_layers(true);
    check(clf_plan_create(context, graph, NULL, &plan, &error));
    clf_graph_release(graph);
    check(clf_plan_compile(plan, &error));
    /* New sizes first take fresh memory, and later that of the sizes which the plan forgets. */
    static const struct {
        const char *name;
        int longest;
    } kinds[] = {{"resized to its first sizes", TOKENS - 1},
                 {"resized to a size seen before", TOKENS - 1},
                 {NULL, TOKENS - 1 - ROUNDS},
                 {NULL, TOKENS - 1 - 2 * ROUNDS},
                 {"resized to later new sizes", TOKENS - 1 - 3 * ROUNDS}};
    for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++) {
        double times[ROUNDS];
        size_t launches;
        for (int round = 0; round < ROUNDS; round++)
            times[round] = resize_ms(plan, kinds[kind].longest - round);
        check(clf_plan_launch_count(plan, &launches, &error));
        if (kinds[kind].name)
            printf("%-32s %8d %12zu %12.2f\n", kinds[kind].name, nodes, launches,
                   median(times, ROUNDS));
    }
    clf_plan_release(plan);
}

void measure_planning(void)
{
    build_layers(false);

    /* A context may remember what it has planned, so each round has a new one. */
    double first[ROUNDS], again[ROUNDS];
    size_t launches = 0;
    for (int round = 0; round < ROUNDS; round++) {
        clf_context *fresh;
        check(clf_context_create(CLF_CONTEXT(.queue = clf_context_queue(context)), &fresh, &error));
        first[round] = plan_ms(fresh, &launches);
        again[round] = plan_ms(fresh, &launches);
        clf_context_release(fresh);
    }
    clf_graph_release(graph);

    printf("%-32s %8s %12s %12s\n", "median of one planning", "nodes", "launches", "ms");
    const char *const names[] = {"in a new context", "again in that context"};
    for (int i = 0; i < 2; i++)
        printf("%-32s %8d %12zu %12.2f\n", names[i], nodes, launches,
               median(i ? again : first, ROUNDS));
    measure_resizing();
}
