#include "lower/product/product.h"

enum { SAMPLE_AXIS = 0, CHANNEL_AXIS = 2 };

void clf_factor_store_prologue(builder *build, factor *in)
{
    if (!in->prologue)
        return;
    const view stored = clf_build_scratch(build, &in->view.shape, in->view.dtype,
                                          clf_order_of(&in->view.shape, in->view.strides));
    clf_build_formula(build, in->prologue->formula, in->prologue->operands, &stored);
    in->view = stored;
    in->prologue = NULL;
}

bool clf_prologue_has_samples(const factor *in)
{
    for (int i = 1; in->prologue && i < in->prologue->formula->name_count; i++)
        if (in->prologue->operands[i].strides[SAMPLE_AXIS] && in->view.shape.dims[SAMPLE_AXIS] > 1)
            return true;
    return false;
}

void clf_stage_factor_prologue(builder *build, stage *kernel, const factor *in, int run)
{
    const expr *formula = in->prologue->formula;
    clf_stage_prologue(build, kernel, formula);
    clf_stage_define(kernel, "TERMS", formula->name_count - 1);
    for (int i = 1; i < formula->name_count; i++) {
        const char *name = BUILD_NAME(build, "term%d", i);
        stage_operand *term =
            clf_stage_reached_operand(kernel, name, &in->prologue->operands[i], in->reach);
        for (int axis = 0; axis < term->view.shape.rank; axis++)
            if (!term->view.strides[axis] || axis > CHANNEL_AXIS) {
                term->view.shape.dims[axis] = 1;
                term->view.shape.changing &= ~AXIS(axis);
                term->reach[axis] = (reach){0};
            }
        clf_stage_define_for(kernel, name, "RUN", run);
    }
}
