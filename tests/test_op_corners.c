/* The oddest ops that the checks let through run on the device, and match the reference. */
#include "base/integer.h"
#include "support/compare.h"
#include "support/op_line.h"

static char *const lines[] = {
    "map expr=1/2",
    "map [7] expr=a dtype=i32",
    "transpose [3,4]i32 perm=1,0 dtype=f16",
    "concat [2,3]i32 [1,3]f16 axis=0",
    "pad [4,5] pad=-1,3,2,-2 mode=reflect",
    "gather [4,2]i32 [3]i32 dtype=f32",
    "reduce [3,5] kind=argmax axes=1 dtype=f32",
    "reduce [] kind=max",
    "reduce [2,0] kind=mean axes=1",
    "attention [3,0] [2,0] [2,2]",
    "attention [3,2] [0,2] [0,2]",
    "attention [5,4] [7,4] [7,2] [3,1,7]",
    "conv [1,0,5] [2,0,3] [2]",
    "conv_transpose [1,2,3] [2,2,2] dilation=3 output_pad=2",
    "layer_norm_grad [0,2] [0,2] [2]",
    "max_pool [1,1,0] kernel=1 pad=1",
    "avg_pool [1,1,2] kernel=3 pad=0,9 ceil=1",
    "col2im [1,2,2] kernel=2 size=0 pad=1,2",
    "upsample [1,1,0,2] scale=2",
};

static void matches_the_reference(void **state)
{
    clf_graph *graph = new_graph();
    char fault[32];
    ASSERT_OK(add_op_line(graph, *state, fault, &error));
    const clf_value first_input = 1;
    COMPARE(graph, .views = true, .twice = true, FILLS(RANGE(first_input, -9, 9)));
    clf_graph_release(graph);
}

int main(void)
{
    struct CMUnitTest tests[COUNT_OF(lines)];
    for (int i = 0; i < COUNT_OF(lines); i++)
        tests[i] = (struct CMUnitTest){lines[i], matches_the_reference, NULL, NULL, lines[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
