// A group norm in one launch, which reads x from memory once. Each work-group holds its part of a
// sample in registers and local memory, publishes that part's moments, waits for the other parts' and
// then writes its results. What it cannot hold it reads last, and again first, while L2 still has it.
// No result can be written before the last element is read, so it cannot reach a map's speed.
//
// A work-item stays in one column of one line: the rows that lie LINES apart. A turn takes one vector.
#operands x [gamma beta]
#arguments TURNS SPARE_ROWS  // A sample's whole turns, and the rows after them.
#arguments PARTS             // Its work-groups.
#constants COLUMNS IS_SHARED // A row's vectors; whether there are several parts.
#constants GROUPS RUN        // Each row has a piece of all groups; RUN neighbouring lanes are of one.
#constants CHANNELS_LAST EPS // If they are not, each group is a sample.
#constants ROWS TEAM         // A part's rows a turn, and work-items for a group.
#constants KEPT SLOTS AHEAD  // Turns in registers, in local memory, and being copied there.
//PREFIX
#include "nvidia/fragments.cl"
#include "nvidia/hopper.cl"
#include "nvidia/moments.cl"

#define LINES (PARTS * ROWS)
#define POSITIONS (TURNS * LINES + SPARE_ROWS)
#define MY_ROW ((int)get_local_id(0) / COLUMNS)
#define MY_COLUMN ((int)get_local_id(0) % COLUMNS)
#define MY_PART ((int)(get_group_id(0) % PARTS))
#define MY_SAMPLE ((idx)(get_group_id(0) / PARTS))
#define MY_GROUP ((int)get_local_id(0) / TEAM)
#define MY_MEMBER ((int)get_local_id(0) % TEAM)
#define OVERFLOWS (KEPT ? POSITIONS > (KEPT + SLOTS) * LINES : false)
#define RUNS_IN_GROUP (COLUMNS * LANES / GROUPS / RUN)

typedef struct {
    uint4 slots[SLOTS][GROUP_SIZE];
    float runs[3][ROWS][COLUMNS * LANES / RUN | 1];
    float groups[3][GROUPS];
    int missing;
} workspace;

INLINE int turns_of(PARAMS, int part, int row)
{
    return row < ROWS ? TURNS + (part * ROWS + row < SPARE_ROWS) : 0;
}

INLINE idx vector_number(PARAMS, int part, int turn)
{
    return (MY_SAMPLE * POSITIONS + (idx)turn * LINES + part * ROWS) * COLUMNS + (int)get_local_id(0);
}

INLINE global const uint4 *vector_at(PARAMS, int part, int turn)
{
    return (global const uint4 *)x_FIND(vector_number(PASS, part, turn) * LANES);
}

INLINE vec unpacked(uint4 bits)
{
#if LANES == 4
    return as_float4(bits);
#else
    return unpack8_${x_TYPE}(bits);
#endif
}

// The first KEPT turns stay in registers and the next in slots. Those from PASSING on go round the
// last AHEAD slots.
#define PASSING (KEPT + SLOTS - AHEAD)
INLINE local uint4 *slot_of(PARAMS, local workspace *shared, int turn)
{
    const int slot = OVERFLOWS && turn >= PASSING ? SLOTS - AHEAD + (uint)(turn - PASSING) % AHEAD : turn - KEPT;
    return &shared->slots[slot][get_local_id(0)];
}

#define AWAIT_COPY() __asm__ volatile("cp.async.wait_group %0;" ::"n"(AHEAD - 1) : "memory")

// With no cache hint: some builds that had one crashed.
INLINE void start_copy(PARAMS, local workspace *shared, int turn, bool wanted)
{
    if (wanted)
        __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(SHARED(slot_of(PASS, shared, turn))),
                         "l"(vector_at(PASS, MY_PART, turn)) : "memory");
    __asm__ volatile("cp.async.commit_group;" ::: "memory");
}

INLINE lane_moments read_my_line(PARAMS, local workspace *shared, uint4 *kept)
{
    const int turns = turns_of(PASS, MY_PART, MY_ROW);
    lane_moments seen = {0};
    if (!turns)
        return seen;
    UNROLL for (int turn = 0; turn < KEPT; turn++)
        kept[turn] = read_once(vector_at(PASS, MY_PART, turn));
    UNROLL for (int turn = KEPT; turn < KEPT + AHEAD; turn++)
        start_copy(PASS, shared, turn, turn < turns);
    UNROLL for (int turn = 0; turn < KEPT; turn++)
        take_in(&seen, unpacked(kept[turn]), turn);
    _Pragma("nounroll") for (int turn = KEPT; turn < turns; turn++) {
        AWAIT_COPY();
        take_in(&seen, unpacked(*slot_of(PASS, shared, turn)), turn);
        start_copy(PASS, shared, turn + AHEAD, turn + AHEAD < turns);
    }
    return seen;
}

INLINE moments moments_in(local const float *first, int pitch) { return (moments){first[0], first[pitch], first[2 * pitch]}; }

INLINE void set_moments(local float *first, int pitch, moments found)
{
    first[0] = found.base, first[pitch] = found.residue, first[2 * pitch] = found.spread;
}

#define RUNS_PITCH (sizeof shared->runs[0] / sizeof(float))

