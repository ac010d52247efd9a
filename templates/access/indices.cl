// An operand with no memory, in which each element is its own offset. A dollar sign stands for its name.
#constants // None.
#define $_PARAMS const long $_start
#define $_ARGS $_PARAMS
#define $_PASS $_start
#define $_IS_PLAIN 0
#define $_LONGEST_RUN 0
#define $_BY_LANE INLINE
INLINE long $_read1($_PARAMS, idx at) { return $_start + at; }
