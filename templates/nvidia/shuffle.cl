// For lib/team.cl.
#constants // None. The dialect has shuffle_xor.
#define SUBGROUP_ITEMS 32
#define FEWEST_SUBGROUP_ITEMS 32
