#include "fuzz.h"

#include "expr/expr.h"

static void use(const expr *formula, arena *pool)
{
    double *numbers = ARENA_NEW(pool, double, formula->name_count + formula->node_count);
    require(numbers != NULL);
    (void)clf_expr_evaluate(formula, numbers, numbers + formula->name_count);
    text source = {0};
    clf_expr_print(formula, formula->names, "result", &source);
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
