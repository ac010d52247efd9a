// Sharpens each plane of an [N, C, H, W] tensor. Beyond an edge, the edge repeats.
//PREFIX

KERNEL sharpen(
//ARGS
)
{
    EACH_ELEMENT {
        const idx n = at[0], c = at[1], y = at[2], x = at[3];
        const idx up = y - (y > 0), down = y + (y < DIM(in0, 2) - 1);
        const idx left = x - (x > 0), right = x + (x < DIM(in0, 3) - 1);
        value = 5.0f * in0(n, c, y, x) - in0(n, c, up, x) - in0(n, c, down, x) -
                in0(n, c, y, left) - in0(n, c, y, right);
    }
    //BINOP
    STORE(at, value);
}
