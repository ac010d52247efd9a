// Gathers the moments of a conv's result as wgmma.cl stores it, for the group norm that follows.
// A work-group keeps to one tile of channels. Each warp leaves a tally for each sample and each
// TALLY_LANES channels; those that it never meets stay zeros.
#ifdef TALLY_LANES
#include "nvidia/moments.cl"

#define TALLIES_IN_RUN (LANES / TALLY_LANES)

typedef struct {
    float rows, base[RUNS * TALLIES_IN_RUN], distance[RUNS * TALLIES_IN_RUN], square[RUNS * TALLIES_IN_RUN];
    idx sample, first_column;
} running_tallies;

// Of the values as they are stored, and on distances from this work-item's first.
INLINE void tally_run(running_tallies *seen, int run, vec value)
{
    float lanes[LANES];
    SPILL(LANES, JOIN(unpack8_, out0_TYPE)(JOIN(pack8_, out0_TYPE)(value)), lanes);
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        const int i = run * TALLIES_IN_RUN + lane / TALLY_LANES;
        if (lane % TALLY_LANES == 0)
            seen->base[i] = seen->rows > 0.0f ? seen->base[i] : lanes[lane];
        const float distance = lanes[lane] - seen->base[i];
        seen->distance[i] += distance;
        seen->square[i] = fma(distance, distance, seen->square[i]);
    }
}

INLINE void tally_row(running_tallies *seen) { seen->rows += 1.0f; }

INLINE float value_in(float value, int lane)
{
    __asm__ volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(lane));
    return value;
}

// Comes before each tile, and after the last with a sample of -1. The whole warp takes part.
INLINE void turn_to(PARAMS, running_tallies *seen, idx sample, idx first_column)
{
    if (sample == seen->sample)
        return;
    const uint with_rows = ballot(seen->rows > 0.0f);
    const int leader = (31 - clz(with_rows)) / 4 * 4 + get_local_id(0) % 4;
    const float count = seen->rows * TALLY_LANES;
    const int warp = get_group_id(0) * 8 + get_local_id(0) / 32;
    UNROLL for (int i = 0; i < RUNS * TALLIES_IN_RUN && with_rows; i++) {
        tally sum = {value_in(seen->base[i], leader)};
        tally_add(&sum, moments_of((tally){seen->base[i], count, seen->distance[i], seen->square[i]}), count);
        sum = tally_across(sum, 4, 32);
        const idx column = seen->first_column + run_column(i / TALLIES_IN_RUN) + i % TALLIES_IN_RUN * TALLY_LANES;
        if (get_local_id(0) % 32 < 4 && column < END(LANE_AXIS))
            *(global float4 *)tallies_find(tallies_PASS, tallies_OFFSET(seen->sample, column / TALLY_LANES, warp, 0)) =
                (float4)(sum.base, sum.count, sum.distance, sum.square);
    }
    *seen = (running_tallies){.sample = sample, .first_column = first_column};
}

#else

typedef struct {
    idx sample;
} running_tallies;
#define tally_run(seen, run, value)
#define tally_row(seen)
#define turn_to(pass, seen, sample, first_column)

#endif
