/* Passes and regions, with no device: the host's reference runs each region. */
#include "base/integer.h"
#include "reference/reference.h"
#include "regions/regions.h"
#include "support/pictures.h"
#include "support/planning.h"
#include "support/products.h"

#include <math.h>

static region_plan plan_under(const clf_graph *graph, const plan_options *options,
                              uint64_t max_bytes)
{
    boundary *boundaries = test_calloc((size_t)graph->value_count, sizeof *boundaries);
    bool *is_open = test_calloc((size_t)graph->value_count, sizeof *is_open);
    for (clf_value value = 1; value < graph->value_count; value++) {
        const graph_value *declared = &graph->values[value];
        is_open[value] = declared->kind != VALUE_CONSTANT;
        ASSERT_OK(clf_place(&declared->shape, declared->dtype, declared->layout, declared->storage,
                            &options->limits, &boundaries[value].placement, &error));
    }
    region_plan planned;
    ASSERT_OK(clf_plan_regions(graph, boundaries, is_open, options, max_bytes, &planned, &error));
    test_free(boundaries);
    test_free(is_open);
    return planned;
}

static int64_t count_all_regions(const region_plan *planned)
{
    int64_t count = 0;
    for (int i = 0; i < planned->pass_count; i++)
        count += clf_count_regions(&planned->passes[i]);
    return count;
}

/* A whole result starts as NaN, and each of its elements must be written once. */
static void move_box(const region_box *box, host_tensor *whole, host_tensor *region, bool reads)
{
    for (int64_t i = 0; i < clf_shape_count(&box->shape); i++) {
        int64_t in_whole = 0, in_region = 0;
        for (int64_t axis = 0, inner = clf_shape_count(&box->shape); axis < box->shape.rank;
             axis++) {
            inner /= box->shape.dims[axis];
            const int64_t at = i / inner % box->shape.dims[axis];
            assert_true(box->whole_start[axis] + at < whole->shape.dims[axis] &&
                        box->region_start[axis] + at < region->shape.dims[axis]);
            in_whole = in_whole * whole->shape.dims[axis] + box->whole_start[axis] + at;
            in_region = in_region * region->shape.dims[axis] + box->region_start[axis] + at;
        }
        assert_true(reads || dtype_is_integer(whole->dtype) || isnan(host_get(whole, in_whole)));
        clf_host_write(reads ? region : whole, reads ? in_region : in_whole,
                       host_read(reads ? whole : region, reads ? in_whole : in_region));
    }
}

static void make_unless_present(const graph_value *value, host_tensor *tensor)
{
    if (tensor->data)
        return;
    ASSERT_OK(clf_host_create(&value->shape, value->dtype, tensor, &error));
    for (int64_t i = 0; dtype_is_float(value->dtype) && i < clf_shape_count(&value->shape); i++)
        clf_host_set(tensor, i, NAN);
}

static void move_ports(const region_plan *planned, const region_pass *pass, int64_t region,
                       host_tensor *wholes, host_tensor *own, bool reads)
{
    for (const region_port *port = pass->ports; port < pass->ports + pass->port_count; port++) {
        region_box box;
        if ((port->kind == PORT_READ) != reads ||
            !clf_region_box(planned, pass, port, region, &box))
            continue;
        make_unless_present(&planned->graph->values[port->whole], &wholes[port->whole]);
        make_unless_present(&pass->graph->values[port->inner], &own[port->inner]);
        move_box(&box, &wholes[port->whole], &own[port->inner], reads);
    }
}

static void free_all(host_tensor *values, int count)
{
    for (int i = 0; i < count; i++)
        clf_host_free(&values[i]);
    test_free(values);
}

static host_tensor *random_inputs(const clf_graph *graph)
{
    random_source random = random_start(5);
    host_tensor *values = test_calloc((size_t)graph->value_count, sizeof *values);
    for (clf_value value = 1; value < graph->value_count; value++) {
        const graph_value *declared = &graph->values[value];
        if (declared->kind == VALUE_RESULT)
            continue;
        make_unless_present(declared, &values[value]);
        for (int64_t i = 0; i < clf_shape_count(&declared->shape); i++)
            clf_host_set(&values[value], i, random_real(&random, -1, 1));
    }
    return values;
}

static void run_region(const region_pass *pass, int64_t region, host_tensor *own)
{
    const clf_graph *graph = pass->graph;
    for (clf_value value = 1; value < graph->value_count; value++)
        make_unless_present(&graph->values[value], &own[value]);
    if (pass->rolls)
        clf_host_set(&own[pass->origins[0]], 0, (double)clf_region_origin(pass, region, 0));
    for (int i = 0; i < graph->node_count; i++)
        ASSERT_OK(clf_reference_node(graph, &graph->nodes[i], own, &error));
    for (clf_value value = 1; value < graph->value_count; value++)
        if (graph->values[value].update)
            memcpy(own[value].data, own[graph->values[value].update].data, host_bytes(&own[value]));
}

