/* Decides which upsamples are never stored, but folded into the conv that reads them. */
#include "plan/planning.h"

/* Each phase has a launch and weights of its own, and on most cores a program. */
enum { MOST_PHASES = 9, FEWEST_PIXELS = 256 };
#define FEWEST_PHASE_FLOPS_ON_CPU 1e6
#define FEWEST_PHASE_FLOPS_A_GPU_UNIT 8e6

int64_t clf_count_phases(const shape *from, const shape *to)
{
    int64_t phases = 1;
    for (int axis = 2; axis < from->rank; axis++) {
        if (!from->dims[axis] || to->dims[axis] % from->dims[axis])
            return 0;
        phases *= to->dims[axis] / from->dims[axis];
    }
    return phases;
}

/* Sums of taps are rounded to the weights' type, and can turn a NaN into an infinity. */
static bool may_sum_taps(const clf_graph *graph, const graph_node *conv, clf_math math)
{
    const clf_dtype weights = graph->values[conv->inputs[1]].dtype,
                    result = graph->values[conv->results[0]].dtype;
    const bool is_tf32 = result == CLF_F32 && math == CLF_MATH_TF32;
    return !dtype_is_integer(result) && (is_tf32 || dtype_bytes(result) == 2) &&
           (weights == CLF_F32 || weights == result);
}

static bool has_unit_steps(const window_settings *window)
{
    return window->stride[0] == 1 && window->stride[1] == 1 && window->dilation[0] == 1 &&
           window->dilation[1] == 1;
}

static bool pays(const planning *work, const graph_node *conv, const shape *x, int64_t phases)
{
    const device_limits *limits = work->build.limits;
    const double flops = clf_node_flops(work->graph, conv) / (double)phases;
    const double fewest = limits->is_cpu
                              ? FEWEST_PHASE_FLOPS_ON_CPU
                              : FEWEST_PHASE_FLOPS_A_GPU_UNIT * (double)limits->compute_units;
    return flops > 0 && (work->build.options->core_forced ||
                         (flops >= fewest && clf_shape_count(x) / x->dims[1] >= FEWEST_PIXELS));
}

const shape *clf_foldable_operand(const clf_graph *graph, const graph_node *conv,
                                  const plan_options *options)
{
    const graph_value *big = &graph->values[conv->inputs[0]];
    const graph_node *upsample = big->producer < 0 ? NULL : &graph->nodes[big->producer];
    if (!upsample || upsample->op != OP_upsample || upsample->settings.upsample.bilinear ||
        big->is_output || options->no_fuse)
        return NULL;
    const graph_value *x = &graph->values[upsample->inputs[0]];
    const int64_t phases = clf_count_phases(&x->shape, &big->shape);
    return phases > 1 && phases <= MOST_PHASES && x->dtype == big->dtype &&
                   has_unit_steps(&conv->settings.window) &&
                   may_sum_taps(graph, conv, options->math)
               ? &x->shape
               : NULL;
}

bool clf_planning_is_folded(const planning *work, clf_value value)
{
    if (clf_planning_late_op(work, value))
        return true;
    const graph_node *conv = clf_planning_only_reader(work, value, OP_conv);
    if (!conv || conv->inputs[0] != value || work->fused.uses[value].constant ||
        !work->fused.uses[conv->inputs[1]].constant)
        return false;
    const shape *x = clf_foldable_operand(work->graph, conv, work->build.options);
    return x && pays(work, conv, x, clf_count_phases(x, &work->graph->values[value].shape));
}

const view *clf_planning_operand(const planning *work, clf_value value)
{
    const clf_graph *graph = work->graph;
    while (clf_planning_is_folded(work, value))
        value = graph->nodes[graph->values[value].producer].inputs[0];
    return &work->build.out->values[value];
}
