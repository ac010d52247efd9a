/* A stage is one kernel over one index space. Where its operands lie in more tiles than a launch
 * can take, the space is cut into boxes and the kernel is launched once for each.
 *
 * The first axes of the space are those of the result. Any others are summed over. */
#pragma once

#include "stage/target.h"

enum { MAX_STAGE_OPERANDS = 20, MAX_STAGE_PARAMETERS = 24, MAX_CARRIES = 4 };

typedef struct box {
    int64_t begin[MAX_AXES], end[MAX_AXES];
} box;

/* The indices along one axis of an operand that the point `at` of the space touches. With
 *     base = scale[0] * at[axis[0]] + scale[1] * at[axis[1]]
 * they run from (base + first) / divisor to (base + last) / divisor, rounded down and then clamped
 * to the axis. A zeroed reach stands for the whole axis. */
typedef struct reach {
    int axis[2];
    int64_t scale[2], first, last, divisor;
    bool mirrored; /* Indices outside the axis are reflected into it, not clamped. */
} reach;

static inline reach reach_axis(int axis)
{
    return (reach){.axis = {axis}, .scale = {1}, .divisor = 1};
}

/* Index at[position] * stride + at[tap] * dilation - pad. */
static inline reach reach_window(int position, int64_t stride, int tap, int64_t dilation,
                                 int64_t pad)
{
    return (reach){{position, tap}, {stride, dilation}, -pad, -pad, 1, false};
}

/* The coefficient of an axis of the space, or 0 if the reach does not follow it. */
static inline int64_t reach_scale(const reach *along, int axis)
{
    return (along->axis[0] == axis) * along->scale[0] + (along->axis[1] == axis) * along->scale[1];
}

typedef struct stage_operand {
    const char *name;
    view view;
    reach reach[MAX_AXES];
    bool written;       /* Only buffers can be written, other than through the target. */
    bool is_read_early; /* Before AWAIT_OPERANDS; see stage/chain.h. */
    bool is_opaque;     /* The template uses none of its sizes and strides, so they need not be
                           arguments. */
} stage_operand;

typedef struct stage_parameter {
    const char *name;
    int64_t number;
} stage_parameter;

typedef struct stage {
    const char *template_name; /* A path under templates/, or the name of a user's file. */
    const char *user_source;   /* NULL for the library's own templates. */
    const char *label;         /* Follows the op's name in reports; may be NULL. */
    text defines;
    target target;
    const expr *prologue; /* Set by clf_stage_prologue. */
    shape space;
    stage_operand operands[MAX_STAGE_OPERANDS];
    int operand_count;
    stage_parameter parameters[MAX_STAGE_PARAMETERS];
    int parameter_count;

    /* //BINOP works on `lanes` (1, 4, 8 or 16) neighbours along result axis `lane_axis`. */
    int lanes, lane_axis;
    /* The space is covered by blocks of these sizes, each given `block_items` work-items. A size of
     * 0 takes the whole axis, and is the default for summed axes; the others default to 1. Cuts
     * fall on multiples of `lanes` on the lane axis, of `grain` if it is set, and else anywhere. */
    int64_t block[MAX_AXES], grain[MAX_AXES];
    int64_t block_items, group_size;
    axis_order order; /* Of the blocks. The default is the result's order in memory. */
    /* Either replaces the count of work-items that the blocks give. */
    int64_t fixed_items;
    int64_t (*count_items)(const struct stage *self, const box *part);
    const void *context; /* For count_items. */

    axis_set whole; /* Result axes that must not be cut. */
    /* Summed axes can be cut only if the kernel hands on this many floats for each result element
     * from one launch to the next. */
    int carries;
    bool integer_value, integer_carries; /* They are longs, not floats. */
    axis_set varying; /* Axes whose sizes stay out of the source, so that many sizes share it. */
    axis_set varying_blocks; /* Those of them whose blocks do too. */
    /* An axis also varies if a view changes along it, unless it is among these. With ALL_AXES, the
     * operands' sizes and strides stay in the source too. */
    axis_set fixed;
    bool is_general; /* As if all its views changed along every axis that is longer than 1. */

    bool wants_long_indices;  /* Then a CPU need not widen each offset in a loop. */
    bool ignores_group_limit; /* The driver understates the work-group that the kernel can have. */
    binary_rewrite *rewrite;  /* The back end's build step, if its binary needs that. */
    bool is_chosen_by_size;   /* Among many kernels. */
    int chain_group;          /* See program_source. */
    bool uses_addresses_only; /* Runs when its operands are rebound, not in each step. */
    double flops;
} stage;
