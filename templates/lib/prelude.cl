// Opens every program. Any template may use these numbers and macros.
#constants INDEX_TYPE       // int or long.
#constants IS_CPU IN_PLACE  // The latter if the result overwrites an operand.
#constants [DIALECT]        // A folder whose dialect.cl comes before the portable functions.
#constants RANK RESULT_RANK // Axes of the space, and how many of the first are the result's.
#constants LANES LANE_AXIS LANES_ARE_WHOLE // The fused maps' vector; whether LANES divides its axis.
#constants GROUP_SIZE BLOCK_ITEMS          // Work-items in a work-group, and for a block.
#constants AXES_OUTWARD OUTERMOST_AXIS     // The order of the blocks; the last axis that has several.
#constants CARRIED                         // Summed axes are cut.
#constants USES_RECIPROCALS                // For sizes that are arguments, on a CPU.
#constants VALUE_TYPE CARRY_TYPE           // Of the kernel's value and its carries: float or long.
#constants HAS_MAPS HAS_INTEGERS           // Without them, their functions are not even read.
#for axis < RANK
#arguments SIZE_${axis} BLOCK_${axis} // Of the space, and of a block, where 0 takes all.
#arguments BEGIN_${axis} END_${axis}  // The box that this launch covers.
#define EXTENT_${axis} (END_${axis} - BEGIN_${axis})
#endfor

#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(${GROUP_SIZE}, 1, 1))) void
#define UNROLL _Pragma("unroll")
// A CPU indexes a private array as cheaply as it compiles the loop; a GPU needs registers.
// APART is for code that is long, or slow anyway: PoCL compiles three copies of what is inlined.
#if IS_CPU
#define UNROLL_LANES
#define APART static __attribute__((noinline))
#else
#define UNROLL_LANES UNROLL
#define APART INLINE
#endif
// A template that says #chains can also be a function of chain.cl. It keeps all its local memory in a type
// `local_memory`, and uses the number and count of groups, and on a CPU the work-item's, only in the kernel's own body. If it has such memory,
// it may start on the operands that are read early, until all its work-items await the others, once.
#define LOCAL_MEMORY(name) local local_memory whole_local_memory; local local_memory *const name = &whole_local_memory
#define AWAIT_OPERANDS()
// After that, a body may lend this one to draw its next ticket. That saves holding it in a register.
#define LAST_ITEM_IDLES()
#define IN_CHAIN false // Not for #if.
#if IN_PLACE
#define UNALIASED
#else
#define UNALIASED restrict
#endif

typedef INDEX_TYPE idx;
// With these, a width of 1 is written like any other.
typedef float float1_t;
#for n in 4 8 16
typedef float${n} float${n}_t;
#endfor
#for name in convert_float convert_uint convert_ushort as_float as_int as_uint vload_half
#define ${name}1 ${name}
#endfor
#define vstore_half1_rte vstore_half_rte
#define vload1(offset, pointer) ((pointer)[offset])
#define vstore1(value, offset, pointer) ((pointer)[offset] = (value))
typedef float${LANES}_t vec;

#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
// Unsigned division by a constant is cheaper than signed.
#define QUOTIENT(a, b) ((idx)((u${INDEX_TYPE})(a) / (u${INDEX_TYPE})(b)))
#define REMAINDER(a, b) ((idx)((u${INDEX_TYPE})(a) % (u${INDEX_TYPE})(b)))

#if USES_RECIPROCALS
// A CPU runs a work-group as a loop, before which it finds this reciprocal once. It is exact below 2^31.
#define RECIPROCAL_SHIFT(b) (63 - clz((uint)(b) - 1))
#define GROUP_QUOTIENT(a, b) (idx)((ulong)(a) * ((1ul << RECIPROCAL_SHIFT(b)) / (uint)(b) + 1) >> RECIPROCAL_SHIFT(b))
#define GROUP_REMAINDER(a, b) ((a) - GROUP_QUOTIENT(a, b) * (b))
#else
#define GROUP_QUOTIENT QUOTIENT
#define GROUP_REMAINDER REMAINDER
#endif

// The block that this work-item belongs to, and its place among that block's BLOCK_ITEMS.
// Some drivers work out get_global_id in 32 bits.
#define MY_BLOCK ((idx)(((ulong)get_group_id(0) * GROUP_SIZE + get_local_id(0)) / BLOCK_ITEMS))
#if BLOCK_ITEMS == 1
#define MY_ITEM 0
#else
#define MY_ITEM ((int)(get_local_id(0) % BLOCK_ITEMS))
#endif

// Declares `idx at[RANK]`, the first point of block `number`, and `bool inside`, which is false for
// the spare work-items that fill the last group. Those get the point of some real block.
#define LOCATE(number) \
    idx at[${RANK}], blocks_left = number; \
#for axis in AXES_OUTWARD
    LOCATE_AXIS(${axis}, ${BEGIN_${axis}}, ${END_${axis}}, ${BLOCK_${axis}}, ${axis == OUTERMOST_AXIS}) \
#endfor
    const bool inside = blocks_left == 0
// The outermost axis needs no division, which is dear where its size is an argument.
#define LOCATE_AXIS(axis, begin, end, length, is_outermost) { \
    const idx size = length ? length : 1, blocks = length ? CEIL_DIV(end - begin, size) : 1; \
    const idx block = is_outermost ? min(blocks_left, (idx)(blocks - 1)) : GROUP_REMAINDER(blocks_left, blocks); \
    at[axis] = begin + block * size; \
    blocks_left = is_outermost ? blocks_left - block : GROUP_QUOTIENT(blocks_left, blocks); }
// For a work-item that owns one vector of its block: declares `at`, or returns.
#if BLOCK_ITEMS == 1
#define LOCATE_VECTOR() LOCATE(MY_BLOCK); if (!inside) return
#else
#define LOCATE_VECTOR() \
    LOCATE(MY_BLOCK); \
    at[LANE_AXIS] += MY_ITEM * LANES; \
    if (!inside || at[LANE_AXIS] >= END_${LANE_AXIS}) return
#endif

// How many of the lanes from `at` lie in this launch's box.
#if LANES_ARE_WHOLE
#define LANES_INSIDE(at) LANES
#else
#define LANES_INSIDE(at) (int)min((idx)${LANES}, (idx)(${END_${LANE_AXIS}} - (at)[${LANE_AXIS}]))
#endif

// The BINOP marker applies the fused maps to `value_vec value`, which stands at `idx at[]`. Then
// STORE(at, value) writes it. A function that uses operands or the box takes PARAMS first, and is
// called with PASS.

// When summed axes are cut, launches run in order along them. Unless IS_FIRST_CUT a kernel starts
// from the operands carry0, carry1, ..., and unless IS_LAST_CUT it ends there, not in its result.
#define RETURN_UNLESS_LAST_CUT(at, value) if (!IS_LAST_CUT) { carry0_SAVE_AT(at, value); return; }
#if !CARRIED
#define IS_FIRST_CUT 1
#define IS_LAST_CUT 1
#for i < 4
#define carry${i}_LOAD_AT(at) ((${CARRY_TYPE}${LANES}_t)0)
#define carry${i}_SAVE_AT(at, value)
#endfor
#endif

#ifdef DIALECT
#include "${DIALECT}/dialect.cl"
#endif
#if HAS_MAPS || HAS_INTEGERS
#include "lib/functions.cl"
#endif
#if HAS_INTEGERS
#include "lib/integers.cl"
#endif
#include "lib/memory.cl"
#ifdef QUANTISED_TYPES
#include "lib/blocks.cl"
#endif
typedef ${VALUE_TYPE}${LANES}_t value_vec;
