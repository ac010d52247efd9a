/* Layer, RMS and group norm, and their gradients. */
#include "base/number.h"
#include "ops/op.h"

#include <float.h>

/* A norm takes x, gamma and beta. A gradient takes dy, x and gamma, and gives three results. */
static clf_status check_norm(op_check *op)
{
    const int first = op->node->result_count > 1; /* The place of x. */
    norm_settings *settings = &op->node->settings.norm;
    const shape *x = operand_shape(op, first);
    const bool grouped = clf_attr_find(op, "groups") != NULL;
    TRY(clf_check_rank(op, "x", x, grouped ? 2 : 1, CLF_MAX_RANK));
    *settings = (norm_settings){.eps = clf_attr_number(op, "eps", 1e-5), .groups = 1};
    if (!(settings->eps >= 0 && settings->eps <= FLT_MAX))
        return BAD_ATTR(op, "eps", "eps is %s, but must be a finite f32 that is not negative",
                        clf_number_name(settings->eps).text);
    TRY(clf_attr_integer(op, "groups", 1, MAX_ATTR_INTEGER, &settings->groups));
    const shape channels = SHAPE(x->dims[grouped ? 1 : x->rank - 1]);
    if (channels.dims[0] % settings->groups)
        return BAD_ATTR(op, "groups",
                        "groups is %" PRId64 ", but must divide the %" PRId64 " channels of x",
                        settings->groups, channels.dims[0]);
    for (int i = first + 1; i < op->node->input_count; i++)
        TRY(clf_check_shape(op, i == first + 1 ? "gamma" : "beta", operand_shape(op, i),
                            &channels));
    op->results[0] = *x;
    op->results[1] = op->results[2] = channels;
    return first ? clf_check_shape(op, "dy", operand_shape(op, 0), x) : CLF_OK;
}

static const attr_definition row_attrs[] = {OPTIONAL_ATTR("eps", NUMBER), {0}};
static const attr_definition group_attrs[] = {
    REQUIRED_ATTR("groups", NUMBER), OPTIONAL_ATTR("eps", NUMBER), {0}};

DEFINE_OP(layer_norm, 1, 3, 1, check_norm, .attrs = row_attrs);
DEFINE_OP(rms_norm, 1, 2, 1, check_norm, .attrs = row_attrs);
DEFINE_OP(group_norm, 1, 3, 1, check_norm, .attrs = group_attrs);
DEFINE_OP(layer_norm_grad, 3, 3, 3, check_norm, .attrs = row_attrs);
DEFINE_OP(group_norm_grad, 3, 3, 3, check_norm, .attrs = group_attrs);
