// The functions of expressions, on `vec`. Conditions are used only in ?:, which means the same for
// scalars and vectors. NaN in gives NaN out, so fmin and fmax, which drop it, appear only where it
// reaches the result by another way. Each activation is right at the infinities and in its tails.
#constants FAST_MATH // Results have 11 bits or fewer, so activations may err by about 1e-4.
#uses [fn_quick_ex2 fn_quick_rcp] // The dialect's, where it has quicker ones than native_.

#define FN_LOG2E 1.44269504f
// No gate is open at minus this, so a factor can be held to it to avoid infinity times 0.
#define FN_FAR 1e4f

INLINE vec fn_negate(vec x) { return -x; }
INLINE vec fn_less(vec a, vec b) { return a < b ? (vec)1.0f : (vec)0.0f; }
INLINE vec fn_less_equal(vec a, vec b) { return a <= b ? (vec)1.0f : (vec)0.0f; }
INLINE vec fn_greater(vec a, vec b) { return a > b ? (vec)1.0f : (vec)0.0f; }
INLINE vec fn_greater_equal(vec a, vec b) { return a >= b ? (vec)1.0f : (vec)0.0f; }
INLINE vec fn_equal(vec a, vec b) { return a == b ? (vec)1.0f : (vec)0.0f; }
INLINE vec fn_not_equal(vec a, vec b) { return a != b ? (vec)1.0f : (vec)0.0f; }
INLINE vec fn_logical_not(vec x) { return fn_equal(x, 0.0f); }
INLINE vec fn_logical_and(vec a, vec b) { return a != 0.0f && b != 0.0f ? (vec)1.0f : (vec)0.0f; }
INLINE vec fn_logical_or(vec a, vec b) { return a != 0.0f || b != 0.0f ? (vec)1.0f : (vec)0.0f; }
INLINE vec fn_where(vec c, vec a, vec b) { return c != 0.0f ? a : b; }
INLINE vec fn_min(vec a, vec b) { return b != b || a >= b ? b : a; }
INLINE vec fn_max(vec a, vec b) { return b != b || a <= b ? b : a; }
INLINE vec fn_clamp(vec x, vec low, vec high) { return fn_min(fn_max(x, low), high); }

#for name in exp log sqrt rsqrt sin cos erf floor ceil
INLINE vec fn_${name}(vec x) { return ${name}(x); }
#endfor
INLINE vec fn_abs(vec x) { return fabs(x); }
INLINE vec fn_square(vec x) { return x * x; }
INLINE vec fn_cube(vec x) { return x * x * x; }
// OpenCL promises these cases of pow, but not every driver has them.
INLINE vec fn_pow(vec a, vec b) { return b == 0.0f || a == 1.0f ? (vec)1.0f : a != a ? a : b != b ? b : pow(a, b); }
INLINE vec fn_div(vec a, vec b) { return trunc(a / b); }
INLINE vec fn_remainder(vec a, vec b) { return fmod(a, b); }

INLINE vec fn_mod(vec a, vec b)
{
    const vec rest = fmod(a, b);
    return (rest < 0.0f && b > 0.0f) || (rest > 0.0f && b < 0.0f) ? rest + b : rest;
}

// Cheaper than fn_max and fn_min, for a bound that is not NaN.
INLINE vec fn_at_least(vec x, float low) { return x < low ? (vec)low : x; }
INLINE vec fn_at_most(vec x, float high) { return x > high ? (vec)high : x; }

INLINE vec fn_relu(vec x) { return fn_at_least(x, 0.0f); }
INLINE vec fn_relu6(vec x) { return fn_at_most(fn_relu(x), 6.0f); }
INLINE vec fn_leaky_relu(vec x, vec slope) { return x > 0.0f ? x : x * slope; }
INLINE vec fn_elu(vec x) { return x < 0.0f ? expm1(clamp(x, -30.0f, 0.0f)) : x; }
INLINE vec fn_softplus(vec x) { return fn_relu(x) + log1p(exp(-fabs(x))); }
INLINE vec fn_hardsigmoid(vec x) { return fn_relu6(x + 3.0f) * (1.0f / 6.0f); }
INLINE vec fn_hardswish(vec x) { return fmax(x, -3.0f) * fn_hardsigmoid(x); }

// exp(-x^2 / 2), the normal density without its constant.
INLINE vec fn_bell(vec x) { return exp(-0.5f * x * x); }

