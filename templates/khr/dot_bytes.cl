// Adds the products of four signed bytes, by cl_khr_integer_dot_product.
#constants // None.
#pragma clfuse later_opencl_c
INLINE int dot_bytes4(uint a, uint b, int sum) { return sum + dot_4x8packed_ss_int(a, b); }
