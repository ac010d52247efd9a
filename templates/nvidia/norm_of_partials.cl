// As norm_coefficients.cl, but from the partial sums that the conv before left. A work-group takes one group
// of one sample: first a rough mean, and then the moments around that.
#operands partials  // Each is a `partial` of moments.cl.
#arguments PARTIALS // For a group.
#constants EPS
//PREFIX
#include "nvidia/moments.cl"

INLINE partial sum_of_all(partial sum, local partial *warps)
{
    sum = partial_across(sum, 1, 32);
    if (get_local_id(0) % 32 == 0)
        warps[get_local_id(0) / 32] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    return partial_across(warps[get_local_id(0) % (GROUP_SIZE / 32)], 1, GROUP_SIZE / 32);
}

INLINE partial gather(PARAMS, global const float4 *left, float base, local partial *warps)
{
    partial sum = {base};
    _Pragma("unroll 4") for (int i = get_local_id(0); i < PARTIALS; i += GROUP_SIZE) {
        const float4 one = left[i];
        partial_add(&sum, moments_of((partial){one.x, one.y, one.z, one.w}), one.y);
    }
    return sum_of_all(sum, warps);
}

KERNEL norm_of_partials(
//ARGS
)
{
    local partial warps[2][GROUP_SIZE / 32];
    LOCATE(MY_BLOCK);
    global const float4 *left = (global const float4 *)partials_FIND((at[0] * SIZE_1 + at[1]) * PARTIALS * 4);
    const float rough = moments_of(gather(PASS, left, 0.0f, warps[0])).residue;
    // Rounded to the values' own 11 bits, so that equal values give exactly zero.
    const partial sum = gather(PASS, left, as_float((as_uint(rough) + 0x1000) & ~0x1fffu), warps[1]);
    const moments whole = moments_of(sum);
    const float inverse_deviation = rsqrt(whole.spread / sum.count + EPS);
    for (at[2] = MY_ITEM; at[2] < SIZE_2; at[2] += GROUP_SIZE) {
        vec value = whole.base;
        const float residue = whole.residue;
#include "norm_weights.cl"
        //BINOP
        STORE(at, value);
    }
}
