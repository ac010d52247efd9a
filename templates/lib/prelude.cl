// Opens every program. Before it come INDEX_TYPE and the stage's own numbers:
//   RANK, SIZE_i     the index space; its first RESULT_RANK axes are the result's
//   BEGIN_i, END_i   the box that this launch covers: constants, or arguments where it varies
//   LANES, LANE_AXIS what the fused maps work on
//   BLOCK_i, BLOCK_ITEMS, GROUP_SIZE, IS_CPU, NVIDIA_SM, LOCAL_BYTES, FAST_MATH

typedef INDEX_TYPE idx;

#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#define UNROLL _Pragma("unroll")
// A CPU indexes a private array as cheaply as it compiles the loop; a GPU needs registers.
#if IS_CPU
#define UNROLL_LANES
#else
#define UNROLL_LANES UNROLL
#endif
// For code that is long, or slow anyway. PoCL compiles three copies of all that a kernel inlines.
#if IS_CPU
#define APART static __attribute__((noinline))
#else
#define APART INLINE
#endif
#if IN_PLACE
#define UNALIASED
#else
#define UNALIASED restrict
#endif
#define JOIN(a, b) JOIN_NOW(a, b)
#define JOIN_NOW(a, b) a##b

// VECTOR(n) is float, float4, float8 or float16. LANES_OF(n, array) and SPILL(n, value, array) move
// one from and to a private array.
typedef float float1_t;
typedef float4 float4_t;
typedef float8 float8_t;
typedef float16 float16_t;
#define VECTOR(n) JOIN(JOIN(float, n), _t)
#define vload1(offset, pointer) ((pointer)[offset])
#define vstore1(value, offset, pointer) ((pointer)[offset] = (value))
#define LANES_OF(n, array) LANES_OF_NOW(n, array)
#define LANES_OF_NOW(n, array) vload##n(0, array)
#define SPILL(n, value, array) SPILL_NOW(n, value, array)
#define SPILL_NOW(n, value, array) vstore##n(value, 0, array)
typedef VECTOR(LANES) vec;

#define SIZE(axis) JOIN(SIZE_, axis)
#define BEGIN(axis) JOIN(BEGIN_, axis)
#define END(axis) JOIN(END_, axis)
#define EXTENT(axis) (END(axis) - BEGIN(axis))
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))

// The block that this work-item belongs to, and its place among that block's BLOCK_ITEMS.
// Some drivers work out get_global_id in 32 bits.
#define MY_BLOCK ((idx)(((ulong)get_group_id(0) * GROUP_SIZE + get_local_id(0)) / BLOCK_ITEMS))
#define MY_ITEM ((int)(get_local_id(0) % BLOCK_ITEMS))

// Declares `idx at[RANK]`, the first point of block `number`, and `bool inside`, which is false for
// the spare work-items that fill the last group. Those get the point of some real block.
#define LOCATE(number)       \
    idx at[RANK];            \
    idx blocks_left = number; \
    EACH_AXIS_OUTWARD(LOCATE_AXIS) const bool inside = blocks_left == 0
// For a work-item that owns one vector of its block: declares `at`, or returns.
#define LOCATE_VECTOR()                                               \
    LOCATE(MY_BLOCK);                                                 \
    at[LANE_AXIS] += MY_ITEM * LANES;                                 \
    if (!inside || (BLOCK_ITEMS > 1 && at[LANE_AXIS] >= END(LANE_AXIS))) \
    return
// The outermost axis needs no division, which is dear where its size is an argument.
#define LOCATE_AXIS(axis)                                                                        \
    {                                                                                            \
        const idx size = BLOCK_##axis ? BLOCK_##axis : 1;                                        \
        const idx blocks = BLOCK_##axis ? CEIL_DIV(EXTENT(axis), size) : 1;                      \
        const bool is_last = axis == OUTERMOST_AXIS;                                             \
        const idx block = is_last ? min(blocks_left, (idx)(blocks - 1)) : REMAINDER(blocks_left, blocks); \
        at[axis] = BEGIN_##axis + block * size;                                                  \
        blocks_left = is_last ? blocks_left - block : QUOTIENT(blocks_left, blocks);             \
    }
// Unsigned division by a constant is cheaper than signed.
#define QUOTIENT(a, b) ((idx)((JOIN(u, INDEX_TYPE))(a) / (JOIN(u, INDEX_TYPE))(b)))
#define REMAINDER(a, b) ((idx)((JOIN(u, INDEX_TYPE))(a) % (JOIN(u, INDEX_TYPE))(b)))

// How many of the lanes from `at` lie in this launch's box.
#define LANES_INSIDE(at) \
    (LANES_ARE_WHOLE ? LANES : (int)min((idx)LANES, (idx)(END(LANE_AXIS) - (at)[LANE_AXIS])))

// Each operand x has x_RANK, x_DIM_i, x_STRIDE_i, and:
//   x_OFFSET(i0, i1, ...)   where an element lies; x_OFFSET_AT(array) takes the indices as an array
//   x_REACHED(at)           the offset of the first element that the point `at` reaches
//   x_STEP_j                how far that offset moves for one step along axis j of the space
// The last two need reaches with a divisor of 1; an axis that is read whole counts as index 0.
//
// LOAD gives n lanes that lie `stride` apart, with zeros in all but the first `count`; nothing is
// read for those. With a stride of 1, the index along that axis must be a multiple of n; LOAD_ANY
// has no such rule. Only elements inside the operand, and in this launch's reach, may be read.
#define READ(x, offset) x##_read1(x##_PASS, offset)
#define LOAD(x, n, offset, stride, count) JOIN(x##_load, n)(x##_PASS, offset, stride, count, true)
#define LOAD_ANY(x, n, offset, stride, count) JOIN(x##_load, n)(x##_PASS, offset, stride, count, false)
// The lanes of the result at `at`, as the operand's reach maps them.
#define LOAD_AT(x, at) LOAD(x, LANES, x##_REACHED(at), JOIN(x##_STEP_, LANE_AXIS), LANES_INSIDE(at))
#define WRITE(x, offset, value) x##_write1(x##_PASS, offset, value)
#define SAVE(x, n, offset, stride, count, value) JOIN(x##_save, n)(x##_PASS, offset, stride, count, value)
#define SAVE_AT(x, at, value) \
    SAVE(x, LANES, x##_REACHED(at), JOIN(x##_STEP_, LANE_AXIS), LANES_INSIDE(at), value)

// A function that uses operands or the box takes PARAMS first, and is called with PASS.

// The BINOP marker applies the fused maps to `vec value`, which stands at `idx at[]`. Then STORE
// writes it.
#define FUSED(operand, at) LOAD_AT(fused##operand, at)
#define STORE(at, value) SAVE_AT(out0, at, value)

// When summed axes are cut, CARRIED is 1 and launches run in order along them. A kernel starts from
// CARRY_IN unless IS_FIRST_CUT, and ends with CARRY_OUT in place of its result unless IS_LAST_CUT.
#if CARRIED
#define CARRY_IN(slot, at) LOAD_AT(carry##slot, at)
#define CARRY_OUT(slot, at, value) SAVE_AT(carry##slot, at, value)
#else
#define IS_FIRST_CUT 1
#define IS_LAST_CUT 1
#define CARRY_IN(slot, at) ((vec)0.0f)
#define CARRY_OUT(slot, at, value)
#endif
