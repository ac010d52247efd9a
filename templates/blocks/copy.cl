// Copies quantised blocks as they are.
#operands x
//PREFIX

KERNEL copy_blocks(
//ARGS
)
{
    LOCATE_VECTOR();
    for (int i = 0; i < x_BLOCK_BYTES; i++)
        out0_FIND(out0_REACHED(at))[i] = x_FIND(x_REACHED(at))[i];
}
