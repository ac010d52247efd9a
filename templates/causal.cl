// A matrix of queries by keys: 1 where the query sees the key, and else 0.
//PREFIX

KERNEL causal(
//ARGS
)
{
    LOCATE(MY_BLOCK);
    if (!inside)
        return;
    vec value = at[1] <= at[0] + shift;
    //BINOP
    STORE(at, value);
}
