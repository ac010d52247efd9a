// Attention's weighted sum of values. Where the product gave NaN, it sums again without the hidden keys.
#operands sums scores weights v // The keys are the summed axis.
#constants HIDING_MASK          // The score of a hidden key is at most this.
//PREFIX

KERNEL hidden_values(
//ARGS
)
{
    LOCATE_VECTOR();
    vec value = sums_LOAD_AT(at);
    if (any(value != value)) {
        value = IS_FIRST_CUT ? (vec)0.0f : carry0_LOAD_AT(at);
        for (at[RESULT_RANK] = BEGIN_${RESULT_RANK}; at[RESULT_RANK] < END_${RESULT_RANK}; at[RESULT_RANK]++) {
            const vec weight = weights_LOAD_AT(at), score = scores_LOAD_AT(at);
            value += score <= HIDING_MASK && weight == 0.0f ? (vec)0.0f : weight * v_LOAD_AT(at);
        }
    }
    RETURN_UNLESS_LAST_CUT(at, value)
    //BINOP
    STORE(at, value);
}
