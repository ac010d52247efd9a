/* Layer, RMS and group norms, and their gradients. */
#include "lower/reduction.h"

#include "base/number.h"
#include "lower/row.h"
#include "lower/team.h"

static axis_set last_axis(const view *in)
{
    return AXIS(in->shape.rank - 1);
}

static view scratch_like(builder *build, const view *in)
{
    return clf_build_scratch(build, &in->shape, CLF_F32, clf_order_of(&in->shape, in->strides));
}

static void normalise(builder *build, const view *x, const view *moments, const target *result)
{
    const view operands[] = {*x, moments[SLOT_MEAN], moments[SLOT_RESIDUE], moments[SLOT_SPREAD]};
    clf_build_map(build, "(x - mean - residue) * scale", operands, result);
}

static reduction moments_of(const view *x, axis_set axes, const lowering *op)
{
    return (reduction){STATISTIC_MOMENTS, {*x}, 1, .axes = axes, .eps = op->settings->norm.eps};
}

/* `weights` are gamma and beta, as far as the op has them. */
static target weighted(builder *build, const lowering *op, const target *result,
                       const view *weights)
{
    if (op->input_count == 1)
        return *result;
    return clf_target_prepend(build, result,
                              op->input_count == 2 ? "acc * gamma" : "acc * gamma + beta", weights);
}

void clf_lower_layer_norm(builder *build, const lowering *op)
{
    const view *x = &op->inputs[0];
    const target result = weighted(build, op, &op->results[0], &op->inputs[1]);
    if (clf_try_rows(build, ROW_LAYER_NORM, x, x->shape.rank - 1, op->settings->norm.eps, &result))
        return;
    const reduction job = moments_of(x, last_axis(x), op);
    view moments[MAX_SLOTS];
    clf_build_statistics(build, &job, moments);
    normalise(build, x, moments, &result);
}

/* The mean over `axes` of the product of one or two factors. */
static view mean_of(builder *build, const view *a, const view *b, axis_set axes)
{
    const reduction job = {STATISTIC_SUM,
                           {*a, b ? *b : *a},
                           b ? 2 : 1,
                           .axes = axes,
                           .divisor = clf_count_along(&a->shape, axes)};
    view mean;
    clf_build_statistics(build, &job, &mean);
    return mean;
}

void clf_lower_rms_norm(builder *build, const lowering *op)
{
    const view *x = &op->inputs[0];
    const target result = weighted(build, op, &op->results[0], &op->inputs[1]);
    if (clf_try_rows(build, ROW_RMS_NORM, x, x->shape.rank - 1, op->settings->norm.eps, &result))
        return;
    const char *formula =
        BUILD_NAME(build, "x * rsqrt(square + %s)", clf_number_name(op->settings->norm.eps).text);
    clf_build_map(build, formula, (view[]){*x, mean_of(build, x, x, last_axis(x))}, &result);
}

/* [N, C, ...] as [N, groups, C / groups, ...]. */
static view in_groups(const view *in, const lowering *op)
{
    const int64_t groups = op->settings->norm.groups;
    shape dims = {.rank = in->shape.rank + 1,
                  .dims = {in->shape.dims[0], groups, in->shape.dims[1] / groups}};
    for (int i = 2; i < in->shape.rank; i++)
        dims.dims[i + 1] = in->shape.dims[i];
    return clf_view_as(in, &dims);
}

static axis_set within_group(const view *grouped)
{
    return AXIS(grouped->shape.rank) - AXIS(2);
}

/* The shape of a grouped view with one element for each channel. */
static shape each_channel(const view *grouped)
{
    shape dims = grouped->shape;
    dims.dims[0] = 1;
    for (int i = 3; i < dims.rank; i++)
        dims.dims[i] = 1;
    return dims;
}

void clf_stage_norm_weights(stage *kernel, const lowering *op, const shape *dims)
{
    for (int i = 1; i < op->input_count; i++) {
        const view weight = clf_view_as(&op->inputs[i], dims);
        clf_stage_aligned_operand(kernel, i == 1 ? "gamma" : "beta", &weight);
    }
}

static void start_from_moments(builder *build, stage *kernel, const view *moments,
                               const target *centre)
{
    static const char *const names[] = {
        [SLOT_MEAN] = "means", [SLOT_RESIDUE] = "residues", [SLOT_SPREAD] = "inverse_deviations"};
    clf_stage_start(build, kernel, "norm_coefficients.cl", centre);
    shape each_group = centre->shape;
    each_group.dims[2] = 1;
    for (int i = 0; i < COUNT_OF(names); i++) {
        const view slot = clf_view_as(&moments[i], &each_group);
        clf_stage_aligned_operand(kernel, names[i], &slot);
    }
}

/* A small pass gives each channel three coefficients, so that the large one need not know groups.
 * It starts from `moments`, or if that is NULL from the op's partial sums. */
