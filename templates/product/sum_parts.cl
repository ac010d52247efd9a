// Adds the parts of a split sum, always in the same order.
//PREFIX

KERNEL sum_parts(
//ARGS
)
{
    LOCATE(MY_BLOCK);
    if (!inside)
        return;
    vec value = IS_FIRST_CUT ? 0.0f : CARRY_IN(0, at);
    _Pragma("unroll 4") for (idx part = BEGIN(RESULT_RANK); part < END(RESULT_RANK); part++) {
        at[RESULT_RANK] = part;
        value += LOAD_AT(parts, at);
    }
    if (!IS_LAST_CUT) {
        CARRY_OUT(0, at, value);
        return;
    }
    //BINOP
    STORE(at, value);
}
