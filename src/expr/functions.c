#include "expr/functions.h"

#include "base/integer.h"

#include <math.h>

#define SQRT_HALF 0.70710678118654752440
#define INVERSE_SQRT_2PI 0.39894228040143267794

static double smaller(double a, double b)
{
    return a < b || isnan(a) ? a : b;
}

static double larger(double a, double b)
{
    return a > b || isnan(a) ? a : b;
}

static double clamp(double x, double low, double high)
{
    return smaller(larger(x, low), high);
}

/* A gate closes faster than x grows, so an infinite x gives the limit, 0. */
static double gated(double x, double gate)
{
    return isinf(x) && gate == 0 ? copysign(0, x) : x * gate;
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double softplus(double x)
{
    return larger(x, 0) + log1p(exp(-fabs(x)));
}

static double normal_cdf(double x)
{
    return 0.5 * erfc(-x * SQRT_HALF);
}

static double normal_density(double x)
{
    return INVERSE_SQRT_2PI * exp(-0.5 * x * x);
}

/* Each line is a function's name, its arity, and its value for the arguments x[0], x[1], ... */
#define EACH_FUNCTION(F)                                                                           \
    F(abs, 1, fabs(x[0]))                                                                          \
    F(exp, 1, exp(x[0]))                                                                           \
    F(log, 1, log(x[0]))                                                                           \
    F(sqrt, 1, sqrt(x[0]))                                                                         \
    F(rsqrt, 1, 1 / sqrt(x[0]))                                                                    \
    F(sin, 1, sin(x[0]))                                                                           \
    F(cos, 1, cos(x[0]))                                                                           \
    F(tanh, 1, tanh(x[0]))                                                                         \
    F(erf, 1, erf(x[0]))                                                                           \
    F(floor, 1, floor(x[0]))                                                                       \
    F(ceil, 1, ceil(x[0]))                                                                         \
    F(pow, 2, isunordered(x[0], x[1]) ? NAN : pow(x[0], x[1]))                                     \
    F(min, 2, smaller(x[0], x[1]))                                                                 \
    F(max, 2, larger(x[0], x[1]))                                                                  \
    F(clamp, 3, clamp(x[0], x[1], x[2]))                                                           \
    F(where, 3, x[0] != 0 ? x[1] : x[2])                                                           \
    F(relu, 1, larger(x[0], 0))                                                                    \
    F(relu6, 1, clamp(x[0], 0, 6))                                                                 \
    F(leaky_relu, 2, x[0] > 0 ? x[0] : x[0] * x[1])                                                \
    F(elu, 1, x[0] > 0 ? x[0] : expm1(x[0]))                                                       \
    F(sigmoid, 1, sigmoid(x[0]))                                                                   \
    F(silu, 1, gated(x[0], sigmoid(x[0])))                                                         \
    F(gelu, 1, gated(x[0], normal_cdf(x[0])))                                                      \
    F(gelu_tanh, 1, gated(x[0], sigmoid(4 * INVERSE_SQRT_2PI * (x[0] + 0.044715 * pow(x[0], 3))))) \
    F(mish, 1, gated(x[0], tanh(softplus(x[0]))))                                                  \
    F(softplus, 1, softplus(x[0]))                                                                 \
    F(hardsigmoid, 1, clamp(x[0] + 3, 0, 6) / 6)                                                   \
    F(hardswish, 1, gated(x[0], clamp(x[0] + 3, 0, 6) / 6))                                        \
    F(relu_grad, 2, x[1] > 0 ? x[0] : 0)                                                           \
    F(silu_grad, 2, x[0] * (sigmoid(x[1]) + gated(x[1], sigmoid(x[1]) * sigmoid(-x[1]))))          \
    F(gelu_grad, 2, x[0] * (normal_cdf(x[1]) + gated(x[1], normal_density(x[1]))))

#define EACH_OPERATOR(F)                     \
    F(add, +, NULL)                          \
    F(subtract, -, NULL)                     \
    F(multiply, *, NULL)                     \
    F(divide, /, NULL)                       \
    F(less, <, "fn_less")                    \
    F(less_equal, <=, "fn_less_equal")       \
    F(greater, >, "fn_greater")              \
    F(greater_equal, >=, "fn_greater_equal") \
    F(equal, ==, "fn_equal")                 \
    F(not_equal, !=, "fn_not_equal")

#define DEFINE_FUNCTION(name, arity, value)    \
    static double host_##name(const double *x) \
    {                                          \
        return (value);                        \
    }
#define DEFINE_OPERATOR(name, symbol, device) DEFINE_FUNCTION(name, 2, x[0] symbol x[1])
#define LIST_FUNCTION(name, arity, value) {#name, (arity), "fn_" #name, host_##name},
#define LIST_OPERATOR(name, symbol, device) {#symbol, 2, (device), host_##name},

EACH_FUNCTION(DEFINE_FUNCTION)
EACH_OPERATOR(DEFINE_OPERATOR)
DEFINE_FUNCTION(negate, 1, -x[0])

static const expr_function functions[] = {EACH_OPERATOR(LIST_OPERATOR)
                                              EACH_FUNCTION(LIST_FUNCTION)};

const expr_function clf_expr_negate = {"-", 1, "fn_negate", host_negate};

const expr_function *clf_expr_function(const char *name, size_t length)
{
    for (int i = 0; i < COUNT_OF(functions); i++)
        if (strncmp(functions[i].name, name, length) == 0 && !functions[i].name[length])
            return &functions[i];
    return NULL;
}
