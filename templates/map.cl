// An elementwise kernel: all of its work is in the fused maps.
#operands // None of its own.
#chains
//PREFIX

KERNEL map(
//ARGS
)
{
    LOCATE_VECTOR();
    vec value = 0.0f;
    //BINOP
    STORE(at, value);
}
