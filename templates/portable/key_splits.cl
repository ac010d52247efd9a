// What kernels for one query at a time share. A work-group takes several heads with the same keys. With
// SPLITS, as many work-groups share the keys, and each leaves its sums, and then its largest score and
// its total weight, in a block of the result's last axis.
#operands q
#constants [HEAD_AXIS] // If a block has several heads.
#constants DEPTH VALUE_DEPTH SPLITS
#uses [quick_ex2]
#include "key_range.cl"
#include "score.cl"
#ifdef positions
#include "rotation.cl" q
#endif

#ifdef HEAD_AXIS
#define HEADS ${BLOCK_${HEAD_AXIS}}
#define FIRST_HEAD(at) at[HEAD_AXIS]
#define IS_HEAD(head) (first_head + (head) < END_${HEAD_AXIS})
// Heads past the end repeat the last.
#define MOVE_TO_HEAD(head) at[HEAD_AXIS] = min((idx)(first_head + (head)), (idx)(END_${HEAD_AXIS} - 1))
#else
#define HEADS 1
#define FIRST_HEAD(at) 0
#define IS_HEAD(head) true
#define MOVE_TO_HEAD(head)
#endif
#define STORED_COLUMNS ${VALUE_DEPTH + (SPLITS > 1 ? 2 : 0)}
#ifdef quick_ex2
#define FADE(x) quick_ex2((x) * M_LOG2E_F)
#else
#define FADE exp
#endif
// Sums that hold only hidden values are left out where their weight is 0, since 0 times them may be NaN.
#define IS_DROPPED(score, weight) ((score) <= HIDING_MASK && (weight) == 0.0f)

INLINE float query_at(PARAMS, const idx *at)
{
#ifdef positions
    return q_rotated(PASS, at, 1);
#else
    return q_READ(q_REACHED(at) + at[LANE_AXIS] * q_STRIDE_${RESULT_RANK - 1});
#endif
}

INLINE float stored_value(int column, float sum, float top, float total)
{
#if SPLITS > 1
    return column < VALUE_DEPTH ? sum : column == VALUE_DEPTH ? top : total;
#else
    return total == 0.0f ? 0.0f : sum / total;
#endif
}
