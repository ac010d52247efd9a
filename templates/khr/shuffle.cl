// For lib/team.cl, by cl_khr_subgroup_shuffle.
#constants // None.
#pragma clfuse later_opencl_c
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define SUBGROUP_ITEMS (int)get_max_sub_group_size()
#define FEWEST_SUBGROUP_ITEMS 1
#define shuffle_xor(value, mask) sub_group_shuffle_xor(value, (uint)(mask))
