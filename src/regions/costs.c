/* Rough estimates of a pass's memory and time. They only rank the ways: a pass's size is measured.
 */
#include "regions/cutting.h"

#include "lower/backend.h"
#include "plan/fusion.h"
#include <math.h>

#define LAUNCH_SECONDS 5e-6
#define PORT_SECONDS 3e-5
#define WORTHY_GAIN 0.99
#define ROLLING_COST 1.07 /* For its masks, and the fusions that they hinder. */
#define SPARE_MEMORY 1.15 /* For kernels' scratch, and stores that are reused for smaller ones. */
#define SPARE_SLOTS 1.15  /* For rows that are written while their operands are still needed. */

typedef struct speeds {
    double flops, bytes, host_bytes; /* In a second. */
} speeds;

static bool has_matrix_units(const plan_options *options)
{
    return !options->limits.is_cpu && options->core->fallback;
}

/* About a second of a slow GPU's. A watchdog allows two or more. */
double clf_longest_launch_flops(const plan_options *options)
{
    return options->limits.is_cpu
               ? INFINITY
               : options->limits.compute_units * (has_matrix_units(options) ? 3e11 : 1e10);
}

static speeds speeds_of(const plan_options *options, clf_dtype dtype)
{
    const double units = options->limits.compute_units;
    if (options->limits.is_cpu)
        return (speeds){units * 1e11, fmin(units * 1e10, 6e10), 5e9};
    const double flops = !has_matrix_units(options) ? 2e11 : dtype_bytes(dtype) == 2 ? 4e12 : 7e11;
    return (speeds){units * flops, units * 2e10, units * 3.3e8};
}

bool clf_is_on_host(const cutting *work, clf_value value, double largest)
{
    const graph_value *declared = &work->graph->values[value];
    if (is_bound(work, value) && !work->is_open[value])
        return work->boundaries[value].on_host;
    return work->facts[value].bytes > largest && !dtype_is_quantised(declared->dtype) &&
           (declared->producer < 0 || !work->is_statistic[declared->producer]);
}

bool clf_cone_streams(const cutting *work, double largest)
{
    const cone *of = &work->cone;
    for (const clf_value *value = of->values; value < of->values + of->value_count; value++)
        if (clf_is_on_host(work, *value, largest) &&
            (cone_reads(work, *value) || cone_writes(work, *value)))
            return true;
    return false;
}

static bool is_port(const cutting *work, clf_value value)
{
    return cone_reads(work, value) || cone_writes(work, value) ||
           (work->cone.statistic && value == work->cone.statistic->inputs[0]);
}

static double stored_bytes(const cutting *work, clf_value value)
{
    return work->facts[value].is_fused && !is_port(work, value) ? 0 : work->facts[value].bytes;
}

static void add_time(const cutting *work, const graph_node *node, demand *needs)
{
    const graph_value *result = &work->graph->values[node->results[0]];
    const speeds device = speeds_of(work->options, result->dtype);
    const unsigned cut = clf_cut_set(&work->cone, node->results[0]);
    double bytes = stored_bytes(work, node->results[0]);
    for (int i = 0; i < node->input_count; i++)
        bytes += stored_bytes(work, node->inputs[i]);
    if (clf_result_order(node->op) == ORDER_VIEW)
        return;
    const double flops = work->facts[node->results[0]].flops;
    needs->seconds[cut] += fmax(flops / device.flops, bytes / device.bytes);
    needs->flops[cut] = fmax(needs->flops[cut], flops);
    needs->launches += node->op != OP_map || !work->facts[node->inputs[0]].is_fused;
}

/* Deep heads are not fused. They keep the scores of about as many queries as they are deep. */
static double scratch_bytes(const clf_graph *graph, const graph_node *node)
{
    enum { DEEPEST_FUSED = 256, BYTES_A_SCORE = 6 };
    const shape *keys = node->op == OP_attention ? input_shape(graph, node, 1) : NULL;
    const int64_t depth = keys ? keys->dims[keys->rank - 1] : 0;
    return depth > DEEPEST_FUSED ? (double)(BYTES_A_SCORE * depth * keys->dims[keys->rank - 2]) : 0;
}

demand clf_cone_demand(cutting *work)
{
    const cone *of = &work->cone;
    demand needs = {0};
    double live[CUT_SETS] = {0};
    const int stamp = ++work->cone.stamp;
    for (int i = of->node_count - 1; i >= 0; i--) {
        const graph_node *node = &work->graph->nodes[of->nodes[i]];
        if (node->input_count)
            add_time(work, node, &needs);
        for (const clf_value *input = node->inputs; input < node->inputs + node->input_count;
             input++) {
            if (of->stamps[*input] != stamp && !is_port(work, *input))
                live[clf_cut_set(of, *input)] += stored_bytes(work, *input);
            of->stamps[*input] = stamp;
        }
        for (int cut = 0; cut < CUT_SETS; cut++)
            needs.bytes[cut] =
                fmax(needs.bytes[cut],
                     SPARE_MEMORY * live[cut] + (cut ? 0 : scratch_bytes(work->graph, node)));
        for (const clf_value *result = node->results; result < node->results + node->result_count;
             result++)
            if (of->stamps[*result] == stamp && !is_port(work, *result))
                live[clf_cut_set(of, *result)] -= stored_bytes(work, *result);
    }
    return needs;
}

