// Writes the 128-byte map through which tensor copies read `tensor`, so that the host needs no CUDA.
#operands tensor
#arguments MAP_RANK
//PREFIX
#include "nvidia/hopper.cl"

#define SET(field, rest, operand) \
    __asm__ volatile(SM90A("tensormap.replace.tile." field " [%0], " rest ";") ::"l"(map), operand : "memory")
#define SET_CODE(field, code) SET(field ".global.b1024.b32", #code, "r"(0))

KERNEL describe(
//ARGS
)
{
    global float *map = out0_FIND(0);
    for (int i = 0; i < 32; i++)
        map[i] = 0.0f;
    SET("global_address.global.b1024.b64", "%1", "l"(tensor_FIND(0)));
    SET("rank.global.b1024.b32", "%1", "r"((uint)MAP_RANK - 1));
#for i < 5
#arguments MAP_DIM_${i} MAP_BOX_${i} MAP_STEP_${i} // The tensor's size, a box's span, and its elements' spacing.
    SET("global_dim.global.b1024.b32", "${i}, %1", "r"((uint)MAP_DIM_${i}));
    SET("box_dim.global.b1024.b32", "${i}, %1", "r"((uint)MAP_BOX_${i}));
    SET("element_stride.global.b1024.b32", "${i}, %1", "r"((uint)MAP_STEP_${i}));
#endfor
#for i < 4
#arguments MAP_STRIDE_${i + 1} // In 16 bytes.
    SET("global_stride.global.b1024.b64", "${i}, %1", "l"(16 * (ulong)MAP_STRIDE_${i + 1}));
#endfor
    // Plain 16-bit words, or floats that the copy rounds to tf32.
    SET_CODE("elemtype", ${tensor_BYTES == 2 ? 1 : 11});
    const int line_bytes = MAP_BOX_0 * tensor_BYTES;
    if (line_bytes == 128)
        SET_CODE("swizzle_mode", 3);
    else if (line_bytes == 64)
        SET_CODE("swizzle_mode", 2);
    else
        SET_CODE("swizzle_mode", 1);
    __asm__ volatile(SM90A("fence.proxy.tensormap::generic.release.gpu;") ::: "memory");
}
