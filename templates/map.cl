// An elementwise kernel: all of its work is in the fused maps.
//PREFIX

KERNEL map(
//ARGS
)
{
    LOCATE(MY_BLOCK);
    if (!inside)
        return;
    vec value = 0.0f;
    //BINOP
    STORE(at, value);
}
