// As norm_coefficients.cl, but from the tallies that the conv before left. A work-group takes one group
// of one sample: first a rough mean, and then the moments around that.
//PREFIX
#include "nvidia/fragments.cl"
#include "nvidia/moments.cl"

INLINE tally tally_of_all(tally sum, local tally *warps)
{
    sum = tally_across(sum, 1, 32);
    if (get_local_id(0) % 32 == 0)
        warps[get_local_id(0) / 32] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    return tally_across(warps[get_local_id(0) % (GROUP_SIZE / 32)], 1, GROUP_SIZE / 32);
}

INLINE tally gather(PARAMS, global const float4 *left, float base, local tally *warps)
{
    tally sum = {base};
    _Pragma("unroll 4") for (int i = get_local_id(0); i < TALLIES; i += GROUP_SIZE) {
        const float4 one = left[i];
        tally_add(&sum, moments_of((tally){one.x, one.y, one.z, one.w}), one.y);
    }
    return tally_of_all(sum, warps);
}

KERNEL norm_of_tallies(
//ARGS
)
{
    local tally warps[2][GROUP_SIZE / 32];
    LOCATE(MY_BLOCK);
    global const float4 *left = (global const float4 *)tallies_find(tallies_PASS, (at[0] * SIZE(1) + at[1]) * TALLIES * 4);
    const float rough = moments_of(gather(PASS, left, 0.0f, warps[0])).residue;
    // Rounded to the values' own 11 bits, so that equal values give exactly zero.
    const tally sum = gather(PASS, left, as_float((as_uint(rough) + 0x1000) & ~0x1fffu), warps[1]);
    const moments whole = moments_of(sum);
    const float inverse_deviation = rsqrt(whole.spread / sum.count + EPS);
    for (at[2] = MY_ITEM; at[2] < SIZE(2); at[2] += GROUP_SIZE) {
        vec value = whole.base;
        const float residue = whole.residue;
#include "norm_weights.cl"
        //BINOP
        STORE(at, value);
    }
}
