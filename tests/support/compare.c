#include "support/compare.h"

#include "base/arena.h"
#include "support/guarded.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The arrays are indexed by clf_value. */
typedef struct trial {
    const clf_graph *graph;
    const compare_params *params;
    clf_context *context;
    clf_plan *plan;
    host_tensor *want, *got;
    guarded_tensor *bound;
    arena pool;
} trial;

static void print_value(const trial *run, clf_value number)
{
    const graph_value *value = &run->graph->values[number];
    print_error("  %s: %s %s%s%s%s%s", value->name, clf_dtype_name(value->dtype),
                clf_shape_name(&value->shape).text, value->layout == CLF_NHWC ? " nhwc" : "",
                value->storage == CLF_IMAGE ? " image" : "",
                value->kind == VALUE_CONSTANT ? " const" : "", value->is_output ? " output" : "");
    const guarded_tensor *bound = &run->bound[number];
    if (bound->memory && run->params->views) {
        shape strides = {.rank = value->shape.rank};
        memcpy(strides.dims, bound->strides, sizeof bound->strides);
        print_error(" strides %s offset %" PRId64, clf_shape_name(&strides).text, bound->offset);
    }
}

static void print_node(const clf_graph *graph, const graph_node *node)
{
    print_error(" = %s(", clf_op_name(node->op));
    for (int i = 0; i < node->input_count; i++)
        print_error("%s%s", i ? ", " : "", graph->values[node->inputs[i]].name);
    print_error(")");
    for (const clf_attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++) {
        print_error(" %s=%s", attr->name, attr->text ? attr->text : "");
        for (size_t i = 0; i < attr->count; i++)
            print_error("%s%g", i ? "," : "", attr->numbers[i]);
    }
}

/* Says what was run, and fails the test. */
static void give_up(const trial *run)
{
    const char *setting = getenv("CLFUSE_TEST_SEED");
    clf_device_info device = {.size = sizeof device};
    ASSERT_OK(clf_context_device(run->context, &device, &error));
    print_error("seed %" PRIu64 " with CLFUSE_TEST_SEED=%s; max_image %zu, max_alloc %" PRIu64
                ", max_work_group %zu\n",
                run->params->seed, setting ? setting : "1", device.max_image_width,
                device.max_alloc, device.max_work_group);
    for (clf_value value = 1; value < run->graph->value_count; value++) {
        print_value(run, value);
        if (run->graph->values[value].kind == VALUE_RESULT)
            print_node(run->graph, &run->graph->nodes[run->graph->values[value].producer]);
        print_error("\n");
    }
    fail();
}

static void require(const trial *run, clf_status status, const clf_error *error)
{
    if (status == CLF_OK)
        return;
    print_error("status %d: ", (int)status);
    /* cmocka cuts a longer message short, and a compiler's log is long. */
    for (size_t at = 0; at < strlen(error->message); at += 512)
        print_error("%.512s", error->message + at);
    print_error("\n");
    give_up(run);
}

static void default_outputs(clf_graph *graph)
{
    for (clf_value value = 1; value < graph->value_count; value++)
        if (graph->values[value].is_output || graph->values[value].update)
            return;
    assert_true(graph->node_count > 0);
    const graph_node *last = &graph->nodes[graph->node_count - 1];
    for (int i = 0; i < last->result_count; i++)
        add_output(graph, last->results[i]);
}

static void fill_input(const trial *run, clf_value number, random_source *source)
{
    const graph_value *value = &run->graph->values[number];
    input_fill fill = RANGE(number, -1, 1);
    for (size_t i = 0; i < run->params->fill_count; i++)
        if (run->params->fills[i].value == number)
            fill = run->params->fills[i];
    host_tensor *tensor = &run->want[number];
    ASSERT_OK(clf_host_create(&value->shape, value->dtype, tensor, &error));
    const int64_t count = clf_shape_count(&value->shape);
    for (int64_t i = 0; i < count; i++) {
        if (fill.data)
            clf_host_set(tensor, i, fill.data[i]);
        else if (dtype_is_integer(value->dtype))
            clf_host_write(
                tensor, i,
                integer_number(random_integer(source, (int64_t)fill.low, (int64_t)fill.high)));
        else
            clf_host_set(tensor, i, random_real(source, fill.low, fill.high));
    }
}

static void bind_values(const trial *run)
{
    random_source numbers = random_start(run->params->seed),
                  scatter = random_start(~run->params->seed);
    clf_error error;
    for (clf_value number = 1; number < run->graph->value_count; number++) {
        const graph_value *value = &run->graph->values[number];
        if (value->kind != VALUE_RESULT)
            fill_input(run, number, &numbers);
        if (value->kind == VALUE_SCALAR) {
            require(run,
                    clf_plan_set_scalar(run->plan, number, (float)host_get(&run->want[number], 0),
                                        &error),
                    &error);
        } else if (value->kind != VALUE_RESULT || value->is_output) {
            guarded_tensor *bound = &run->bound[number];
            *bound = guarded_create(run->context, value, run->params->views ? &scatter : NULL);
            if (value->kind != VALUE_RESULT)
                guarded_write(bound, &run->want[number]);
            /* The reference starts from what the blocks hold. */
            if (value->kind != VALUE_RESULT && dtype_is_quantised(value->dtype))
                require(run,
                        clf_tensor_read(bound->tensor, CLF_F32, run->want[number].data,
                                        (size_t)clf_shape_count(&value->shape), &error),
                        &error);
            require(run, clf_plan_bind(run->plan, number, bound->tensor, &error), &error);
        }
    }
}