// Gives each team the moments of its group within the part.
INLINE moments join_lines(PARAMS, local workspace *shared, int part, const lane_moments *seen)
{
    if (MY_ROW < ROWS)
        UNROLL for (int run = 0; run < LANES / RUN; run++)
            set_moments(&shared->runs[0][MY_ROW][MY_COLUMN * (LANES / RUN) + run], RUNS_PITCH,
                        join_lanes(seen, run * RUN, RUN, turns_of(PASS, part, MY_ROW)));
    barrier(CLK_LOCAL_MEM_FENCE);
    const int first = min(MY_GROUP, GROUPS - 1) * RUNS_IN_GROUP;
    partial sum = partial_around(moments_in(&shared->runs[0][0][first], RUNS_PITCH));
    for (int i = MY_MEMBER; i < ROWS * RUNS_IN_GROUP && MY_GROUP < GROUPS; i += TEAM)
        partial_add(&sum, moments_in(&shared->runs[0][i / RUNS_IN_GROUP][first + i % RUNS_IN_GROUP], RUNS_PITCH),
                  turns_of(PASS, part, i / RUNS_IN_GROUP) * RUN);
    return moments_of(partial_across(sum, 1, TEAM));
}

#define COUNT_IN(positions) ((float)(positions) * (RUNS_IN_GROUP * RUN))

#if IS_SHARED
#include "nvidia/norm_exchange.cl"
#endif

// The result is (x - centre) * scale + shift, since x * scale loses digits far from zero.
typedef struct {
    vec centre, scale, shift;
} coefficients;

INLINE coefficients weighted(PARAMS, coefficients of, const idx *at)
{
#ifdef gamma
    const vec gamma = gamma_LOAD_AT(at);
    of.scale *= gamma, of.shift *= gamma;
#endif
#ifdef beta
    of.shift += beta_LOAD_AT(at);
#endif
    return of;
}

INLINE coefficients my_coefficients(PARAMS, local const workspace *shared)
{
    float centre[LANES], scale[LANES], shift[LANES];
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        const int group = (MY_COLUMN * (LANES / RUN) + lane / RUN) / RUNS_IN_GROUP;
        const moments whole = moments_in(&shared->groups[0][group], GROUPS);
        centre[lane] = whole.base;
        scale[lane] = rsqrt(whole.spread / COUNT_IN(POSITIONS) + EPS);
        shift[lane] = -whole.residue * scale[lane];
    }
    const coefficients plain = {vload${LANES}(0, centre), vload${LANES}(0, scale), vload${LANES}(0, shift)};
    LOCATE(vector_number(PASS, MY_PART, 0));
    return CHANNELS_LAST ? weighted(PASS, plain, at) : plain;
}

INLINE void write_turn(PARAMS, coefficients mine, int turn, uint4 x)
{
#if CHANNELS_LAST
    idx at[] = {MY_SAMPLE, (idx)turn * LINES + MY_PART * ROWS + MY_ROW, MY_COLUMN * LANES};
#else
    LOCATE(vector_number(PASS, MY_PART, turn));
    mine = weighted(PASS, mine, at);
#endif
    vec value = (unpacked(x) - mine.centre) * mine.scale + mine.shift;
    //BINOP
    STORE(at, value);
}

// Backward, so that each slot that is done with can fetch a turn that was not held.
INLINE void write_my_line(PARAMS, local workspace *shared, const uint4 *kept)
{
    const coefficients mine = my_coefficients(PASS, shared);
    int turn = turns_of(PASS, MY_PART, MY_ROW) - 1;
    _Pragma("nounroll") for (; OVERFLOWS && turn >= PASSING; turn--) {
        AWAIT_COPY();
        write_turn(PASS, mine, turn, *slot_of(PASS, shared, turn));
        start_copy(PASS, shared, turn - AHEAD, turn - AHEAD >= PASSING);
    }
    _Pragma("unroll 2") for (; turn >= KEPT; turn--)
        write_turn(PASS, mine, turn, shared->slots[turn - KEPT][get_local_id(0)]);
    UNROLL for (int i = 0; i < KEPT; i++)
        shared->slots[i][get_local_id(0)] = kept[i];
    _Pragma("unroll 2") for (turn = KEPT - 1; turn >= 0; turn--)
        write_turn(PASS, mine, turn, shared->slots[turn][get_local_id(0)]);
}

KERNEL group_norm(
//ARGS
)
{
    local workspace shared;
    SKIP_UNTIL_UNCOVERED();
    uint4 kept[KEPT + 1];
#if IS_SHARED
    const uint launch = *LAUNCH_COUNT + 1;
    const moments whole = join_parts(PASS, &shared, read_my_line(PASS, &shared, kept), launch);
    if (get_local_id(0) == 0)
        *LAUNCH_COUNT = launch;
#else
    const lane_moments seen = read_my_line(PASS, &shared, kept);
    const moments whole = join_lines(PASS, &shared, 0, &seen);
#endif
    if (MY_MEMBER == 0 && MY_GROUP < GROUPS)
        set_moments(&shared.groups[0][MY_GROUP], GROUPS, whole);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (MY_ROW < ROWS)
        write_my_line(PASS, &shared, kept);
}
