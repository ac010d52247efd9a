// Writes the 128-byte map through which tensor copies read `tensor`, so that the host needs no CUDA.
//PREFIX
#include "nvidia/hopper.cl"

#define SET(field, rest, operand) \
    __asm__ volatile(SM90A("tensormap.replace.tile." field " [%0], " rest ";") ::"l"(map), operand : "memory")
#define SET_AXIS(i)                                                          \
    SET("global_dim.global.b1024.b32", #i ", %1", "r"((uint)MAP_DIM_##i));   \
    SET("box_dim.global.b1024.b32", #i ", %1", "r"((uint)MAP_BOX_##i));      \
    SET("element_stride.global.b1024.b32", #i ", %1", "r"((uint)MAP_STEP_##i))
#define SET_STRIDE(i, axis) SET("global_stride.global.b1024.b64", #i ", %1", "l"(16 * (ulong)MAP_STRIDE_##axis))
#define SET_CODE(field, code) SET(field ".global.b1024.b32", #code, "r"(0))

KERNEL describe(
//ARGS
)
{
    global float *map = out0_find(out0_PASS, 0);
    for (int i = 0; i < 32; i++)
        map[i] = 0.0f;
    SET("global_address.global.b1024.b64", "%1", "l"(tensor_find(tensor_PASS, 0)));
    SET("rank.global.b1024.b32", "%1", "r"((uint)MAP_RANK - 1));
    SET_AXIS(0); SET_AXIS(1); SET_AXIS(2); SET_AXIS(3); SET_AXIS(4);
    SET_STRIDE(0, 1); SET_STRIDE(1, 2); SET_STRIDE(2, 3); SET_STRIDE(3, 4);
    // Plain 16-bit words, or floats that the copy rounds to tf32.
    if (sizeof(JOIN(tensor_TYPE, _t)) == 2)
        SET_CODE("elemtype", 1);
    else
        SET_CODE("elemtype", 11);
    const int line_bytes = MAP_BOX_0 * sizeof(JOIN(tensor_TYPE, _t));
    if (line_bytes == 128)
        SET_CODE("swizzle_mode", 3);
    else if (line_bytes == 64)
        SET_CODE("swizzle_mode", 2);
    else
        SET_CODE("swizzle_mode", 1);
    __asm__ volatile(SM90A("fence.proxy.tensormap::generic.release.gpu;") ::: "memory");
}