// The normal CDF. The tail past |x| is the bell times a minimax polynomial in t, whose relative
// error is 2e-7 for every x whose tail is a float. Drivers' erfc is several times slower.
INLINE vec fn_normal_cdf(vec x)
{
    const vec t = 1.0f / (1.0f + 0.3125f * fmin(fabs(x), 16.0f));
    vec p = 0.0353272934f * t - 0.135799146f;
    p = p * t + 0.140351586f;
    p = p * t - 0.00451766716f;
    p = p * t + 0.105399266f;
    p = p * t + 0.109673187f;
    p = p * t + 0.124903232f;
    p = p * t + 0.124662352f;
    const vec tail = p * t * fn_bell(x);
    return x < 0.0f ? tail : 1.0f - tail;
}

#if FAST_MATH

#ifndef fn_quick_ex2
#define fn_quick_ex2 native_exp2
#define fn_quick_rcp native_recip
#endif

#define FN_EXP(x) fn_quick_ex2(FN_LOG2E * (x))
#define FN_DIVIDE(a, b) ((a) * fn_quick_rcp(b))

// The sigmoid of x / log2(e), so that callers fold that factor into their own. An infinite power
// has the reciprocal 0, which is right.
INLINE vec fn_sigmoid2(vec x) { return fn_quick_rcp(1.0f + fn_quick_ex2(-x)); }
#define FN_SIGMOID(scale, x) fn_sigmoid2((FN_LOG2E * (scale)) * (x))

// The subtraction cancels near 0, where x itself is close enough.
INLINE vec fn_tanh(vec x) { return fabs(x) < 0.01f ? x : 2.0f * FN_SIGMOID(2.0f, x) - 1.0f; }

// p is log2 of the normal tail past a. Its relative error is 1.4e-4 as far as f16 reaches, and about
// one bf16 step beyond.
INLINE vec fn_gelu(vec x)
{
    const vec a = fmin(fabs(x), 16.0f);
    vec p = -6.0644368e-07f * a + 2.94860861e-05f;
    p = p * a - 0.000600528732f;
    p = p * a + 0.00682777558f;
    p = p * a - 0.0495738805f;
    p = p * a - 0.463915503f;
    p = p * a - 1.14870398f;
    p = p * a - 1.00019239f;
    return fn_relu(x) - a * fn_quick_ex2(p);
}

#else

#define FN_EXP(x) exp(x)
#define FN_DIVIDE(a, b) ((a) / (b))

INLINE vec fn_logistic(vec x)
{
    const vec e = exp(-fabs(x));
    return (x < 0.0f ? e : (vec)1.0f) / (1.0f + e);
}
#define FN_SIGMOID(scale, x) fn_logistic((scale) * (x))

// Some drivers' tanh divides two exponentials, which overflow.
INLINE vec fn_tanh(vec x) { return tanh(fn_at_most(fn_at_least(x, -20.0f), 20.0f)); }
INLINE vec fn_gelu(vec x) { return fmax(x, -FN_FAR) * fn_normal_cdf(x); }

#endif

INLINE vec fn_sigmoid(vec x) { return FN_SIGMOID(1.0f, x); }
INLINE vec fn_silu(vec x) { return fmax(x, -FN_FAR) * fn_sigmoid(x); }

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel in the tail.
INLINE vec fn_gelu_tanh(vec x)
{
    return fmax(x, -FN_FAR) * FN_SIGMOID(1.59576912f, x * (1.0f + 0.044715f * x * x));
}

// tanh(softplus(x)) is n / (n + 2).
INLINE vec fn_mish(vec x)
{
    const vec e = FN_EXP(fmin(x, 20.0f)), n = e * (e + 2.0f);
    return fn_at_least(x, -FN_FAR) * FN_DIVIDE(n, n + 2.0f);
}

INLINE vec fn_relu_grad(vec dy, vec x) { return x > 0.0f ? dy : (vec)0.0f; }

INLINE vec fn_silu_grad(vec dy, vec x)
{
    // r and e * r are the sigmoids of |x| and -|x|.
    const vec e = exp(-fabs(x)), r = 1.0f / (1.0f + e);
    return dy * ((x < 0.0f ? e * r : r) + clamp(x, -FN_FAR, FN_FAR) * e * r * r);
}

INLINE vec fn_gelu_grad(vec dy, vec x)
{
    return dy * (fn_normal_cdf(x) + clamp(x, -FN_FAR, FN_FAR) * 0.39894228f * fn_bell(x));
}
