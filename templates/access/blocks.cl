// An operand in quantised blocks, which are decoded as they are read. A dollar sign stands for its name.
#constants $_BLOCK_LENGTH $_BLOCK_BYTES
// The block that holds an element.
#define $_FIND(offset) $_find($_PASS, QUOTIENT(offset, $_BLOCK_LENGTH) * $_BLOCK_BYTES)
#define $_IS_PLAIN 0
#define $_LONGEST_RUN 16
#define $_BY_LANE APART
#for n in 1 4 8 16
#define $_GET${n}(at, aligned) decode${n}_${$_TYPE}($_FIND(at), (uint)(at) % $_BLOCK_LENGTH / ${n} * ${n})
#if !$_IS_TILED
// The run that is whole blocks further on, with no more work on its index.
#define $_GET_AHEAD${n}(at, ahead) decode${n}_${$_TYPE}($_FIND(at) + (ahead) / $_BLOCK_LENGTH * $_BLOCK_BYTES, (uint)(at) % $_BLOCK_LENGTH / ${n} * ${n})
#endif
#endfor
INLINE float $_read1($_PARAMS, idx at) { return $_GET1(at, true); }
