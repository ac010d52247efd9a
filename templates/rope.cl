// Rotary embedding.
#operands x
#chains
//PREFIX
#include "rotation.cl" x

KERNEL rope(
//ARGS
)
{
    LOCATE_VECTOR();
    vec value = x_rotated(PASS, at, LANES_INSIDE(at));
    //BINOP
    STORE(at, value);
}
