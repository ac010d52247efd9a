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

static double floored_remainder(double a, double b)
{
    const double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Integers wrap round, as unsigned ones do in C. */
#define WRAPPED(a, symbol, b) ((int64_t)((uint64_t)(a)symbol(uint64_t)(b)))

static int64_t quotient_of(int64_t a, int64_t b)
{
    return b == 0 ? 0 : b == -1 ? WRAPPED(0, -, a) : a / b;
}

static int64_t remainder_of(int64_t a, int64_t b, bool floored)
{
    const int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    return floored && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t power_of(int64_t base, int64_t exponent)
{
    int64_t result = exponent >= 0 || base == 1 || base == -1;
    for (uint64_t left = (uint64_t)exponent; left; left >>= 1, base = WRAPPED(base, *, base))
        result = left & 1 ? WRAPPED(result, *, base) : result;
    return result;
}

static int64_t shifted_right(int64_t a, int64_t count)
{
    count = (uint64_t)count < 64 ? count : 63;
    return a < 0 ? ~(~a >> count) : a >> count;
}

/* Each line has a function's name and arity, and its value for the arguments x[0], x[1], ... */
#define EACH_FLOAT_FUNCTION(F)                                                                     \
    F(exp, 1, exp(x[0]))                                                                           \
    F(log, 1, log(x[0]))                                                                           \
    F(sqrt, 1, sqrt(x[0]))                                                                         \
    F(rsqrt, 1, 1 / sqrt(x[0]))                                                                    \
    F(sin, 1, sin(x[0]))                                                                           \
    F(cos, 1, cos(x[0]))                                                                           \
    F(tanh, 1, tanh(x[0]))                                                                         \
    F(erf, 1, erf(x[0]))                                                                           \
    F(elu, 1, x[0] > 0 ? x[0] : expm1(x[0]))                                                       \
    F(sigmoid, 1, sigmoid(x[0]))                                                                   \
    F(silu, 1, gated(x[0], sigmoid(x[0])))                                                         \
    F(gelu, 1, gated(x[0], normal_cdf(x[0])))                                                      \
    F(gelu_tanh, 1, gated(x[0], sigmoid(4 * INVERSE_SQRT_2PI * (x[0] + 0.044715 * pow(x[0], 3))))) \
    F(mish, 1, gated(x[0], tanh(softplus(x[0]))))                                                  \
    F(softplus, 1, softplus(x[0]))                                                                 \
    F(hardsigmoid, 1, clamp(x[0] + 3, 0, 6) / 6)                                                   \
    F(hardswish, 1, gated(x[0], clamp(x[0] + 3, 0, 6) / 6))                                        \
    F(silu_grad, 2, x[0] * (sigmoid(x[1]) + gated(x[1], sigmoid(x[1]) * sigmoid(-x[1]))))          \
    F(gelu_grad, 2, x[0] * (normal_cdf(x[1]) + gated(x[1], normal_density(x[1]))))

/* These have a spelling, a level and a family too, and a second value for integers. */
#define EACH_GENERAL_FUNCTION(F)                                                                \
    F(abs, 1, "abs", CALL, CLOSED, fabs(x[0]), x[0] < 0 ? WRAPPED(0, -, x[0]) : x[0])           \
    F(floor, 1, "floor", CALL, CLOSED, floor(x[0]), x[0])                                       \
    F(ceil, 1, "ceil", CALL, CLOSED, ceil(x[0]), x[0])                                          \
    F(min, 2, "min", CALL, CLOSED, smaller(x[0], x[1]), min64(x[0], x[1]))                      \
    F(max, 2, "max", CALL, CLOSED, larger(x[0], x[1]), max64(x[0], x[1]))                       \
    F(clamp, 3, "clamp", CALL, CLOSED, clamp(x[0], x[1], x[2]), min64(max64(x[0], x[1]), x[2])) \
    F(where, 3, "where", CALL, CLOSED, x[0] != 0 ? x[1] : x[2], x[0] ? x[1] : x[2])             \
    F(relu, 1, "relu", CALL, CLOSED, larger(x[0], 0), max64(x[0], 0))                           \
    F(relu6, 1, "relu6", CALL, CLOSED, clamp(x[0], 0, 6), clamp64(x[0], 0, 6))                  \
    F(relu_grad, 2, "relu_grad", CALL, CLOSED, x[1] > 0 ? x[0] : 0, x[1] > 0 ? x[0] : 0)        \
    F(leaky_relu, 2, "leaky_relu", CALL, PRODUCT, x[0] > 0 ? x[0] : x[0] * x[1],                \
      x[0] > 0 ? x[0] : WRAPPED(x[0], *, x[1]))                                                 \
    F(pow, 2, "pow", CALL, PRODUCT, pow(x[0], x[1]), power_of(x[0], x[1]))                      \
    F(div, 2, "div", CALL, QUOTIENT, trunc(x[0] / x[1]), quotient_of(x[0], x[1]))               \
    F(mod, 2, "mod", CALL, QUOTIENT, floored_remainder(x[0], x[1]),                             \
      remainder_of(x[0], x[1], true))                                                           \
    F(negate, 1, "-", UNARY, CLOSED, -x[0], WRAPPED(0, -, x[0]))                                \
    F(logical_not, 1, "!", UNARY, LOGIC, x[0] == 0, 0)                                          \
    F(bit_not, 1, "~", UNARY, BITS, 0, ~x[0])                                                   \
    F(multiply, 2, "*", PRODUCT, PRODUCT, x[0] * x[1], WRAPPED(x[0], *, x[1]))                  \
    F(divide, 2, "/", PRODUCT, FLOAT, x[0] / x[1], 0)                                           \
    F(remainder, 2, "%", PRODUCT, QUOTIENT, fmod(x[0], x[1]), remainder_of(x[0], x[1], false))  \
    F(add, 2, "+", SUM, CLOSED, x[0] + x[1], WRAPPED(x[0], +, x[1]))                            \
    F(subtract, 2, "-", SUM, CLOSED, x[0] - x[1], WRAPPED(x[0], -, x[1]))                       \
    F(shift_left, 2, "<<", SHIFT, BITS, 0, (uint64_t)x[1] < 64 ? WRAPPED(x[0], <<, x[1]) : 0)   \
    F(shift_right, 2, ">>", SHIFT, BITS, 0, shifted_right(x[0], x[1]))                          \
    F(less, 2, "<", COMPARISON, COMPARISON, x[0] < x[1], x[0] < x[1])                           \
    F(less_equal, 2, "<=", COMPARISON, COMPARISON, x[0] <= x[1], x[0] <= x[1])                  \
    F(greater, 2, ">", COMPARISON, COMPARISON, x[0] > x[1], x[0] > x[1])                        \
    F(greater_equal, 2, ">=", COMPARISON, COMPARISON, x[0] >= x[1], x[0] >= x[1])               \
    F(equal, 2, "==", COMPARISON, COMPARISON, x[0] == x[1], x[0] == x[1])                       \
    F(not_equal, 2, "!=", COMPARISON, COMPARISON, x[0] != x[1], x[0] != x[1])                   \
    F(bit_and, 2, "&", BIT_AND, BITS, 0, x[0] & x[1])                                           \
    F(bit_xor, 2, "^", BIT_XOR, BITS, 0, x[0] ^ x[1])                                           \
    F(bit_or, 2, "|", BIT_OR, BITS, 0, x[0] | x[1])                                             \
    F(logical_and, 2, "&&", AND, LOGIC, x[0] != 0 && x[1] != 0, 0)                              \
    F(logical_or, 2, "||", OR, LOGIC, x[0] != 0 || x[1] != 0, 0)

#define DEFINE(type, name, value)   \
    static type name(const type *x) \
    {                               \
        (void)x;                    \
        return (value);             \
    }
#define DEFINE_FLOAT(name, arity, value) DEFINE(double, float_##name, value)
#define DEFINE_GENERAL(name, arity, spelling, level, family, of_floats, of_integers) \
    DEFINE(double, float_##name, of_floats) DEFINE(int64_t, integer_##name, of_integers)
#define LIST_FLOAT(name, arity, value) \
    {#name, #name, (arity), LEVEL_CALL, FAMILY_FLOAT, float_##name, NULL},
#define LIST_GENERAL(name, arity, spelling, level, family, of_floats, of_integers) \
    {(spelling), #name, (arity), LEVEL_##level, FAMILY_##family, float_##name, integer_##name},

EACH_FLOAT_FUNCTION(DEFINE_FLOAT)
EACH_GENERAL_FUNCTION(DEFINE_GENERAL)

static const expr_function functions[] = {EACH_GENERAL_FUNCTION(LIST_GENERAL)
                                              EACH_FLOAT_FUNCTION(LIST_FLOAT)};

const expr_function *clf_expr_function(const char *spelling, size_t length, bool is_unary_operator)
{
    for (const expr_function *one = functions; one < functions + COUNT_OF(functions); one++)
        if (*one->spelling == *spelling && strncmp(one->spelling, spelling, length) == 0 &&
            !one->spelling[length] && (one->level == LEVEL_UNARY) == is_unary_operator)
            return one;
    return NULL;
}
