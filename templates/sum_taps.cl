// The weights of one phase of an upsampled conv: each is the sum of the taps of `w` that fall on
// one pixel. The space is [out, in, height, width]. The window starts `row_shift` rows and
// `column_shift` columns into its first pixel.
//PREFIX

KERNEL sum_taps(
//ARGS
)
{
    LOCATE(MY_BLOCK);
    if (!inside)
        return;
    const idx top = at[2] * ROW_SCALE - row_shift, left = at[3] * COLUMN_SCALE - column_shift;
    vec value = 0.0f;
    for (idx row = max(top, (idx)0); row < top + ROW_SCALE && row < w_DIM_2; row++)
        for (idx column = max(left, (idx)0); column < left + COLUMN_SCALE && column < w_DIM_3; column++)
            value += READ(w, w_OFFSET(at[0], at[1], row, column));
    //BINOP
    STORE(at, value);
}
