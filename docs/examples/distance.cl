// The squared distance from each row of in0 [rows, length] to in1 [length].
//PREFIX

KERNEL squared_distance(
//ARGS
)
{
    EACH_ELEMENT {
        float sum = 0.0f;
        for (idx j = TEAM_MEMBER; j < DIM(in0, 1); j += TEAM_SIZE) {
            const float difference = in0(at[0], j) - in1(j);
            sum += difference * difference;
        }
        value = TEAM_SUM(sum);
    }
    //BINOP
    STORE(at, value);
}
