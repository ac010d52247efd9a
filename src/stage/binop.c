/* Prints the fused maps. */
#include "stage/form.h"

static const char *variable_of(builder *build, int source)
{
    return source < 0 ? BUILD_NAME(build, "clf_step%d", step_source(source))
                      : BUILD_NAME(build, "clf_fused%d", source);
}

void clf_form_binop(builder *build, const form *kernel, text *out)
{
    const target *result = &kernel->stage->target;
    if (result->step_count == 1)
        return;
    clf_text_add(out, "    {\n");
    for (int i = result->written_count; i < result->view_count; i++)
        clf_text_format(out, "    const vec %s = fused%d_LOAD_AT(at);\n", variable_of(build, i), i);
    for (int i = 0; i < result->step_count; i++) {
        const epilogue_step *step = &result->steps[i];
        const bool is_last = i == result->step_count - 1;
        const char *own = is_last ? "value" : variable_of(build, step_source(i));
        const char **names = BUILD_NEW(build, const char *, step->formula.name_count);
        for (int j = 0; i > 0 && j < step->formula.name_count; j++)
            names[j] = variable_of(build, step->sources[j]);
        if (!is_last)
            clf_text_format(out, "    vec %s%s;\n", own, i ? "" : " = value");
        if (i > 0)
            clf_expr_print(&step->formula, names, own, out);
        if (!is_last && step->stored_in >= 0)
            clf_text_format(out, "    out%d_SAVE_AT(at, %s);\n", step->stored_in, own);
        if (!is_last && step->rounding != CLF_F32)
            clf_text_format(out, "    %s = rounded${LANES}_%s(%s);\n", own,
                            clf_dtype_name(step->rounding), own);
    }
    clf_text_add(out, "    }\n");
}
