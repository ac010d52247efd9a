#include "expr/functions.h"

double clf_expr_evaluate(const expr *formula, const double *operands, double *scratch)
{
    for (int i = 0; i < formula->node_count; i++) {
        const expr_node *node = &formula->nodes[i];
        if (node->kind != EXPR_CALL) {
            scratch[i] = node->kind == EXPR_NUMBER ? node->number : operands[node->operand];
            continue;
        }
        double arguments[MAX_EXPR_ARITY];
        for (int j = 0; j < node->arity; j++)
            arguments[j] = scratch[node->arguments[j]];
        scratch[i] = node->function->evaluate(arguments);
    }
    return scratch[formula->node_count - 1];
}

/* Squares and cubes are common, and a driver's pow takes some fifty instructions for them. */
static const char *cheaper_function(const expr *formula, const expr_node *call)
{
    if (strcmp(call->function->name, "pow") != 0)
        return NULL;
    const expr_node *exponent = &formula->nodes[call->arguments[1]];
    if (exponent->kind != EXPR_NUMBER)
        return NULL;
    return exponent->number == 2 ? "fn_square" : exponent->number == 3 ? "fn_cube" : NULL;
}

static void print_call(const expr *formula, const expr_node *call, text *out)
{
    const int *arguments = call->arguments;
    if (!call->function->device) {
        clf_text_format(out, "node%d %s node%d", arguments[0], call->function->name, arguments[1]);
        return;
    }
    const char *cheaper = cheaper_function(formula, call);
    clf_text_add(out, cheaper ? cheaper : call->function->device);
    for (int i = 0; i < (cheaper ? 1 : call->arity); i++)
        clf_text_format(out, "%snode%d", i ? ", " : "(", arguments[i]);
    clf_text_add(out, ")");
}

void clf_expr_print(const expr *formula, const char *const *operands, const char *result, text *out)
{
    clf_text_add(out, "    {\n");
    for (int i = 0; i < formula->node_count; i++) {
        const expr_node *node = &formula->nodes[i];
        clf_text_format(out, "        const vec node%d = ", i);
        if (node->kind == EXPR_NUMBER)
            clf_text_add_float(out, (float)node->number);
        else if (node->kind == EXPR_OPERAND)
            clf_text_add(out, operands[node->operand]);
        else
            print_call(formula, node, out);
        clf_text_add(out, ";\n");
    }
    clf_text_format(out, "        %s = node%d;\n    }\n", result, formula->node_count - 1);
}
