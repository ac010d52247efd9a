// The mean and the sum of squared distances from it, gathered by a warp.
#uses shuffle_xor

// The mean is base + residue, since one float is too coarse where values lie far from zero.
typedef struct {
    float base, residue, spread;
} moments;

typedef struct {
    vec base, residue, spread;
} lane_moments;

// Welford's update, on distances from the first element. `before` elements have been taken in.
INLINE void take_in(lane_moments *seen, vec next, int before)
{
    seen->base = before ? seen->base : next;
    const vec distance = next - seen->base, gap = distance - seen->residue;
    seen->residue = fma(gap, (vec)native_recip(before + 1.0f), seen->residue);
    seen->spread = fma(gap, distance - seen->residue, seen->spread);
}

// Sums of distances from one share's mean. That is close enough to the whole's: the squares exceed
// the spread by at most the count of shares, as a factor.
typedef struct {
    float base, count, distance, square;
} partial;

INLINE partial partial_around(moments share) { return (partial){share.base + share.residue}; }

INLINE void partial_add(partial *sum, moments share, float count)
{
    const float distance = (share.base - sum->base) + share.residue;
    sum->count += count;
    sum->distance = fma(count, distance, sum->distance);
    sum->square += fma(count * distance, distance, share.spread);
}

// Adds up partial sums of one base, over work-items whose numbers differ in the bits from `low` to below
// `high`. The whole warp takes part.
INLINE partial partial_across(partial sum, int low, int high)
{
    UNROLL for (int mask = low; mask < high; mask *= 2) {
        sum.count += shuffle_xor(sum.count, mask);
        sum.distance += shuffle_xor(sum.distance, mask);
        sum.square += shuffle_xor(sum.square, mask);
    }
    return sum;
}

INLINE moments moments_of(partial sum)
{
    const float residue = sum.distance * native_recip(max(sum.count, 1.0f));
    const float spread = fma(-sum.distance, residue, sum.square);
    return (moments){sum.base, residue, spread < 0.0f ? 0.0f : spread};
}

// Of `lanes` lanes from `first`, each of which took in `count` elements.
INLINE moments join_lanes(const lane_moments *seen, int first, int lanes, float count)
{
    float base[LANES], residue[LANES], spread[LANES];
    vstore${LANES}(seen->base, 0, base);
    vstore${LANES}(seen->residue, 0, residue);
    vstore${LANES}(seen->spread, 0, spread);
    partial sum = partial_around((moments){base[first], residue[first]});
    UNROLL for (int i = first; i < first + lanes; i++)
        partial_add(&sum, (moments){base[i], residue[i], spread[i]}, count);
    return moments_of(sum);
}