int64_t clf_staging_limit(const cutting *work)
{
    enum { SHARE_OF_CAP = 128 };
    return min64(max64((int64_t)(work->max_bytes / SHARE_OF_CAP), LEAST_STAGING_BYTES),
                 work->options->limits.max_alloc);
}

pass_room clf_divide_room(const cutting *work, holding_rule rule, double free, double held,
                          double spilled)
{
    if (rule.pass_share == 1 || spilled == 0)
        return (pass_room){free, rule.largest, free, 0};
    const double wanted = SPARE_SLOTS * spilled,
                 bytes = fmin(fmax(rule.pass_share * free, free - wanted),
                              (double)work->options->limits.max_alloc - held);
    return (pass_room){bytes, rule.largest, free, fmin((free - bytes) / wanted, 1)};
}

demand clf_demand_with_ports(const cutting *work, const demand *inner, const pass_room *room)
{
    const cone *of = &work->cone;
    const speeds device = speeds_of(work->options, CLF_F32);
    demand needs = *inner;
    needs.staged_seconds = STAGING_BUFFERS * (double)clf_staging_limit(work) / device.host_bytes;
    const direction *rows = &of->directions[0];
    if (rows->rolls) {
        const unsigned cut = of->directions[1].units ? 2 : 0;
        needs.bytes[cut] += rows->kept_bytes;
        needs.seconds[cut] += 4 * rows->kept_bytes / device.bytes;
        needs.launches += rows->keepers; /* Each has two, but they are small. */
        needs.seconds[cut | 1] *= ROLLING_COST;
    }
    for (const clf_value *value = of->values; value < of->values + of->value_count; value++) {
        if (!is_port(work, *value))
            continue;
        const unsigned cut = clf_cut_set(of, *value);
        const bool moves = cone_reads(work, *value) || cone_writes(work, *value),
                   is_on_host = moves && clf_is_on_host(work, *value, room->largest);
        const double bytes = work->facts[*value].bytes;
        if (!cut && !is_on_host && moves)
            continue;
        needs.bytes[cut] += bytes;
        needs.seconds[cut] += (1 + moves) * bytes / device.bytes;
        double *transfers = work->options->limits.is_cpu
                                ? needs.seconds
                                : needs.transfer_seconds[cone_reads(work, *value)];
        const double travelling = is_bound(work, *value) ? bytes : (1 - room->resident) * bytes;
        transfers[cut] += is_on_host ? travelling / device.host_bytes : 0;
        needs.launches += (int)((1 + is_on_host) * PORT_SECONDS / LAUNCH_SECONDS);
    }
    return needs;
}

static double of_region(const cone *of, const double *amounts, const spacing *spacings)
{
    double sum = 0;
    for (unsigned cut = 0; cut < CUT_SETS; cut++)
        sum += amounts[cut] * clf_region_share(of, spacings, cut);
    return sum;
}

double clf_demand_bytes(const cone *of, const demand *needs, const spacing *spacings)
{
    return of_region(of, needs->bytes, spacings);
}

/* Transfers overlap the work, and each other, as far as the staging buffers go. */
double clf_demand_seconds(const cone *of, const demand *needs, const spacing *spacings)
{
    const double work = of_region(of, needs->seconds, spacings) + needs->launches * LAUNCH_SECONDS;
    double longest = work, all = work, waits = 0;
    for (int reads = 0; reads < 2; reads++) {
        const double transfers = of_region(of, needs->transfer_seconds[reads], spacings),
                     overlapped = fmin(transfers, needs->staged_seconds);
        longest = fmax(longest, overlapped);
        all += transfers;
        waits += transfers - overlapped;
    }
    return all + (double)(spacings[0].count * spacings[1].count - 1) * (longest + waits);
}

int clf_first_fitting(const cutting *work, const demand *needs, const ladder *ways, int first,
                      double room)
{
    const double longest = clf_longest_launch_flops(work->options);
    int end = ways->count;
    while (first < end) {
        const int middle = (first + end) / 2;
        const spacing *spacings = ways->rungs[middle];
        const bool is_short =
            middle == ways->count - 1 ||
            of_region(&work->cone, needs->flops, spacings) - needs->flops[0] <= longest;
        if (is_short && clf_demand_bytes(&work->cone, needs, spacings) <= room)
            end = middle;
        else
            first = middle + 1;
    }
    return first;
}

int clf_quickest_rung(const cone *of, const demand *needs, const ladder *ways, int rung)
{
    while (rung + 1 < ways->count &&
           clf_demand_seconds(of, needs, ways->rungs[rung + 1]) <
               WORTHY_GAIN * clf_demand_seconds(of, needs, ways->rungs[rung]))
        rung++;
    return rung;
}

double clf_fitting_seconds(const cutting *work, const demand *inner, const ladder *ways,
                           const pass_room *room)
{
    const cone *of = &work->cone;
    const demand needs = clf_demand_with_ports(work, inner, room);
    const int rung = clf_first_fitting(work, &needs, ways, 0, room->bytes);
    return rung < ways->count
               ? clf_demand_seconds(of, &needs,
                                    ways->rungs[clf_quickest_rung(of, &needs, ways, rung)])
               : INFINITY;
}
