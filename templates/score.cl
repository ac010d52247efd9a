// The score of the query and the key at `at`, from their product.
#operands [mask]
#constants SCALE [SOFT_CAP] // The scores' factor, and their bound.
#constants HIDING_MASK      // A mask of at most this takes its score's place.

INLINE float score_of(PARAMS, const idx *at, float product)
{
    float score = SCALE * product;
#ifdef SOFT_CAP
    score = SOFT_CAP * tanh(score / SOFT_CAP);
#endif
#ifdef mask
    const float given = mask_READ(mask_REACHED(at)), added = !mask_IS_INTEGER ? given : given != 0.0f ? 0.0f : -INFINITY;
    score = added <= HIDING_MASK ? added : score + added;
#endif
    return score;
}
