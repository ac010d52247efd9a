// For lib/team.cl, by cl_intel_subgroups. The compiler picks a width for each kernel.
#constants // None.
#define SUBGROUP_ITEMS (int)get_max_sub_group_size()
#define FEWEST_SUBGROUP_ITEMS 1
#define shuffle_xor(value, mask) intel_sub_group_shuffle_xor(value, (uint)(mask))
