// docs/examples/bilateral.cl as a plain kernel, which `clfuse-overhead filter` times beside it.
#define RADIUS 3
#define AT(y, x) (float3)(in[(y) * WIDTH + (x)], in[PLANE + (y) * WIDTH + (x)], in[2 * PLANE + (y) * WIDTH + (x)])
#define PLANE (HEIGHT * WIDTH)

kernel void bilateral(global const float *restrict in, global float *restrict out, float sharpness)
{
    const int y = get_global_id(0) / WIDTH, x = get_global_id(0) % WIDTH;
    const float3 centre = AT(y, x);
    float3 sum = 0.0f;
    float weights = 0.0f;
    for (int dy = -RADIUS; dy <= RADIUS; dy++)
        for (int dx = -RADIUS; dx <= RADIUS; dx++) {
            const float3 colour = AT(min(max(y + dy, 0), HEIGHT - 1), min(max(x + dx, 0), WIDTH - 1));
            const float3 difference = colour - centre;
            const float weight = exp(-0.125f * (dy * dy + dx * dx) - sharpness * dot(difference, difference));
            sum += weight * colour;
            weights += weight;
        }
    out[y * WIDTH + x] = sum.x / weights;
    out[PLANE + y * WIDTH + x] = sum.y / weights;
    out[2 * PLANE + y * WIDTH + x] = sum.z / weights;
}
