// Each element is the one of x that its index names along an axis.
#operands x indices
#constants TAKEN_AXIS
#chains
//PREFIX

KERNEL take_along(
//ARGS
)
{
    LOCATE_VECTOR();
    value_vec value = x_READ(x_REACHED(at) + (idx)indices_LOAD_AT(at) * x_STRIDE_${TAKEN_AXIS});
    //BINOP
    STORE(at, value);
}
