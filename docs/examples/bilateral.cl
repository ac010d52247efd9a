// Smooths an [N, 3, H, W] picture and keeps its edges. in1 is how much a difference in colour counts.
//PREFIX
#define USER_RADIUS 3

KERNEL bilateral(
//ARGS
)
{
    EACH_PIXEL {
        const idx n = at[0], y = at[2], x = at[3];
        const float3 centre = (float3)(in0(n, 0, y, x), in0(n, 1, y, x), in0(n, 2, y, x));
        float3 sum = 0.0f;
        float weights = 0.0f;
        for (int dy = -USER_RADIUS; dy <= USER_RADIUS; dy++)
            for (int dx = -USER_RADIUS; dx <= USER_RADIUS; dx++) {
                const idx v = min(max(y + dy, (idx)0), (idx)(SIZE(2) - 1));
                const idx u = min(max(x + dx, (idx)0), (idx)(SIZE(3) - 1));
                const float3 colour = (float3)(in0(n, 0, v, u), in0(n, 1, v, u), in0(n, 2, v, u));
                const float3 difference = colour - centre;
                const float weight = exp(-0.125f * (dy * dy + dx * dx) - in1() * dot(difference, difference));
                sum += weight * colour;
                weights += weight;
            }
        value[0] = sum.x / weights, value[1] = sum.y / weights, value[2] = sum.z / weights;
    }
    //BINOP
    STORE(at, value);
}
