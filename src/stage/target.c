#include "stage/builder.h"

#include <string.h>

static const epilogue_step only_store = {.rounding = CLF_F32, .stored_in = 0};
static const view no_view = {.store = -1};

target clf_target_of(builder *build, const view *out)
{
    view *copy = BUILD_NEW(build, view, 1);
    if (copy)
        *copy = *out;
    return (target){out->shape, copy ? copy : &no_view, 1, 1, &only_store, 1};
}

const target *clf_into(builder *build, const view *out)
{
    static const target stand_in = {{0}, &no_view, 1, 1, &only_store, 1};
    target *made = BUILD_NEW(build, target, 1);
    if (made)
        *made = clf_target_of(build, out);
    return made ? made : &stand_in;
}

/* Later steps move one place along, and the new step takes the place of the kernel's value. */
static bool shift_steps(builder *build, const target *in, epilogue_step *steps)
{
    for (int i = 1; i < in->step_count; i++) {
        const int count = in->steps[i].formula.name_count;
        int *sources = BUILD_NEW(build, int, count);
        if (!sources)
            return false;
        for (int j = 0; j < count; j++)
            sources[j] = in->steps[i].sources[j] - (in->steps[i].sources[j] < 0);
        steps[i + 1] = in->steps[i];
        steps[i + 1].sources = sources;
    }
    return true;
}

target clf_target_prepend(builder *build, const target *in, const char *formula,
                          const view *operands)
{
    epilogue_step first = in->steps[0];
    if (build->status == CLF_OK)
        build->status = clf_expr_parse(formula, &build->pool, &first.formula, build->error);
    if (build->status != CLF_OK)
        return *in;
    const int count = first.formula.name_count;
    view *views = BUILD_NEW(build, view, in->view_count + count);
    int *sources = BUILD_NEW(build, int, count);
    epilogue_step *steps = BUILD_NEW(build, epilogue_step, in->step_count + 1);
    if (!views || !sources || !steps || !shift_steps(build, in, steps))
        return *in;

    target out = {in->shape, views, in->view_count, in->written_count, steps, in->step_count + 1};
    memcpy(views, in->views, (size_t)in->view_count * sizeof *views);
    for (int i = 0; i < count; i++) {
        const bool is_value = strcmp(first.formula.names[i], "acc") == 0;
        sources[i] = is_value ? step_source(0) : out.view_count;
        if (!is_value)
            views[out.view_count++] = clf_view_broadcast(operands++, &in->shape);
    }
    first.sources = sources;
    steps[0] = (epilogue_step){.rounding = CLF_F32, .stored_in = -1};
    steps[1] = first;
    return out;
}

/* Gives `out` views of its own, and returns how many there are to change. */
static int own_views(builder *build, target *out, view **views)
{
    *views = BUILD_NEW(build, view, out->view_count);
    if (!*views)
        return 0;
    out->views = memcpy(*views, out->views, (size_t)out->view_count * sizeof **views);
    return out->view_count;
}

target clf_target_permute(builder *build, const target *in, const int *perm)
{
    target out = *in;
    view *views;
    for (int i = own_views(build, &out, &views) - 1; i >= 0; i--)
        views[i] = clf_view_permute(&views[i], perm);
    for (int i = 0; i < in->shape.rank; i++)
        out.shape.dims[i] = in->shape.dims[perm[i]];
    return out;
}

target clf_target_slice(builder *build, const target *in, int axis, int64_t start, int64_t count,
                        int64_t step)
{
    target out = *in;
    view *views;
    for (int i = own_views(build, &out, &views) - 1; i >= 0; i--)
        views[i] = clf_view_slice(&views[i], axis, start, count, step);
    out.shape.dims[axis] = count;
    return out;
}

bool clf_target_reshape(builder *build, const target *in, const shape *dims, target *out)
{
    view reshaped;
    for (int i = 0; i < in->view_count && build->status == CLF_OK; i++)
        if (!clf_view_reshape(&in->views[i], dims, &reshaped))
            return false;
    target result = *in;
    view *views;
    for (int i = own_views(build, &result, &views) - 1; i >= 0 && build->status == CLF_OK; i--)
        (void)clf_view_reshape(&views[i], dims, &views[i]);
    result.shape = *dims;
    *out = result;
    return true;
}

bool clf_target_is_plain(const builder *build, const target *in)
{
    for (int i = 0; i < in->view_count; i++)
        if (!clf_build_is_plain(build, &in->views[i]) &&
            !clf_build_store(build, &in->views[i])->is_scalar)
            return false;
    return true;
}

static int first_image(const builder *build, const target *in)
{
    for (int i = 0; i < in->written_count; i++)
        if (clf_build_store(build, &in->views[i])->tiling.storage == CLF_IMAGE)
            return i;
    return -1;
}

bool clf_target_has_images(const builder *build, const target *in)
{
    return first_image(build, in) >= 0;
}

/* Where a texel holds one element, any axis of size 1 can stand for the lanes. */
static int texel_axis(const view *image)
{
    int axis = clf_view_unit_axis(image);
    if (axis >= 0)
        return axis;
    for (int i = 0; i < image->shape.rank; i++)
        if (image->shape.dims[i] == 1 && (axis < 0 || image->strides[i] == 1))
            axis = i;
    return axis;
}

int clf_target_lane_axis(const builder *build, const target *in)
{
    const int image = first_image(build, in);
    if (image >= 0 && texel_axis(&in->views[image]) >= 0)
        return texel_axis(&in->views[image]);
    const view *result = &in->views[0];
    const int rank = result->shape.rank;
    return rank ? clf_order_of(&result->shape, result->strides).axes[rank - 1] : 0;
}
