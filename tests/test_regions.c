/* Plans under a cap on memory, on a device. */
#include "base/integer.h"
#include "reference/reference.h"
#include "runtime/passes.h"
#include "support/pictures.h"
#include "support/products.h"
#include "support/tensors.h"

#include <math.h>
#include <stdlib.h>

static clf_tensor *tensor_of(clf_plan *plan, clf_value value)
{
    clf_tensor *tensor;
    ASSERT_OK(clf_plan_tensor(plan, value, &tensor, &error));
    return tensor;
}

static void fill_inputs(clf_plan *plan, const clf_graph *graph)
{
    random_source random = random_start(3);
    for (clf_value value = 1; value < graph->value_count; value++) {
        if (graph->values[value].kind == VALUE_RESULT)
            continue;
        const size_t count = (size_t)info_of(tensor_of(plan, value)).count;
        float *numbers = test_malloc(count * sizeof *numbers);
        for (size_t i = 0; i < count; i++)
            numbers[i] = (float)random_real(&random, -0.5, 0.6);
        ASSERT_OK(clf_tensor_write(tensor_of(plan, value), CLF_F32, numbers, count, &error));
        test_free(numbers);
    }
}

static host_tensor download(clf_tensor *tensor)
{
    host_tensor copy;
    ASSERT_OK(clf_host_create(&tensor->placement.view.shape, CLF_F32, &copy, &error));
    ASSERT_OK(
        clf_tensor_read(tensor, CLF_F32, copy.data, (size_t)clf_shape_count(&copy.shape), &error));
    return copy;
}

static clf_plan *plan_of(clf_context *context, const clf_graph *graph, uint64_t cap)
{
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(context, graph, CLF_PLAN(.max_memory = cap), &plan, &error));
    return plan;
}

static clf_region_info regions_of(clf_plan *plan)
{
    clf_region_info info = {.size = sizeof info};
    ASSERT_OK(clf_plan_describe_regions(plan, &info, &error));
    return info;
}

static void assert_same_outputs(const clf_graph *graph, clf_plan *cut, clf_plan *whole)
{
    assert_int_equal(regions_of(whole).passes, 0);
    fill_inputs(whole, graph);
    ASSERT_OK(clf_plan_run(whole, NULL, &error));
    for (clf_value value = 1; value < graph->value_count; value++) {
        if (!graph->values[value].is_output)
            continue;
        host_tensor got = download(tensor_of(cut, value)), want = download(tensor_of(whole, value));
        const difference apart = clf_difference_of(&got, &want);
        if (!clf_difference_within(&apart, clf_default_tolerance(graph, CLF_MATH_EXACT, CLF_F32)))
            fail_msg("element %ld of value %d is %g, not %g", (long)apart.worst, value,
                     apart.worst_got.real, apart.worst_want.real);
        clf_host_free(&got);
        clf_host_free(&want);
    }
}

/* Releases the context, which is a fresh one. The second run finds what the first has left. */
static clf_region_info assert_equals_uncut(clf_context *context, const clf_graph *graph,
                                           uint64_t cap)
{
    clf_plan *cut = plan_of(context, graph, cap),
             *whole = plan_of(test_context(CONTEXT_DEFAULT), graph, 0);
    fill_inputs(cut, graph);
    for (int run = 0; run < 2; run++)
        ASSERT_OK(clf_plan_run(cut, NULL, &error));
    const clf_region_info info = regions_of(cut);
    assert_in_range(stats_of(context).peak_bytes, 1, info.device_bytes);
    assert_true(!cap || info.device_bytes <= cap);
    assert_same_outputs(graph, cut, whole);
    clf_plan_release(cut);
    clf_plan_release(whole);
    assert_int_equal(stats_of(context).live_bytes, 0);
    clf_context_release(context);
    return info;
}

static uint64_t least_cap(clf_context *context, const clf_graph *graph)
{
    clf_plan *plan = plan_of(context, graph, 1);
    clf_error refusal;
    const uint64_t before = stats_of(context).live_bytes;
    assert_int_equal(clf_plan_compile(plan, &refusal), CLF_NO_MEMORY);
    assert_int_equal(stats_of(context).live_bytes, before);
    clf_plan_release(plan);
    const char *least = strstr(refusal.message, "at least ");
    assert_non_null(least);
    return least ? strtoull(least + strlen("at least "), NULL, 10) : 0;
}

static void random_networks_equal_the_uncut_ones(void **state)
{
    (void)state;
    random_source random = random_start(16);
    for (int round = 0; round < test_rounds(4); round++) {
        clf_graph *graph = random_network(&random, 3, DEVICE_LAYERS);
        const bool is_tiled = round % 4 == 3;
        clf_context *context = open_context(
            CLF_CONTEXT(.max_image = is_tiled ? 64 : 0, .max_alloc = is_tiled ? 1 << 17 : 0));
        for (clf_value value = 1; value < graph->value_count && round % 8 == 7; value++)
            graph->values[value].storage =
                context->session->limits.max_image_width ? CLF_IMAGE : CLF_BUFFER;
        const double least = (double)least_cap(context, graph);
        assert_equals_uncut(context, graph, (uint64_t)(least * exp(random_real(&random, 0.5, 3))));
        clf_graph_release(graph);
    }
}

