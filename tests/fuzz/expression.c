#include "fuzz.h"

#include "expr/expr.h"

static void use(expr *formula, arena *pool)
{
    const int operands = formula->name_count + formula->index_count;
    exact_number *numbers = ARENA_NEW(pool, exact_number, operands + formula->node_count);
    bool *integers = ARENA_NEW(pool, bool, operands);
    const char **names = ARENA_NEW(pool, const char *, operands);
    require(numbers && integers && names);
    for (int i = 0; i < operands; i++) {
        integers[i] = i % 3 != 1;
        numbers[i] = integers[i] ? integer_number(INT64_MIN + i) : real_number(i);
        names[i] = "x";
    }
    if (clf_expr_assign_types(formula, integers, operands % 2, pool, NULL) != CLF_OK)
        return;
    (void)clf_expr_evaluate(formula, numbers, (float_leeway){0}, numbers + operands);
    text source = {0};
    clf_expr_print(formula, names, "result", "", &source);
    require(source.length > 0);
    clf_text_free(&source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *source = as_string(data, size);
    arena pool = {0};
    expr formula;
    clf_error error;
    if (clf_expr_parse(source, &pool, &formula, &error) == CLF_OK)
        use(&formula, &pool);
    clf_arena_free(&pool);
    free(source);
    return 0;
}
