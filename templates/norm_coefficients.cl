// For each channel of a group norm, the numbers of (x - centre) * scale + shift. The result is the
// centre, which stays apart from the shift because x * scale loses digits far from zero.
#operands means residues inverse_deviations // Of each group; its mean is the first two's sum.
//PREFIX

KERNEL norm_coefficients(
//ARGS
)
{
    LOCATE_VECTOR();
    const float inverse_deviation = inverse_deviations_LOAD_AT(at), residue = residues_LOAD_AT(at);
#include "norm_weights.cl"
    vec value = means_LOAD_AT(at);
    //BINOP
    STORE(at, value);
}