static void the_least_cap_of_a_refusal_will_do(void **state)
{
    (void)state;
    clf_graph *graph = conv_chain(70, 90, 8, 3);
    const uint64_t least = least_cap(test_context(CONTEXT_DEFAULT), graph);
    const clf_region_info info = assert_equals_uncut(open_context(NULL), graph, least);
    assert_true(info.host_bytes > least && info.regions > 10);
    clf_plan *plan = plan_of(test_context(CONTEXT_DEFAULT), graph, least - 1);
    ASSERT_FAILS(clf_plan_compile(plan, &error), CLF_NO_MEMORY, "max_memory");
    clf_plan_release(plan);
    clf_graph_release(graph);
}

static void a_deep_chain_keeps_rows_for_the_next_region(void **state)
{
    (void)state;
    clf_graph *graph = conv_chain(400, 100, 16, 24);
    const clf_region_info info = assert_equals_uncut(open_context(NULL), graph, 1 << 20);
    assert_true(info.rolling_passes > 0);
    clf_graph_release(graph);
}

/* Its norm's input lies far from zero, and differs from one side of the picture to the other. */
static clf_graph *normalised_block(void)
{
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(1, 8, 90, 100)),
                    w = ADD_INPUT(graph, CLF_SHAPE(8, 8, 3, 3), .constant = true);
    clf_value y = ADD_MAP(graph, "x + 20 + 0.02 * index(3)", x);
    y = ADD_OP(graph, "group_norm", CLF_INPUTS(y), CLF_ATTRS(CLF_NUMBERS("groups", 2)));
    y = ADD_OP(graph, "conv", CLF_INPUTS(y, w), CLF_ATTRS(CLF_NUMBERS("pad", 1)));
    add_output(graph, ADD_OP(graph, "reduce", CLF_INPUTS(ADD_MAP(graph, "abs(y)", y)),
                             CLF_ATTRS(CLF_TEXT("kind", "mean"), CLF_NUMBERS("axes", 2, 3))));
    add_output(graph, ADD_MAP(graph, "x + y", x, y));
    return graph;
}

static void statistics_are_of_the_whole_picture(void **state)
{
    (void)state;
    clf_graph *graph = normalised_block();
    assert_true(assert_equals_uncut(open_context(NULL), graph, 150000).passes > 1);
    clf_context *unordered = open_out_of_order(test_context(CONTEXT_DEFAULT));
    if (unordered)
        assert_equals_uncut(unordered, graph, 150000);
    clf_graph_release(graph);
}

static void a_value_lies_partly_in_slots_and_partly_on_the_host(void **state)
{
    (void)state;
    enum { CAP = 4 << 20 };
    clf_graph *graph = residual_stack(2, 128, 32, 6);
    clf_plan *plan = plan_of(test_context(CONTEXT_DEFAULT), graph, CAP);
    assert_true(regions_of(plan).passes > 1);
    const region_plan *planned = &plan->passes->planned;
    int in_slots = 0, on_host = 0;
    for (clf_value value = 1; value < planned->graph->value_count; value++) {
        const slab_list *slabs = &planned->holdings[value].slabs;
        for (int i = 0; i < slabs->count; i++)
            ++*(slabs->slots[i] == NO_SLOT ? &on_host : &in_slots);
    }
    assert_true(in_slots > 0 && on_host > 0);
    clf_plan_release(plan);
    assert_equals_uncut(open_context(NULL), graph, CAP);
    /* No allocation is as large as the cap. */
    assert_equals_uncut(open_context(CLF_CONTEXT(.max_alloc = CAP / 3)), graph, CAP);
    clf_graph_release(graph);
}

static void regions_lie_in_tiled_images(void **state)
{
    (void)state;
    clf_device_info device = {.size = sizeof device};
    ASSERT_OK(clf_context_device(test_context(CONTEXT_DEFAULT), &device, &error));
    if (!device.max_image_width)
        skip();
    clf_graph *graph = conv_chain(60, 70, 32, 2);
    for (clf_value value = 1; value < graph->value_count; value++)
        graph->values[value].storage =
            graph->values[value].kind == VALUE_CONSTANT ? CLF_BUFFER : CLF_IMAGE;
    const clf_region_info info =
        assert_equals_uncut(open_context(CLF_CONTEXT(.max_image = 48)), graph, 400000);
    assert_true(info.regions > 1 && !info.host_bytes);
    clf_graph_release(graph);
    /* Its channels lie apart on the host, and a box of them outgrows a staging buffer. */
    graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(1, 10, 60, 70), .storage = CLF_IMAGE);
    add_output(graph,
               ADD_OP(graph, "avg_pool", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("kernel", 3))));
    assert_true(assert_equals_uncut(open_context(NULL), graph, 100000).host_bytes > 100000);
    clf_graph_release(graph);
}

static void with_no_cap_what_does_not_fit_the_device_is_cut(void **state)
{
    (void)state;
    clf_graph *graph = conv_chain(70, 90, 8, 3);
    clf_context *context = open_context(NULL);
    context->session->info.memory_bytes = 120000;
    assert_true(assert_equals_uncut(context, graph, 0).host_bytes > 120000);
    clf_graph_release(graph);
}

