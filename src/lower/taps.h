/* Stages of templates/taps.cl, in which each result element combines a few elements of x. */
#pragma once

#include "lower/lower.h"

typedef enum tap_rule {
    RULE_COPY, /* One tap, and no summed axes. */
    RULE_MAX,
    RULE_ARGMAX, /* Gives the bits of an int: the place of the maximum in its window. */
    RULE_MEAN,
    RULE_BILINEAR,
    /* From here on, the result is what the windows slide over. */
    RULE_COLUMN_SUM,
    RULE_MEAN_GRAD,
    RULE_MAX_GRAD,
    RULE_COUNT
} tap_rule;

/* The axes of the space, for every rule but RULE_COPY, are N, C, two spatial ones and two for taps.
 */
enum { FIRST_SPATIAL_AXIS = 2, FIRST_TAP_AXIS = 4 };

typedef struct tap_work {
    tap_rule rule;
    view x;
    reach reach[MAX_AXES]; /* Of x. Each tap lies at the first index that these name. */
    int64_t taps[2];
    pad_mode outside;              /* What a tap outside x reads. */
    double fill;                   /* For PAD_CONSTANT. */
    const window_settings *window; /* For pools and the backward rules. */
    const view *winners;           /* For RULE_MAX_GRAD: what RULE_ARGMAX gave. */
    bool visits_every_tap;         /* For the backward rules: tap i is place i of its window. */
    bool scans_image; /* For pools: taps run over all of x along an axis, not over the window. */
} tap_work;

/* Work on x, whose axes start out following those of the result. */
tap_work clf_taps_of(tap_rule rule, const view *x);
/* Sets the taps and the reach of x's last two axes, which are the positions of `window`, to visit
 * the windows that hold a result element. */
void clf_taps_visit_windows(tap_work *work, const window_settings *window);
void clf_build_taps(builder *build, const tap_work *work, const target *result);

/* [N, C, W] as [N, C, 1, W]; rank 4 stays as it is. */
view clf_view_as_planes(const view *in);
target clf_target_as_planes(builder *build, const target *in);

/* These two serve any kernel that moves elements of `source` to the stage's target. It gets a full
 * vector if each lane is cheap, and else a texel. */
void clf_stage_vectorise_moves(const builder *build, stage *kernel, const view *source,
                               bool lanes_are_cheap);
/* Gives it values of the kind that `source` has, and defines FILL as one of those. */
void clf_stage_define_fill(stage *kernel, const view *source, double value);
