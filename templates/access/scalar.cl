// An operand that is one number, given as an argument. A dollar sign stands for the operand's name.
#define $_PARAMS const float $_number
#define $_ARGS $_PARAMS
#define $_PASS $_number
#define $_IS_PLAIN 0
#define $_BY_LANE INLINE
#define $_HAS_RUN(n, aligned) false
#define $_GET(n, at, aligned) 0.0f
INLINE float $_read1($_PARAMS, idx at) { return $_number; }