static void normalise_by_channel(builder *build, const lowering *op, const view *grouped,
                                 const view *moments)
{
    const int64_t *sizes = grouped->shape.dims;
    const shape dims = SHAPE(sizes[0], sizes[1], sizes[2]);
    view operands[4] = {op->inputs[0]};
    for (int i = 1; i < COUNT_OF(operands); i++)
        operands[i] = clf_build_scratch(build, &dims, CLF_F32, clf_order_row_major());

    stage kernel;
    const target *centre = clf_into(build, &operands[1]);
    if (moments)
        start_from_moments(build, &kernel, moments, centre);
    else
        build->options->core->merge_partials(build, &kernel, op->partials, op->settings->norm.eps,
                                             centre);
    kernel.label = "coefficients";
    clf_stage_aligned_operand(&kernel, "scale", &operands[2])->written = true;
    clf_stage_aligned_operand(&kernel, "shift", &operands[3])->written = true;
    clf_stage_norm_weights(&kernel, op, &SHAPE(1, sizes[1], sizes[2]));
    clf_stage_add(build, &kernel);

    shape against_x = operands[0].shape;
    for (int i = 2; i < against_x.rank; i++)
        against_x.dims[i] = 1;
    for (int i = 1; i < COUNT_OF(operands); i++)
        operands[i] = clf_view_as(&operands[i], &against_x);
    clf_build_map(build, "(x - centre) * scale + shift", operands, &op->results[0]);
}

void clf_lower_group_norm(builder *build, const lowering *op)
{
    const view x = in_groups(&op->inputs[0], op);
    if (op->partials) {
        normalise_by_channel(build, op, &x, NULL);
        return;
    }
    RETURN_IF_BACKEND_TAKES(group_norm, build, op);
    const reduction job = moments_of(&x, within_group(&x), op);
    view moments[MAX_SLOTS], weights[2];
    clf_build_statistics(build, &job, moments);
    const bool vectors_span_groups =
        clf_target_lane_axis(build, &op->results[0]) == 1 &&
        x.shape.dims[2] % lanes_for(build, &x, op->inputs[0].shape.dims[1]);
    if (vectors_span_groups) {
        normalise_by_channel(build, op, &x, moments);
        return;
    }
    const shape weight = each_channel(&x);
    for (int i = 0; i < op->input_count - 1; i++)
        weights[i] = clf_view_as(&op->inputs[i + 1], &weight);
    target result;
    clf_target_reshape(build, &op->results[0], &x.shape, &result);
    result = weighted(build, op, &result, weights);
    normalise(build, &x, moments, &result);
}

/* The operands of either norm's gradient. Gamma broadcasts against the others. */
typedef struct norm_gradient {
    view dy, x, gamma;
    axis_set normalised, shared; /* The axes of one norm, and those that share a weight. */
} norm_gradient;

static void build_input_gradient(builder *build, const lowering *op, const norm_gradient *in,
                                 const view *normal)
{
    const reduction job = moments_of(&in->x, in->normalised, op);
    view moments[MAX_SLOTS];
    clf_build_statistics(build, &job, moments);
    const view scaled = scratch_like(build, &in->x);
    normalise(build, &in->x, moments, clf_into(build, normal));
    clf_build_map(build, "dy * gamma", (view[]){in->dy, in->gamma}, clf_into(build, &scaled));

    const view mean = mean_of(build, &scaled, NULL, in->normalised);
    const view slope = mean_of(build, &scaled, normal, in->normalised);
    target dx;
    clf_target_reshape(build, &op->results[0], &in->x.shape, &dx);
    clf_build_map(build, "(scaled - mean - normal * slope) * scale",
                  (view[]){scaled, mean, *normal, slope, moments[SLOT_SPREAD]}, &dx);
}

static void build_gradients(builder *build, const lowering *op, const norm_gradient *in)
{
    view normal = in->x;
    if (clf_shape_count(&in->x.shape) > 0) {
        normal = scratch_like(build, &in->x);
        build_input_gradient(build, op, in, &normal);
    }
    const reduction dgamma = {STATISTIC_SUM, {in->dy, normal}, 2, .axes = in->shared};
    clf_build_reduction(build, &dgamma, &op->results[1]);
    clf_build_reduce(build, REDUCE_SUM, &in->dy, in->shared, &op->results[2]);
}

void clf_lower_layer_norm_grad(builder *build, const lowering *op)
{
    const axis_set last = last_axis(&op->inputs[1]);
    build_gradients(build, op,
                    &(norm_gradient){op->inputs[0], op->inputs[1], op->inputs[2], last, last - 1});
}

void clf_lower_group_norm_grad(builder *build, const lowering *op)
{
    const view x = in_groups(&op->inputs[1], op);
    const shape weight = each_channel(&x);
    const norm_gradient in = {.dy = in_groups(&op->inputs[0], op),
                              .x = x,
                              .gamma = clf_view_as(&op->inputs[2], &weight),
                              .normalised = within_group(&x),
                              .shared = AXIS(0) | (within_group(&x) & ~AXIS(2))};
    build_gradients(build, op, &in);
}
