/* Prints the fused maps, before a kernel's work and after it, and the STORE that follows. */
#include "stage/form.h"

static const char *variable_of(builder *build, int source)
{
    return source < 0 ? BUILD_NAME(build, "clf_step%d", step_source(source))
                      : BUILD_NAME(build, "clf_fused%d", source);
}

static const char *vector_type(clf_dtype dtype)
{
    return dtype_is_integer(dtype) ? "ivec" : "vec";
}

const char *clf_conversion(bool from_integer, clf_dtype to)
{
    if (from_integer == dtype_is_integer(to))
        return "";
    return from_integer ? "fn_to_float" : to == CLF_BOOL ? "fn_truth" : "fn_to_integer";
}

/* Where `value` is not of the result's kind, it cannot bring the last map to STORE. */
static bool maps_store_result(const stage *described)
{
    return described->target.step_count > 1 &&
           (described->integer_value || dtype_is_integer(described->target.views[0].dtype));
}

void clf_form_store(const form *kernel, text *out)
{
    const stage *described = kernel->stage;
    if (maps_store_result(described))
        clf_text_add(out, "#define STORE(at, value)\n");
    else
        clf_text_format(out, "#define STORE(at, value) out0_SAVE_AT(at, %s(value))\n",
                        clf_conversion(described->integer_value, described->target.views[0].dtype));
}

bool clf_is_plain_constant(const builder *build, const view *in)
{
    return build->limits->dialect && clf_build_store(build, in)->constant &&
           clf_build_is_plain(build, in) && dtype_is_float(in->dtype) && !build->constant;
}

void clf_form_fused_constants(const builder *build, const form *kernel, text *out)
{
    const target *result = &kernel->stage->target;
    clf_text_add(out, "#define FUSED_CONSTANTS");
    for (int i = result->written_count; i < result->view_count; i++)
        if (clf_is_plain_constant(build, &result->views[i]))
            clf_text_format(out, " fused%d", i);
    clf_text_add(out, "\n#include \"access/constants.cl\"\n");
}

static void print_step(builder *build, const stage *described, int index, text *out)
{
    const epilogue_step *step = &described->target.steps[index];
    const bool is_last = index == described->target.step_count - 1;
    const bool in_value = is_last && !maps_store_result(described);
    const char *own = in_value ? "value" : variable_of(build, step_source(index));
    const char **names = BUILD_NEW(build, const char *, step->formula.name_count);
    for (int i = 0; i < step->formula.name_count; i++)
        names[i] = variable_of(build, step->sources[i]);
    if (index == 0) {
        clf_text_format(out, "    %s %s = %s(value);\n", vector_type(step->rounding), own,
                        clf_conversion(described->integer_value, step->rounding));
    } else {
        if (!in_value)
            clf_text_format(out, "    %s %s;\n", vector_type(step->rounding), own);
        clf_expr_print(&step->formula, names, own,
                       clf_conversion(expr_gives_integer(&step->formula), step->rounding), out);
    }
    if (!in_value && step->stored_in >= 0)
        clf_text_format(out, "    out%d_SAVE_AT(at, %s);\n", step->stored_in, own);
    if (!is_last && step->rounding != computed_type(step->rounding))
        clf_text_format(out, "    %s = rounded${LANES}_%s(%s);\n", own,
                        clf_dtype_name(step->rounding), own);
}

void clf_form_binop(builder *build, const form *kernel, text *out)
{
    const target *result = &kernel->stage->target;
    if (result->step_count == 1)
        return;
    clf_text_add(out, "    {\n");
    for (int i = result->written_count; i < result->view_count; i++)
        clf_text_format(out, "    const %s %s = fused%d_LOAD_AT(at);\n",
                        vector_type(result->views[i].dtype), variable_of(build, i), i);
    for (int i = 0; i < result->step_count; i++)
        print_step(build, kernel->stage, i, out);
    clf_text_add(out, "    }\n");
}

void clf_stage_prologue(builder *build, stage *kernel, const expr *formula)
{
    const char **names = BUILD_NEW(build, const char *, formula->name_count);
    for (int i = 0; i < formula->name_count; i++)
        names[i] = BUILD_NAME(build, "x%d", i);
    text lines = {.pool = &build->pool};
    clf_expr_print(formula, names, "x", clf_conversion(expr_gives_integer(formula), CLF_F32),
                   &lines);
    for (char *end = lines.data; (end = strchr(end, '\n'));)
        *end = ' ';
    clf_text_format(&kernel->defines, "#define PROLOGUE %s\n", lines.data);
    kernel->prologue = formula;
}
