/* Which parts of an expression are computed in integers. docs/op-spec.md has the rule. */
#include "expr/functions.h"

typedef struct node_facts {
    bool whole;        /* It can be computed in integers. */
    bool cannot_wrap;  /* With no product on the way, and so even where a float is wanted. */
    bool needs_digits; /* An f32 might not hold it: it is more than numbers and comparisons. */
    bool wanted;       /* What takes it is computed in integers. */
} node_facts;

/* What holds for all of the arguments that give the call its value, or for `needs_digits` any. */
static node_facts of_arguments(const expr_node *call, const node_facts *facts)
{
    node_facts all = {.whole = true, .cannot_wrap = true};
    for (int i = 0; i < call->arity; i++) {
        const node_facts *one = &facts[call->arguments[i]];
        if (is_condition(call, i))
            continue;
        all.whole &= one->whole;
        all.cannot_wrap &= one->cannot_wrap;
        all.needs_digits |= one->needs_digits;
    }
    return all;
}

static node_facts of_call(const expr *formula, const expr_node *call, const node_facts *facts)
{
    node_facts own = of_arguments(call, facts);
    switch (call->function->family) {
    case FAMILY_FLOAT:
        return (node_facts){0};
    case FAMILY_PRODUCT:
        /* A power may be a fraction, which only the result's own rounding drops. */
        own.whole &= !node_calls(call, "pow") || call == &formula->nodes[formula->node_count - 1] ||
                     formula->nodes[call->arguments[1]].kind == EXPR_NUMBER;
        own.cannot_wrap = false;
        return own;
    case FAMILY_QUOTIENT:
    case FAMILY_BITS:
        return (node_facts){own.whole, own.whole, own.whole, false};
    case FAMILY_COMPARISON:
    case FAMILY_LOGIC:
        return (node_facts){.whole = true, .cannot_wrap = true};
    default:
        return own;
    }
}

static bool is_integer(const expr_node *node, const node_facts *own, const node_facts *facts)
{
    if (node->kind == EXPR_CALL && node->function->family == FAMILY_LOGIC)
        return false;
    if (node->kind == EXPR_CALL && node->function->family == FAMILY_COMPARISON) {
        const node_facts sides = of_arguments(node, facts);
        return sides.whole && sides.needs_digits;
    }
    return own->whole && (own->wanted || (own->cannot_wrap && own->needs_digits));
}

clf_status clf_expr_assign_types(expr *formula, const bool *integer_names, bool integer_result,
                                 arena *pool, clf_error *error)
{
    node_facts *facts = ARENA_NEW(pool, node_facts, formula->node_count);
    TRY_ALLOC(facts, error);
    for (int i = 0; i < formula->node_count; i++) {
        const expr_node *node = &formula->nodes[i];
        const bool is_operand = node->kind == EXPR_OPERAND;
        const bool whole =
            is_operand ? node->operand >= formula->name_count || integer_names[node->operand]
                       : node->is_whole;
        facts[i] = node->kind == EXPR_CALL ? of_call(formula, node, facts)
                                           : (node_facts){whole, whole, whole && is_operand, false};
        if (node->kind == EXPR_CALL && node->function->family == FAMILY_BITS && !facts[i].whole)
            return INVALID(error, "%s takes integers, but is given a float%s",
                           node->function->spelling,
                           node_calls(node, "bit_xor") ? "; a power is pow(a, b)" : "");
    }
    facts[formula->node_count - 1].wanted = integer_result;
    for (int i = formula->node_count - 1; i >= 0; i--) {
        expr_node *node = &formula->nodes[i];
        node->is_integer = is_integer(node, &facts[i], facts);
        for (int j = 0; j < node->arity; j++) {
            node_facts *argument = &facts[node->arguments[j]];
            argument->wanted = is_condition(node, j) ? argument->needs_digits : node->is_integer;
        }
    }
    return CLF_OK;
}
