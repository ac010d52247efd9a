// Adds the parts of a split sum, always in the same order.
#operands parts // Along its last axis.
#chains
//PREFIX

KERNEL sum_parts(
//ARGS
)
{
    LOCATE_VECTOR();
    if (IN_CHAIN)
        PREFETCH_CONSTANTS(at)
    value_vec value = IS_FIRST_CUT ? (value_vec)0 : carry0_LOAD_AT(at);
    _Pragma("unroll 4") for (idx part = BEGIN_${RESULT_RANK}; part < END_${RESULT_RANK}; part++) {
        at[RESULT_RANK] = part;
        value += parts_LOAD_AT(at);
    }
    RETURN_UNLESS_LAST_CUT(at, value)
    //BINOP
    STORE(at, value);
}
