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
    float factor = LOAD_AT(inverse_deviation, at), offset = 0.0f;
#if WEIGHTS > 0
    factor *= LOAD_AT(gamma, at);
#endif
#if WEIGHTS > 1
    offset = LOAD_AT(beta, at);
#endif
    SAVE_AT(scale, at, factor);
    SAVE_AT(shift, at, offset - LOAD_AT(residue, at) * factor);
    vec value = LOAD_AT(mean, at);
    //BINOP
    STORE(at, value);
}
