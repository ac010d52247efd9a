#include "stage/builder.h"

const target *clf_into(builder *build, const view *out)
{
    const epilogue_step only_store = {.rounding =
                                          dtype_is_integer(out->dtype) ? out->dtype : CLF_F32};
    const target made = {out->shape, BUILD_COPY(build, out, 1),         1,
                         1,          BUILD_COPY(build, &only_store, 1), 1};
    return BUILD_COPY(build, &made, 1);
}

target clf_target_prepend(builder *build, const target *in, const char *formula,
                          const view *operands)
{
    epilogue_step first = in->steps[0];
    BUILD_TRY(build, clf_expr_parse(formula, &build->pool, &first.formula, build->error));
    clf_expr_take_infinity(&first.formula);
    const int count = first.formula.name_count;
    bool *integers = BUILD_NEW(build, bool, count);
    view *views = BUILD_NEW(build, view, in->view_count + count);
    int *sources = BUILD_NEW(build, int, count);
    epilogue_step *steps = BUILD_NEW(build, epilogue_step, in->step_count + 1);
    target out = {in->shape, views, in->view_count, in->written_count, steps, in->step_count + 1};
    memcpy(views, in->views, (size_t)in->view_count * sizeof *views);
    steps[0] = (epilogue_step){.rounding = CLF_F32, .stored_in = -1};
    for (int i = 0; i < count; i++) {
        const bool is_long = strcmp(first.formula.names[i], "integer_acc") == 0;
        const bool is_value = is_long || strcmp(first.formula.names[i], "acc") == 0;
        sources[i] = is_value ? step_source(0) : out.view_count;
        integers[i] = is_value ? is_long : dtype_is_integer(operands->dtype);
        steps[0].rounding = is_long ? CLF_I64 : steps[0].rounding;
        if (!is_value)
            views[out.view_count++] = clf_view_broadcast(operands++, &in->shape);
    }
    BUILD_TRY(build,
              clf_expr_assign_types(&first.formula, integers, dtype_is_integer(first.rounding),
                                    &build->pool, build->error));
    first.sources = sources;
    steps[1] = first;
    /* Later steps move one place along, and the new step takes the place of the kernel's value. */
    for (int i = 1; i < in->step_count; i++) {
        epilogue_step *moved = memcpy(&steps[i + 1], &in->steps[i], sizeof *steps);
        moved->sources = sources = BUILD_COPY(build, moved->sources, moved->formula.name_count);
        for (int j = 0; j < moved->formula.name_count; j++)
            sources[j] -= sources[j] < 0;
    }
    return out;
}

static target with_views(const target *in, const view *views)
{
    return (target){views->shape,      views,     in->view_count,
                    in->written_count, in->steps, in->step_count};
}

target clf_target_permute(builder *build, const target *in, const int *perm)
{
    view *views = BUILD_NEW(build, view, in->view_count);
    for (int i = 0; i < in->view_count; i++)
        views[i] = clf_view_permute(&in->views[i], perm);
    return with_views(in, views);
}

target clf_target_slice(builder *build, const target *in, int axis, int64_t start, int64_t count,
                        int64_t step)
{
    view *views = BUILD_NEW(build, view, in->view_count);
    for (int i = 0; i < in->view_count; i++)
        views[i] = clf_view_slice(&in->views[i], axis, start, count, step);
    return with_views(in, views);
}

bool clf_target_reshape(builder *build, const target *in, const shape *dims, target *out)
{
    view *views = BUILD_NEW(build, view, in->view_count);
    for (int i = 0; i < in->view_count; i++)
        if (!clf_view_reshape(&in->views[i], dims, &views[i]))
            return false;
    *out = with_views(in, views);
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