static void assert_close(const clf_graph *graph, const host_tensor *got, const host_tensor *want)
{
    const difference apart = clf_difference_of(got, want);
    if (clf_difference_within(&apart, clf_default_tolerance(graph, CLF_MATH_EXACT, CLF_F32)))
        return;
    for (const graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        print_error("%s %s\n", clf_op_name(node->op),
                    clf_shape_name(result_shape(graph, node)).text);
    fail_msg("element %ld of %s is %g, not %g", (long)apart.worst, clf_shape_name(&got->shape).text,
             apart.worst_got.real, apart.worst_want.real);
}

static void assert_regions_are_exact(const clf_graph *graph, const region_plan *planned)
{
    host_tensor *want = random_inputs(graph), *got = random_inputs(planned->graph);
    ASSERT_OK(clf_reference_graph(graph, want, &error));
    for (const region_pass *pass = planned->passes; pass < planned->passes + planned->pass_count;
         pass++) {
        host_tensor *own = test_calloc((size_t)pass->graph->value_count, sizeof *own);
        for (int64_t region = 0; region < clf_count_regions(pass); region++) {
            move_ports(planned, pass, region, got, own, true);
            run_region(pass, region, own);
            move_ports(planned, pass, region, got, own, false);
        }
        free_all(own, pass->graph->value_count);
    }
    for (clf_value value = 1; value < graph->value_count; value++)
        if (graph->values[value].is_output)
            assert_close(graph, &got[value], &want[value]);
    free_all(want, graph->value_count);
    free_all(got, planned->graph->value_count);
}

/* Gives how many had regions, or of the rolling layers, regions that roll. */
static int check_random_networks(layer_set set, int fewest_layers, int most_layers, int rounds)
{
    const plan_options options = options_of_cpu();
    random_source random = random_start(16);
    int cut = 0;
    for (int round = 0; round < rounds; round++) {
        clf_graph *graph =
            random_network(&random, (int)random_integer(&random, fewest_layers, most_layers), set);
        region_plan planned = plan_under(graph, &options, 1);
        const uint64_t cap = (uint64_t)((double)planned.bytes * exp(random_real(&random, 0, 4)));
        clf_region_plan_free(&planned);
        planned = plan_under(graph, &options, cap);
        assert_true(planned.bytes <= cap);
        bool rolls = false;
        for (int i = 0; i < planned.pass_count; i++)
            rolls |= planned.passes[i].rolls;
        cut += set == ROLLING_LAYERS ? rolls : count_all_regions(&planned) > planned.pass_count;
        assert_regions_are_exact(graph, &planned);
        clf_region_plan_free(&planned);
        clf_graph_release(graph);
    }
    return cut;
}

static void random_networks_have_no_seams(void **state)
{
    (void)state;
    assert_true(2 * check_random_networks(HOST_LAYERS, 1, 6, test_rounds(40)) > test_rounds(40));
}

static void regions_that_keep_rows_have_none_either(void **state)
{
    (void)state;
    assert_true(10 * check_random_networks(ROLLING_LAYERS, 4, 9, test_rounds(30)) >
                test_rounds(30));
}

typedef struct slot_tenant {
    clf_value value;
    int slab;
} slot_tenant;

static void follow_slabs(const region_plan *planned, const region_pass *pass, int64_t region,
                         port_kind kind, slot_tenant *tenants)
{
    for (const region_port *port = pass->ports; port < pass->ports + pass->port_count; port++) {
        region_box box;
        if (port->kind != kind || !clf_region_box(planned, pass, port, region, &box))
            continue;
        int64_t elements = 0;
        for (box_piece piece = {0};
             clf_next_piece(&planned->holdings[port->whole], &box, &piece);) {
            const slot_tenant own = {port->whole, piece.slab};
            elements += clf_shape_count(&piece.shape);
            if (piece.slot != NO_SLOT && kind == PORT_READ)
                assert_memory_equal(&tenants[piece.slot], &own, sizeof own);
            else if (piece.slot != NO_SLOT)
                tenants[piece.slot] = own;
        }
        assert_int_equal(elements, clf_shape_count(&box.shape));
    }
}

static int64_t end_of(const holding *held)
{
    return held->offset + clf_tiling_bytes(&held->place.placement.tiling);
}

static void assert_wholes_lie_apart(const region_plan *planned, int pass)
{
    const holding *end = planned->holdings + planned->graph->value_count;
    for (const holding *a = planned->holdings; a < end; a++) {
        if (!a->is_held || pass < a->first || pass > a->last || a->place.on_host != a->has_block)
            continue;
        assert_true(end_of(a) <= (a->has_block ? planned->block_bytes[a->block]
                                               : planned->passes[pass].heap_offset));
        for (const holding *b = a + 1; b < end; b++)
            if (b->is_held && b->first <= pass && pass <= b->last && a->block == b->block &&
                a->has_block == b->has_block && a->place.on_host == b->place.on_host)
                assert_true(end_of(a) <= b->offset || end_of(b) <= a->offset);
    }
}

/* Gives whether it uses any slot. */
static bool assert_nothing_is_overwritten(const region_plan *planned)
{
    slot_tenant tenants[MOST_SLOTS] = {0};
    bool any = false;
    for (int i = 0; i < planned->pass_count; i++) {
        const region_pass *pass = &planned->passes[i];
        const int64_t spare = planned->heap_bytes - pass->heap_offset - pass->own_bytes;
        assert_true(spare >= 0);
        assert_wholes_lie_apart(planned, i);
        for (int64_t region = 0; region < clf_count_regions(pass); region++) {
            follow_slabs(planned, pass, region, PORT_READ, tenants);
            follow_slabs(planned, pass, region, PORT_WRITE, tenants);
            for (int slot = 0; slot < MOST_SLOTS; slot++) {
                any |= tenants[slot].value != 0;
                if ((slot + 1 - planned->outer_slots) * planned->slot_bytes > spare)
                    tenants[slot] = (slot_tenant){0};
            }
        }
    }
    return any;
}

static void values_that_share_memory_do_not_overwrite_each_other(void **state)
{
    (void)state;
    const plan_options options = options_of_cpu();
    random_source random = random_start(17);
    int with_slots = 0;
    for (int round = 0; round < test_rounds(40); round++) {
        clf_graph *graph = round % 2 ? random_network(&random, 8, DEVICE_LAYERS)
                                     : residual_stack(random_integer(&random, 1, 3),
                                                      random_integer(&random, 60, 200), 32, 6);
        const uint64_t cap = (uint64_t)exp(random_real(&random, 13, 16.5));
        region_plan planned = plan_under(graph, &options, cap);
        if (planned.bytes <= cap && planned.heap_bytes)
            with_slots += assert_nothing_is_overwritten(&planned);
        clf_region_plan_free(&planned);
        clf_graph_release(graph);
    }
    assert_true(5 * with_slots > test_rounds(40));
}

static void a_result_takes_the_place_of_its_operand(void **state)
{
    (void)state;
    const plan_options options = options_of_h100();
    clf_graph *graph = residual_stack(1, 1024, 128, 8); /* Each value has 512 MiB. */
    region_plan planned = plan_under(graph, &options, 900 << 20);
    int slabs = 0, on_host = 0;
    for (clf_value value = 1; value < planned.graph->value_count; value++)
        for (int i = 0; i < planned.holdings[value].slabs.count; i++, slabs++)
            on_host += planned.holdings[value].slabs.slots[i] == NO_SLOT;
    assert_true(slabs * planned.slot_bytes > INT64_C(4) * (512 << 20));
    assert_true(10 * on_host < slabs);
    assert_true(assert_nothing_is_overwritten(&planned));
    clf_region_plan_free(&planned);
    clf_graph_release(graph);
}

static void regions_grow_in_line_with_the_pixels(void **state)
{
    (void)state;
    const plan_options options = options_of_h100();
    int64_t counts[2];
    for (int i = 0; i < 2; i++) {
        clf_graph *graph = conv_chain(i ? 20000 : 2000, i ? 20000 : 2000, 64, 8);
        region_plan planned = plan_under(graph, &options, 64 << 20);
        assert_true(planned.bytes <= 64 << 20);
        assert_int_equal(planned.pass_count, 1);
        counts[i] = count_all_regions(&planned);
        clf_region_plan_free(&planned);
        clf_graph_release(graph);
    }
    assert_in_range(counts[1], 60 * counts[0], 130 * counts[0]);
}

static void a_deep_chain_is_held_between_passes_when_margins_fill_its_regions(void **state)
{
    (void)state;
    const plan_options options = options_of_cpu();
    for (int is_deep = 0; is_deep < 2; is_deep++) {
        clf_graph *graph = conv_chain(500, 500, 16, is_deep ? 60 : 4);
        region_plan planned = plan_under(graph, &options, 3 << 20);
        assert_int_equal(planned.pass_count > 1, is_deep);
        clf_region_plan_free(&planned);
        clf_graph_release(graph);
    }
}

static void no_launch_outlasts_a_watchdog(void **state)
{
    (void)state;
    const plan_options options = options_of_phone();
    clf_graph *graph = conv_chain(1000, 1000, 128, 3);
    region_plan planned = plan_under(graph, &options, UINT64_C(8) << 30);
    assert_true(count_all_regions(&planned) > 10);
    for (const region_pass *pass = planned.passes; pass < planned.passes + planned.pass_count;
         pass++)
        for (int i = 0; i < pass->graph->node_count; i++)
            assert_true(clf_node_flops(pass->graph, &pass->graph->nodes[i]) <=
                        clf_longest_launch_flops(&options));
    clf_region_plan_free(&planned);
    clf_graph_release(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_networks_have_no_seams),
        cmocka_unit_test(regions_that_keep_rows_have_none_either),
        cmocka_unit_test(values_that_share_memory_do_not_overwrite_each_other),
        cmocka_unit_test(a_result_takes_the_place_of_its_operand),
        cmocka_unit_test(regions_grow_in_line_with_the_pixels),
        cmocka_unit_test(a_deep_chain_is_held_between_passes_when_margins_fill_its_regions),
        cmocka_unit_test(no_launch_outlasts_a_watchdog)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
