// Matrices of queries by keys: 1 where the query sees the key, and else 0.
#constants QUERY_AXIS
//PREFIX
#include "key_range.cl"

KERNEL visible_keys(
//ARGS
)
{
    LOCATE_VECTOR();
    const key_range range = key_range_at(PASS, at);
    vec value = at[KEY_AXIS] >= KEYS_BEGIN(range, at[QUERY_AXIS]) && at[KEY_AXIS] < KEYS_END(range, at[QUERY_AXIS]);
    //BINOP
    STORE(at, value);
}
