// Stores the scale and shift of the channel at `at`, from `inverse_deviation` and `residue`.
    float factor = inverse_deviation, offset = 0.0f;
#if WEIGHTS > 0
    factor *= LOAD_AT(gamma, at);
#endif
#if WEIGHTS > 1
    offset = LOAD_AT(beta, at);
#endif
    SAVE_AT(scale, at, factor);
    SAVE_AT(shift, at, offset - residue * factor);
