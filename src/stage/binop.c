/* Prints the fused maps. */
#include "stage/prefix.h"

#include <stdio.h>

typedef struct variable {
    char name[24];
} variable;

static variable variable_of(int source)
{
    variable named;
    (void)snprintf(named.name, sizeof named.name, source < 0 ? "clf_step%d" : "clf_fused%d",
                   source < 0 ? step_source(source) : source);
    return named;
}

static void add_formula(builder *build, const epilogue_step *step, const char *result, text *out)
{
    const int count = step->formula.name_count;
    variable *variables = BUILD_NEW(build, variable, count);
    const char **names = BUILD_NEW(build, const char *, count);
    if (!variables || !names)
        return;
    for (int i = 0; i < count; i++) {
        variables[i] = variable_of(step->sources[i]);
        names[i] = variables[i].name;
    }
    clf_expr_print(&step->formula, names, result, out);
}

void clf_form_binop(builder *build, const form *kernel, text *out)
{
    const target *result = &kernel->stage->target;
    clf_text_add(out, "{\n");
    for (int i = result->written_count; i < result->view_count; i++)
        clf_text_format(out, "const vec %s = FUSED(%d, at);\n", variable_of(i).name, i);
    for (int i = 0; i < result->step_count; i++) {
        const epilogue_step *step = &result->steps[i];
        const variable own = variable_of(step_source(i));
        clf_text_format(out, "vec %s%s;\n", own.name, i ? "" : " = value");
        if (i > 0)
            add_formula(build, step, own.name, out);
        if (i == result->step_count - 1) {
            clf_text_format(out, "value = %s;\n", own.name);
            break;
        }
        if (step->stored_in >= 0)
            clf_text_format(out, "SAVE_AT(out%d, at, %s);\n", step->stored_in, own.name);
        if (step->rounding != CLF_F32)
            clf_text_format(out, "%s = ROUNDED(%s, LANES, %s);\n", own.name,
                            clf_dtype_name(step->rounding), own.name);
    }
    clf_text_add(out, "}\n");
}
