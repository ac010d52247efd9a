// The pieces of lib/blocks.cl for integer products, which leave a run's levels packed. A run is 16.
#constants BYTE_DOTS // The folder that has the device's dot_bytes4.
#include "${BYTE_DOTS}/dot_bytes.cl"

// Its elements are unit * (level - zero), plus any least.
typedef struct {
    uint4 levels;
    float unit, least;
    int zero;
    bool is_raised;
} decodedRun_t;

INLINE decodedRun_t scaledRun(float unit, uint4 levels, int zero) { return (decodedRun_t){levels, unit, 0.0f, zero, false}; }
INLINE decodedRun_t raisedRun(float unit, uint4 levels, float least) { return (decodedRun_t){levels, unit, least, 0, true}; }
#define signed_bytesRun(unit, levels) scaledRun(unit, levels, 0)

INLINE int dot_bytes(uint4 a, uint4 b, int sum)
{
#for i < 4
    sum = dot_bytes4(a.s${i}, b.s${i}, sum);
#endfor
    return sum;
}

// Adds the product with `unit` times some levels, which add up to `total`.
INLINE float add_levels(decodedRun_t weights, uint4 levels, int total, float unit, float sum)
{
    sum += weights.unit * unit * dot_bytes(weights.levels, levels, -weights.zero * total);
    return weights.is_raised ? sum + weights.least * (unit * total) : sum;
}
