// Gathers the moments of a conv's result as wgmma.cl stores it, for the group norm that follows.
// A work-group keeps to one tile of channels. Each warp leaves a partial sum for each sample and each
// run of channels; those that it never meets stay zeros.
#operands [partials]       // [sample, run of channels, warp, 4]
#constants [PARTIAL_LANES] // Channels in a run.
#ifdef PARTIAL_LANES
#include "nvidia/moments.cl"

#define PARTIALS_IN_RUN (LANES / PARTIAL_LANES)

typedef struct {
    float rows, base[RUNS * PARTIALS_IN_RUN], distance[RUNS * PARTIALS_IN_RUN], square[RUNS * PARTIALS_IN_RUN];
    idx sample, first_column, group;
} running_partials;

// Of the values as they are stored, and on distances from this work-item's first.
INLINE void count_run(running_partials *seen, int run, vec value)
{
    float lanes[LANES];
    vstore${LANES}(unpack8_${out0_TYPE}(pack8_${out0_TYPE}(value)), 0, lanes);
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        const int i = run * PARTIALS_IN_RUN + lane / PARTIAL_LANES;
        if (lane % PARTIAL_LANES == 0)
            seen->base[i] = seen->rows > 0.0f ? seen->base[i] : lanes[lane];
        const float distance = lanes[lane] - seen->base[i];
        seen->distance[i] += distance;
        seen->square[i] = fma(distance, distance, seen->square[i]);
    }
}

INLINE void count_row(running_partials *seen) { seen->rows += 1.0f; }

// Comes before each tile, and after the last with a sample of -1. The whole warp takes part.
INLINE void turn_to(PARAMS, running_partials *seen, idx sample, idx first_column)
{
    if (sample == seen->sample)
        return;
    const uint with_rows = ballot(seen->rows > 0.0f);
    const int leader = (31 - clz(with_rows)) / 4 * 4 + get_local_id(0) % 4;
    const float count = seen->rows * PARTIAL_LANES;
    const int warp = seen->group * 8 + get_local_id(0) / 32;
    UNROLL for (int i = 0; i < RUNS * PARTIALS_IN_RUN && with_rows; i++) {
        partial sum = {as_float(shuffle_from(as_uint(seen->base[i]), leader))};
        partial_add(&sum, moments_of((partial){seen->base[i], count, seen->distance[i], seen->square[i]}), count);
        sum = partial_across(sum, 4, 32);
        const idx column = seen->first_column + run_column(i / PARTIALS_IN_RUN) + i % PARTIALS_IN_RUN * PARTIAL_LANES;
        const idx place[] = {seen->sample, column / PARTIAL_LANES, warp, 0};
        if (get_local_id(0) % 32 < 4 && column < END_${LANE_AXIS})
            *(global float4 *)partials_FIND(partials_OFFSET(place)) = (float4)(sum.base, sum.count, sum.distance, sum.square);
    }
    *seen = (running_partials){.sample = sample, .first_column = first_column, .group = seen->group};
}

#else

typedef struct {
    idx sample, group;
} running_partials;
#define count_run(seen, run, value)
#define count_row(seen)
#define turn_to(pass, seen, sample, first_column)

#endif
