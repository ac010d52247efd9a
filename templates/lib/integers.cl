// The functions of expressions on `ivec`, and conversions. Arithmetic is unsigned, so that it wraps.
#constants // None.

typedef long long1_t;
#for n in 4 8 16
typedef long${n} long${n}_t;
#endfor
typedef long${LANES}_t ivec;
#for name in convert_long as_long as_ulong
#define ${name}1 ${name}
#endfor
#for name in convert_int convert_char convert_uchar
#define ${name}1_sat ${name}_sat
#endfor
#define convert_long1_sat_rte convert_long_sat_rte

INLINE vec fn_to_float(ivec x) { return convert_float${LANES}(x); }
INLINE ivec fn_to_integer(vec x) { return convert_long${LANES}_sat_rte(x == x ? x : (vec)0.0f); }
INLINE ivec fn_truth(vec x) { return convert_long${LANES}(fn_not_equal(x, 0.0f)); }

#define IFN_WRAPPED(a, symbol, b) as_long${LANES}(as_ulong${LANES}(a) symbol as_ulong${LANES}(b))
#define IFN_TEST(condition) ((condition) ? (ivec)1 : (ivec)0)

INLINE ivec ifn_add(ivec a, ivec b) { return IFN_WRAPPED(a, +, b); }
INLINE ivec ifn_subtract(ivec a, ivec b) { return IFN_WRAPPED(a, -, b); }
INLINE ivec ifn_multiply(ivec a, ivec b) { return IFN_WRAPPED(a, *, b); }
INLINE ivec ifn_negate(ivec x) { return ifn_subtract(0, x); }
INLINE ivec ifn_abs(ivec x) { return x < 0 ? ifn_negate(x) : x; }
INLINE ivec ifn_floor(ivec x) { return x; }
INLINE ivec ifn_ceil(ivec x) { return x; }

INLINE ivec ifn_less(ivec a, ivec b) { return IFN_TEST(a < b); }
INLINE ivec ifn_less_equal(ivec a, ivec b) { return IFN_TEST(a <= b); }
INLINE ivec ifn_greater(ivec a, ivec b) { return IFN_TEST(a > b); }
INLINE ivec ifn_greater_equal(ivec a, ivec b) { return IFN_TEST(a >= b); }
INLINE ivec ifn_equal(ivec a, ivec b) { return IFN_TEST(a == b); }
INLINE ivec ifn_not_equal(ivec a, ivec b) { return IFN_TEST(a != b); }

INLINE ivec ifn_where(ivec c, ivec a, ivec b) { return c != 0 ? a : b; }
INLINE ivec ifn_min(ivec a, ivec b) { return a < b ? a : b; }
INLINE ivec ifn_max(ivec a, ivec b) { return a > b ? a : b; }
INLINE ivec ifn_clamp(ivec x, ivec low, ivec high) { return ifn_min(ifn_max(x, low), high); }
INLINE ivec ifn_relu(ivec x) { return ifn_max(x, 0); }
INLINE ivec ifn_relu6(ivec x) { return ifn_clamp(x, 0, 6); }
INLINE ivec ifn_leaky_relu(ivec x, ivec slope) { return x > 0 ? x : ifn_multiply(x, slope); }
INLINE ivec ifn_relu_grad(ivec dy, ivec x) { return x > 0 ? dy : (ivec)0; }

INLINE ivec ifn_bit_not(ivec x) { return ~x; }
INLINE ivec ifn_bit_and(ivec a, ivec b) { return a & b; }
INLINE ivec ifn_bit_xor(ivec a, ivec b) { return a ^ b; }
INLINE ivec ifn_bit_or(ivec a, ivec b) { return a | b; }
// OpenCL takes a count modulo 64.
INLINE ivec ifn_shift_left(ivec a, ivec count) { return (count & ~63L) == 0 ? IFN_WRAPPED(a, <<, count) : (ivec)0; }
INLINE ivec ifn_shift_right(ivec a, ivec count) { return a >> ((count & ~63L) == 0 ? count : (ivec)63); }

// A CPU traps on a divisor of 0, and on the lowest number over -1.
INLINE ivec ifn_safe_divisor(ivec b) { return b == 0 || b == -1 ? (ivec)1 : b; }
INLINE ivec ifn_remainder(ivec a, ivec b) { return a % ifn_safe_divisor(b); }
INLINE ivec ifn_div(ivec a, ivec b) { return b == 0 ? (ivec)0 : b == -1 ? ifn_negate(a) : a / ifn_safe_divisor(b); }

INLINE ivec ifn_mod(ivec a, ivec b)
{
    const ivec rest = ifn_remainder(a, b);
    return rest != 0 && (rest ^ b) < 0 ? ifn_add(rest, b) : rest;
}

INLINE ivec ifn_pow(ivec base, ivec exponent)
{
    ivec result = IFN_TEST(exponent >= 0 || base == 1 || base == -1);
    for (int bit = 0; bit < 63; bit++, base = ifn_multiply(base, base))
        result = (exponent >> bit & 1) != 0 ? ifn_multiply(result, base) : result;
    return result;
}
