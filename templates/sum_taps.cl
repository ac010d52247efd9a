// The weights of one phase of an upsampled conv: each is the sum of the taps of `w` that fall on
// one pixel. The space is [out, in, height, width].
#operands w
#constants ROW_SCALE COLUMN_SCALE // Of the upsample.
#arguments row_shift column_shift // How far into its first pixel the window starts.
//PREFIX

KERNEL sum_taps(
//ARGS
)
{
    LOCATE_VECTOR();
    const idx top = at[2] * ROW_SCALE - row_shift, left = at[3] * COLUMN_SCALE - column_shift;
    vec value = 0.0f;
    for (idx row = max(top, (idx)0); row < top + ROW_SCALE && row < w_DIM_2; row++)
        for (idx column = max(left, (idx)0); column < left + COLUMN_SCALE && column < w_DIM_3; column++) {
            const idx place[] = {at[0], at[1], row, column};
            value += w_READ(w_OFFSET(place));
        }
    //BINOP
    STORE(at, value);
}
