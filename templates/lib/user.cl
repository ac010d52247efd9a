// What users' templates may rely on; docs/templates.md describes it. Names that start with CLF_ or
// clf_ are private.

#define DIM(input, axis) JOIN(input##_DIM_, axis)

// Runs the statement that follows once for each lane, with `at` and `value` standing for that lane
// alone. Each of the two inner loops only opens a scope, and turns once.
#define EACH_ELEMENT                                                                   \
    CLF_TEAM_MEMORY;                                                                   \
    LOCATE(MY_BLOCK);                                                                  \
    if (BLOCK_ITEMS == 1 && !inside)                                                   \
        return;                                                                        \
    vec value = 0.0f;                                                                  \
    vec *const clf_lanes = &value;                                                     \
    const idx *const clf_first = at;                                                   \
    const int clf_count = LANES_INSIDE(at);                                            \
    for (int clf_lane = 0; clf_lane < clf_count; clf_lane++)                           \
        for (idx at[RANK], clf_once = clf_move(at, clf_first, clf_lane); clf_once;)    \
            for (float value = 0.0f; clf_once; ((float *)clf_lanes)[clf_lane] = value, clf_once = 0)

INLINE idx clf_move(idx *at, const idx *first, int lane)
{
    UNROLL for (int i = 0; i < RANK; i++) at[i] = first[i] + (i == LANE_AXIS ? lane : 0);
    return 1;
}

// One index of a read: whether it is inside the input, and whether the op declared it.
typedef struct {
    idx offset;
    bool inside, declared;
} clf_place;

INLINE clf_place clf_index(idx index, idx size, idx stride, idx centre, idx halo)
{
    clf_place place;
    place.inside = index >= 0 && index < size;
    place.declared = halo < 0 || (index - centre >= -halo && index - centre <= halo);
    place.offset = place.inside ? index * stride : 0;
    return place;
}

INLINE clf_place clf_join(clf_place a, clf_place b)
{
    a.offset += b.offset;
    a.inside &= b.inside;
    a.declared &= b.declared;
    return a;
}
