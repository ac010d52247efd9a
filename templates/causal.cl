// A matrix of queries by keys: 1 where the query sees the key, and else 0.
#arguments shift // The last key that the first query sees.
//PREFIX

KERNEL causal(
//ARGS
)
{
    LOCATE_VECTOR();
    vec value = at[1] <= at[0] + shift;
    //BINOP
    STORE(at, value);
}
