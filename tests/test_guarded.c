/* The guards that other tests rely on can fail. */
#include "support/compare.h"
#include "support/guarded.h"

#include <math.h>

static void stray_writes_show_and_outputs_start_as_nan(void **state)
{
    (void)state;
    random_source scatter = random_start(0);
    for (clf_dtype dtype = CLF_F32; dtype <= CLF_BF16; dtype++) {
        const graph_value value = {.shape = SHAPE(3, 5), .dtype = dtype, .layout = CLF_NCHW};
        guarded_tensor guarded = guarded_create(test_context(CONTEXT_DEFAULT), &value, &scatter);
        const int64_t width = dtype_bytes(dtype), first = guarded.offset * width;
        const int64_t gap = first + guarded.strides[0] * width - 1;
        /* A byte to write, and the damage that it is. */
        const int64_t writes[][2] = {{first, -1},
                                     {first - 1, first - 1},
                                     {gap, gap},
                                     {(int64_t)guarded.bytes - 1, (int64_t)guarded.bytes - 1}};
        for (size_t i = 0; i < sizeof writes / sizeof *writes; i++) {
            guarded_write(&guarded, NULL);
            assert_int_equal(clEnqueueWriteBuffer(guarded.queue, guarded.memory, CL_TRUE,
                                                  (size_t)writes[i][0], 1, "", 0, NULL, NULL),
                             CL_SUCCESS);
            host_tensor contents;
            assert_int_equal(guarded_read(&guarded, &contents), writes[i][1]);
            assert_true(isnan(host_get(&contents, 14)));
            clf_host_free(&contents);
        }
        guarded_release(&guarded);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stray_writes_show_and_outputs_start_as_nan)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
