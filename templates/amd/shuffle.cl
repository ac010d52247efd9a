// For lib/team.cl. A wave has 32 or 64 lanes, but RDNA's permutes stay within 32.
#constants // None.
#define SUBGROUP_ITEMS 32
#define FEWEST_SUBGROUP_ITEMS 32
#define shuffle_xor(value, mask) as_float(__builtin_amdgcn_ds_bpermute(((int)get_local_id(0) % 64 ^ (mask)) * 4, as_int(value)))
