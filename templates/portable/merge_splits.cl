// Finishes an attention from what split_keys.cl has left for each split of the keys.
#operands parts
#constants SPLITS HIDING_MASK
#chains
//PREFIX

#define VALUE_DEPTH SIZE_${LANE_AXIS}
#define PART(split, column) parts_READ(parts_REACHED(at) + (split) * (VALUE_DEPTH + 2) + (column))

KERNEL merge_splits(
//ARGS
)
{
    LOCATE_VECTOR();
    float top = -FLT_MAX, total = 0.0f, value = 0.0f;
    _Pragma("unroll 16") for (int split = 0; split < SPLITS; split++)
        top = fmax(top, PART(split, VALUE_DEPTH));
    _Pragma("unroll 16") for (int split = 0; split < SPLITS; split++) {
        const float own_top = PART(split, VALUE_DEPTH), fade = exp(own_top - top), sum = PART(split, at[LANE_AXIS]);
        total += PART(split, VALUE_DEPTH + 1) * fade;
        value += own_top <= HIDING_MASK && fade == 0.0f ? 0.0f : sum * fade;
    }
    value = total == 0.0f ? 0.0f : value / total;
    //BINOP
    STORE(at, value);
}