static void the_cap_holds_at_every_size(void **state)
{
    (void)state;
    enum { CAP = 300000 };
    clf_graph *graph = conv_chain(70, 90, 8, 3);
    clf_context *context = open_context(NULL);
    clf_plan *cut = plan_of(context, graph, CAP),
             *whole = plan_of(test_context(CONTEXT_DEFAULT), graph, 0);
    static const int64_t heights[] = {70, 10, 300, 70};
    for (int i = 0; i < COUNT_OF(heights); i++) {
        ASSERT_OK(clf_plan_resize(cut, CLF_SIZES({"height", heights[i]}), &error));
        ASSERT_OK(clf_plan_resize(whole, CLF_SIZES({"height", heights[i]}), &error));
        fill_inputs(cut, graph);
        ASSERT_OK(clf_plan_run(cut, NULL, &error));
        assert_int_equal(regions_of(cut).passes > 0, heights[i] > 10);
        assert_same_outputs(graph, cut, whole);
    }
    assert_true(stats_of(context).peak_bytes <= CAP);
    clf_plan_release(cut);
    clf_plan_release(whole);
    clf_context_release(context);
    clf_graph_release(graph);
}

typedef struct watcher {
    clf_plan *plan;
    int64_t reports, total, cancels_at;
} watcher;

static void watch(void *user, const char *task, int64_t done, int64_t total)
{
    watcher *self = user;
    if (strcmp(task, "regions") != 0)
        return;
    self->reports = done == self->reports ? done + 1 : -1;
    self->total = total;
    if (done == self->cancels_at)
        clf_plan_cancel(self->plan);
}

static void a_run_reports_progress_and_can_be_cancelled(void **state)
{
    (void)state;
    watcher seen = {.cancels_at = 2};
    clf_graph *graph = conv_chain(70, 90, 8, 3);
    clf_context *context = open_context(CLF_CONTEXT(.progress = watch, .user = &seen));
    clf_plan *whole = plan_of(test_context(CONTEXT_DEFAULT), graph, 0);
    seen.plan = plan_of(context, graph, 100000);
    fill_inputs(seen.plan, graph);
    ASSERT_FAILS(clf_plan_run(seen.plan, NULL, &error), CLF_CANCELLED, "after 2 of");
    seen = (watcher){seen.plan, .cancels_at = -1};
    ASSERT_OK(clf_plan_run(seen.plan, NULL, &error));
    assert_true(seen.reports > 3 && seen.reports == seen.total);
    assert_int_equal(seen.total, regions_of(seen.plan).regions);
    assert_same_outputs(graph, seen.plan, whole);
    clf_plan_release(seen.plan);
    clf_plan_release(whole);
    clf_context_release(context);
    clf_graph_release(graph);
}

static void any_call_takes_tensors_on_the_host(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    float x_data[] = {1, 2, 3, 4, 5, 6}, y_data[6];
    clf_tensor *x =
                   TENSOR(context, NULL, CLF_SHAPE(1, 2, 1, 3), .layout = CLF_NHWC, .host = x_data),
               *y = TENSOR(context, NULL, CLF_SHAPE(1, 2, 1, 3), .host = y_data), *part;
    ASSERT_OK(clf_map(
        context, CLF_MAP(.y = y, .expr = CLF_EXPR("2 * x", {.name = "x", .tensor = x})), &error));
    assert_memory_equal(y_data, FLOATS(2, 6, 10, 4, 8, 12), sizeof y_data);
    ASSERT_OK(clf_tensor_write_part(y, CLF_PART(CLF_SHAPE(1, 2, 1, 1)), CLF_F32, FLOATS(0, 1), 2,
                                    &error));
    ASSERT_VALUES(y, FLOATS(0, 6, 10, 1, 8, 12));
    assert_int_equal(info_of(y).tile_count, 0);
    ASSERT_FAILS(clf_tensor_view(y, NULL, &part, &error), CLF_UNSUPPORTED, "on the host");
    ASSERT_FAILS(clf_map(context,
                         CLF_MAP(.y = x, .expr = CLF_EXPR("2 * x", {.name = "x", .tensor = x})),
                         &error),
                 CLF_UNSUPPORTED, "overwrites an input");
    RELEASE(x, y);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_networks_equal_the_uncut_ones),
        cmocka_unit_test(the_least_cap_of_a_refusal_will_do),
        cmocka_unit_test(a_deep_chain_keeps_rows_for_the_next_region),
        cmocka_unit_test(statistics_are_of_the_whole_picture),
        cmocka_unit_test(a_value_lies_partly_in_slots_and_partly_on_the_host),
        cmocka_unit_test(regions_lie_in_tiled_images),
        cmocka_unit_test(with_no_cap_what_does_not_fit_the_device_is_cut),
        cmocka_unit_test(the_cap_holds_at_every_size),
        cmocka_unit_test(a_run_reports_progress_and_can_be_cancelled),
        cmocka_unit_test(any_call_takes_tensors_on_the_host)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
