// For each channel of a group norm, the numbers of (x - centre) * scale + shift. The result is the
// centre, which stays apart from the shift because x * scale loses digits far from zero.
//PREFIX

KERNEL norm_coefficients(
//ARGS
)
{
    LOCATE(MY_BLOCK);
    if (!inside)
        return;
    const float inverse_deviation = LOAD_AT(inverse_deviations, at), residue = LOAD_AT(residues, at);
#include "norm_weights.cl"
    vec value = LOAD_AT(means, at);
    //BINOP
    STORE(at, value);
}
