// An operand that is one number, given as an argument. A dollar sign stands for the operand's name.
#constants // None.
#define $_PARAMS const float $_number
#define $_ARGS $_PARAMS
#define $_PASS $_number
#define $_IS_PLAIN 0
#define $_LONGEST_RUN 0
#define $_BY_LANE INLINE
INLINE float $_read1($_PARAMS, idx at) { return $_number; }
