// A wave of 32 as a crew of matrix/product.cl.
#constants // None.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define CREW_DOWN 16
#define CREW_ACROSS 2
#define MY_CREW ((int)get_local_id(0) / 32)
#define MY_LANE ((int)get_local_id(0) % 32)
#include "matrix/in_runs.cl"
