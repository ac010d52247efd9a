/* A product of few rows, as a back end gets it. clf_try_dots explains the fields. */
#pragma once

#include "lower/lower.h"

typedef struct dots {
    const view *a, *b, *picks;
    const op_extras *extras;
    const target *result;
} dots;

/* Adds the operands that templates/product/dots.cl lists. Returns whether each lies in one buffer,
 * as do the target's. */
bool clf_stage_start_dots(builder *build, stage *kernel, const char *template_name,
                          const dots *job);
/* clf_stage_try, for such a stage. */
bool clf_stage_try_dots(builder *build, stage *kernel, const dots *job);
