// Stores the scale and shift of the channel at `at`, from `inverse_deviation` and `residue`.
#operands scale shift [gamma beta] // Written, and the norm's weights.
    float factor = inverse_deviation, offset = 0.0f;
#ifdef gamma
    factor *= gamma_LOAD_AT(at);
#endif
#ifdef beta
    offset = beta_LOAD_AT(at);
#endif
    scale_SAVE_AT(at, factor);
    shift_SAVE_AT(at, offset - residue * factor);