/* Reads back every bound tensor into `got`. */
static void run_step(const trial *run, host_tensor *got)
{
    const clf_graph *graph = run->graph;
    clf_error error;
    for (clf_value value = 1; value < graph->value_count; value++)
        if (run->bound[value].tensor && graph->values[value].kind == VALUE_RESULT)
            guarded_write(&run->bound[value], NULL);
    require(run, clf_plan_run(run->plan, NULL, &error), &error);
    require(run, clf_context_finish(run->context, &error), &error);
    for (clf_value value = 1; value < graph->value_count; value++) {
        const int64_t damage =
            run->bound[value].tensor ? guarded_read(&run->bound[value], &got[value]) : -1;
        if (damage >= 0) {
            print_error("%s: a guard was written at element %" PRId64
                        " of a buffer where it starts at %" PRId64 "\n",
                        graph->values[value].name, damage / dtype_bytes(graph->values[value].dtype),
                        run->bound[value].offset);
            give_up(run);
        }
    }
}

static void require_close(const trial *run, clf_value number, const host_tensor *want,
                          tolerance limit)
{
    const difference found = clf_difference_of(&run->got[number], want);
    if (clf_difference_within(&found, limit))
        return;
    shape at = want->shape;
    int64_t rest = found.worst;
    for (int axis = at.rank - 1; axis >= 0; axis--) {
        at.dims[axis] = rest % want->shape.dims[axis];
        rest /= want->shape.dims[axis];
    }
    print_error("%s: NMSE %.3g (limit %.3g), %" PRId64
                " NaN or infinities misplaced; at %s got %.9g, want %.9g\n",
                run->graph->values[number].name, clf_difference_nmse(&found), limit.nmse,
                found.misplaced, clf_shape_name(&at).text, found.worst_got.real,
                found.worst_want.real);
    give_up(run);
}

/* Inputs are checked too: one that is not updated must be as it was. */
static void check_values(const trial *run)
{
    const clf_math math = run->params->plan ? run->params->plan->math : CLF_MATH_AUTO;
    for (clf_value number = 1; number < run->graph->value_count; number++) {
        const graph_value *value = &run->graph->values[number];
        const bool exact = run->params->exact || (value->kind != VALUE_RESULT && !value->update);
        if (run->bound[number].tensor)
            require_close(run, number, &run->want[value->update ? value->update : number],
                          exact ? (tolerance){0, 0}
                                : clf_default_tolerance(run->graph, math, value->dtype));
    }
}

static void check_second_run(trial *run)
{
    host_tensor *again = ARENA_NEW(&run->pool, host_tensor, run->graph->value_count);
    assert_non_null(again);
    run_step(run, again);
    for (clf_value value = 1; value < run->graph->value_count; value++) {
        const size_t bytes = host_bytes(&again[value]);
        if (again[value].data && memcmp(again[value].data, run->got[value].data, bytes) != 0) {
            print_error("%s: a second run gave other bits\n", run->graph->values[value].name);
            give_up(run);
        }
        clf_host_free(&again[value]);
    }
}

static compare_counts count_launches(trial *run)
{
    size_t count = 0;
    ASSERT_OK(clf_plan_launch_count(run->plan, &count, &error));
    size_t *programs = ARENA_NEW(&run->pool, size_t, count + 1);
    assert_non_null(programs);
    compare_counts counts = {0};
    for (size_t i = 0; i < count; i++) {
        clf_launch_info launch = {.size = sizeof launch};
        ASSERT_OK(clf_plan_launch(run->plan, i, &launch, &error));
        counts.launches += !launch.once;
        programs[counts.programs] = launch.program;
        size_t first = 0;
        while (programs[first] != launch.program)
            first++;
        counts.programs += first == counts.programs;
    }
    return counts;
}

compare_counts compare_graph(clf_graph *graph, const compare_params *params)
{
    default_outputs(graph);
    random_source axes = random_start(params->seed);
    for (clf_value value = 1; value < graph->value_count; value++) {
        shape *dims = &graph->values[value].shape;
        dims->changing = params->changing || getenv("CLFUSE_TEST_CHANGING")
                             ? (axis_set)random_integer(&axes, 0, AXIS(dims->rank) - 1)
                             : 0;
    }
    trial run = {.graph = graph, .params = params};
    run.context = params->context ? params->context : test_context(CONTEXT_DEFAULT);
    run.want = ARENA_NEW(&run.pool, host_tensor, graph->value_count);
    run.got = ARENA_NEW(&run.pool, host_tensor, graph->value_count);
    run.bound = ARENA_NEW(&run.pool, guarded_tensor, graph->value_count);
    assert_true(run.want && run.got && run.bound);

    clf_error error;
    require(&run, clf_plan_create(run.context, graph, params->plan, &run.plan, &error), &error);
    bind_values(&run);
    require(&run, clf_reference_graph(graph, run.want, &error), &error);
    run_step(&run, run.got);
    check_values(&run);
    if (params->twice)
        check_second_run(&run);
    const compare_counts counts = count_launches(&run);

    clf_plan_release(run.plan);
    for (clf_value value = 1; value < graph->value_count; value++) {
        guarded_release(&run.bound[value]);
        clf_host_free(&run.want[value]);
        clf_host_free(&run.got[value]);
    }
    clf_arena_free(&run.pool);
    return counts;
}
