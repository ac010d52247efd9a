/* Evaluating and printing. */
#include "expr/functions.h"

#include <math.h>

static exact_number evaluate_call(const expr_node *call, const exact_number *earlier,
                                  float_leeway leeway)
{
    double reals[MAX_EXPR_ARITY];
    int64_t integers[MAX_EXPR_ARITY];
    for (int i = 0; i < call->arity; i++) {
        const exact_number *argument = &earlier[call->arguments[i]];
        reals[i] = leeway.as_device ? (float)argument->real : argument->real;
        /* A float among integers is a condition, or the 1 or 0 of a comparison. */
        integers[i] = argument->is_integer ? argument->integer : argument->real != 0;
    }
    if (call->is_integer)
        return integer_number(call->function->of_integers(integers));
    double result = call->function->of_floats(reals);
    if (leeway.nudge != 0 && result != floor(result))
        result *= 1 + leeway.nudge;
    return real_number(leeway.as_device ? (float)result : result);
}

exact_number clf_expr_evaluate(const expr *formula, const exact_number *operands,
                               float_leeway leeway, exact_number *scratch)
{
    for (int i = 0; i < formula->node_count; i++) {
        const expr_node *node = &formula->nodes[i];
        scratch[i] = node->kind == EXPR_CALL      ? evaluate_call(node, scratch, leeway)
                     : node->kind == EXPR_OPERAND ? operands[node->operand]
                     : node->is_integer           ? integer_number(node->integer)
                                                  : real_number(node->number);
    }
    return scratch[formula->node_count - 1];
}

/* Squares and cubes are common, and a driver's pow takes some fifty instructions for them. */
static const char *cheaper_function(const expr *formula, const expr_node *call)
{
    if (!node_calls(call, "pow") || call->is_integer)
        return NULL;
    const expr_node *exponent = &formula->nodes[call->arguments[1]];
    if (exponent->kind != EXPR_NUMBER)
        return NULL;
    return exponent->number == 2 ? "square" : exponent->number == 3 ? "cube" : NULL;
}

static void print_argument(const expr *formula, const expr_node *call, int index, text *out)
{
    const int argument = call->arguments[index];
    if (formula->nodes[argument].is_integer == call->is_integer)
        clf_text_format(out, "node%d", argument);
    else
        clf_text_format(out, call->is_integer ? "fn_truth(node%d)" : "fn_to_float(node%d)",
                        argument);
}

static void print_call(const expr *formula, const expr_node *call, text *out)
{
    const expr_function *function = call->function;
    if (!call->is_integer && call->arity == 2 && strchr("+-*/", *function->spelling)) {
        print_argument(formula, call, 0, out);
        clf_text_format(out, " %s ", function->spelling);
        print_argument(formula, call, 1, out);
        return;
    }
    const char *cheaper = cheaper_function(formula, call);
    clf_text_format(out, call->is_integer ? "ifn_%s" : "fn_%s", cheaper ? cheaper : function->name);
    for (int i = 0; i < (cheaper ? 1 : call->arity); i++) {
        clf_text_add(out, i ? ", " : "(");
        print_argument(formula, call, i, out);
    }
    clf_text_add(out, ")");
}

void clf_expr_print(const expr *formula, const char *const *operands, const char *result,
                    const char *conversion, text *out)
{
    clf_text_add(out, "    {\n");
    for (int i = 0; i < formula->node_count; i++) {
        const expr_node *node = &formula->nodes[i];
        clf_text_format(out, "        const %s node%d = ", node->is_integer ? "ivec" : "vec", i);
        if (node->kind == EXPR_CALL)
            print_call(formula, node, out);
        else if (node->kind == EXPR_OPERAND)
            clf_text_add(out, operands[node->operand]);
        else if (node->is_integer)
            clf_text_add_long(out, node->integer);
        else
            clf_text_add_float(out, (float)node->number);
        clf_text_add(out, ";\n");
    }
    clf_text_format(out, "        %s = %s(node%d);\n    }\n", result, conversion,
                    formula->node_count - 1);
}
