/* How plans grow with tiles, sizes and ops. Nothing here needs a device. */
#include "base/integer.h"
#include "spec/spec.h"
#include "support/op_line.h"
#include "support/planning.h"

#include <stdio.h>
#include <string.h>

/* Plans one op, with all its tensors in `storage`. */
static schedule plan_line(const char *line, clf_storage storage, const plan_options *options)
{
    clf_graph *graph = new_graph();
    char fault[32];
    ASSERT_OK(add_op_line(graph, line, fault, &error));
    for (clf_value value = 1; value < graph->value_count; value++)
        graph->values[value].storage = storage;
    const schedule planned = plan_for(graph, options);
    clf_graph_release(graph);
    return planned;
}

static void products_maps_and_pools_take_one_launch_on_images(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "conv [1,3,32,32] [7,3,3,3] [7]",
        "conv [1,5,9,9] [1,5,3,3]",
        "conv [1,32,16,16] [32,8,3,3] groups=4",
        "conv [1,7,16,16] [7,1,3,3] groups=7",
        "conv [1,6,9,9] [3,2,3,3] groups=3",
        "conv [1,6,9,9] [12,1,3,3] groups=6",
        "conv [1,8,9,9] [10,4,3,3] [10] groups=2",
        "conv [2,7,33] [5,7,3]",
        "conv [2,6,33] [6,2,3] groups=3",
        "matmul [3,5,7] [7,9]",
        "matmul [2,3,5,7] [2,3,7,9]",
        "matmul [5,70] [70,1]",
        "map [2,5,3,7] [3,1] expr=a+b",
        "max_pool [2,5,33] kernel=3",
        "avg_pool [2,5,9,9] kernel=3",
    };
    const plan_options devices[] = {options_of_phone(), options_of_cpu()};
    for (int i = 0; i < 2 * COUNT_OF(lines); i++) {
        schedule planned = plan_line(lines[i / 2], CLF_IMAGE, &devices[i % 2]);
        if (planned.launch_count != 1)
            fail_msg("%s takes %d launches", lines[i / 2], planned.launch_count);
        clf_arena_free(&planned.pool);
    }
}

/* plan_for checks each object and launch against the limits. */
static void programs_do_not_grow_with_tiles(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "map [%d,300] [300] expr=a+b",       "matmul [%d,100] [100,90]",
        "conv [1,12,%d,30] [20,12,3,3]",     "max_pool [1,12,%d,30] kernel=3",
        "transpose [%d,300] perm=1,0",       "softmax [%d,300] axis=0",
        "reshape [1,6,%d,50] shape=-1,30",   "layer_norm [%d,3000]",
        "attention [%d,32] [90,32] [90,32]",
    };
    plan_options devices[] = {options_of_small_limits(), options_of_phone(), options_of_h100()};
    for (int i = 0; i < COUNT_OF(devices); i++) {
        devices[i].limits.max_image_width = devices[i].limits.max_image_height = 16;
        devices[i].limits.max_alloc = 65536;
        for (int j = 0; j < 4 * COUNT_OF(forms); j++) {
            char line[96];
            (void)snprintf(line, sizeof line, forms[j / 4], j % 2 ? 1500 : 150);
            schedule planned = plan_line(line, j & 2 ? CLF_IMAGE : CLF_BUFFER, &devices[i]);
            if (planned.program_count > 6)
                fail_msg("%s takes %d programs on device %d", line, planned.program_count, i);
            clf_arena_free(&planned.pool);
        }
    }
}

static void cuts_make_few_launches(void **state)
{
    (void)state;
    static const struct {
        const char *line;
        int on_images, on_buffers;
    } cases[] = {{"conv [1,32,58,58] [64,32,3,3]", 60, 16},
                 {"matmul [300,300] [300,300]", 160, 8},
                 {"transpose [500,500] perm=1,0", 600, 100}};
    const plan_options options = options_of_small_limits();
    for (int i = 0; i < 2 * COUNT_OF(cases); i++) {
        schedule planned = plan_line(cases[i / 2].line, i % 2 ? CLF_IMAGE : CLF_BUFFER, &options);
        assert_in_range(planned.launch_count, 2,
                        i % 2 ? cases[i / 2].on_images : cases[i / 2].on_buffers);
        clf_arena_free(&planned.pool);
    }
}

static bool is_wide(const char *line, clf_storage storage, plan_options options)
{
    schedule planned = plan_line(line, storage, &options);
    const bool wide = strstr(planned.programs[0].source, "#define INDEX_TYPE long") != NULL;
    clf_arena_free(&planned.pool);
    return wide;
}

static void huge_tensors_get_64_bit_indices(void **state)
{
    (void)state;
    static const char *const huge[] = {
        "map [10,268435456] expr=x+1", /* 10 GiB. */
        "map [70000,1]f16 [70000]f16 expr=a*b", "reduce [70000,70000]f16 kind=sum",
        "transpose [70000,70000]f16 perm=1,0",  "conv [1,8,25000,25000] [8,8,3,3]",
    };
    for (int i = 0; i < COUNT_OF(huge); i++) {
        assert_true(is_wide(huge[i], CLF_BUFFER, options_of_h100()));
        assert_true(is_wide(huge[i], CLF_IMAGE, options_of_h100()));
        assert_true(is_wide(huge[i], CLF_BUFFER, options_of_cpu()));
    }
    assert_false(is_wide("map [1000,1000000] expr=x+1", CLF_BUFFER, options_of_h100()));
}

static void a_long_chain_reuses_its_memory_and_its_program(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    clf_value value = ADD_INPUT(graph, CLF_SHAPE(64, 64));
    for (int i = 0; i < 1000; i++)
        value = ADD_OP(graph, "softmax", CLF_INPUTS(value));
    const plan_options options = options_of_h100();
    schedule planned = plan_for(graph, &options);
    assert_int_equal(planned.launch_count, 1000);
    assert_int_equal(planned.program_count, 1);
    assert_int_equal(planned.object_count, 2);
    clf_arena_free(&planned.pool);
    clf_graph_release(graph);
}

static void the_diffusion_decoder_fits_in_600_mb(void **state)
{
    (void)state;
    clf_spec *spec = NULL;
    ASSERT_OK(clf_spec_load(CLF_SPEC(.path = "tools/workloads/models/vae-decode.json",
                                     .dtype = "f16", .layout = "nhwc"),
                            &spec, &error));
    const plan_options options = options_of_h100();
    schedule planned = plan_for(spec->graph, &options);
    assert_in_range(count_bytes(&planned), 100000000, 600000000);
    clf_arena_free(&planned.pool);
    clf_spec_release(spec);
}

enum { ROW_COUNTS = 200, MOST_PROGRAMS = 8 };

/* `form` has the row count wherever it has a number to fill in. */
static int count_programs(const char *form, int step, const plan_options *options)
{
    hash128 seen[4 * ROW_COUNTS];
    int count = 0;
    for (int i = 0; i < ROW_COUNTS; i++) {
        const int rows = 1 + i * step / 2;
        char line[128];
        (void)snprintf(line, sizeof line, form, rows, rows, rows);
        schedule planned = plan_line(line, CLF_STORAGE_AUTO, options);
        for (int j = 0; j < planned.program_count && count < COUNT_OF(seen); j++) {
            int first = 0;
            seen[count] = planned.programs[j].hash;
            while (!hash_equal(seen[first], seen[count]))
                first++;
            count += first == count;
        }
        clf_arena_free(&planned.pool);
    }
    return count;
}

static void many_row_counts_share_few_programs(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "matmul [%d,100] [100,37]",
        "matmul [%d,64]f16 [64,3000]f16",
        "matmul [3,%d,256]f16 [3,256,256]f16",
        "matmul [%d,768] [768,768]",
        "matmul [%d,4096]f16 [4096,1024]f16",
        "attention [4,%d,64] [4,300,64] [4,300,64]",
        "attention [2,1,128]f16 [2,%d,128]f16 [2,%d,128]f16",
        "attention [2,%d,256] [2,%d,256] [2,%d,256]",
        "attention [%d,512]f16 [1024,512]f16 [1024,512]f16",
        "attention [2,%d,256] [2,1024,256] [2,1024,256]",
        "matmul [%d,4096]f16 [4096,4096]f16",
        "matmul [%d,1001]f16 [1001,777]f16",
        "matmul [%d,384] [384,384]",
        "matmul [%d,4096] [4096,4096]",
        "attention [1,8,%d,40]f16 [1,8,%d,40]f16 [1,8,%d,40]f16 causal=1",
    };
    const plan_options devices[] = {options_of_cpu(), options_of_phone(), options_of_h100()};
    for (int i = 0; i < COUNT_OF(devices); i++)
        for (int j = 0; j < 2 * COUNT_OF(forms); j++) {
            const int count = count_programs(forms[j / 2], j % 2 ? 41 : 2, &devices[i]);
            if (count > MOST_PROGRAMS)
                fail_msg("%s takes %d programs on device %d", forms[j / 2], count, i);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_maps_and_pools_take_one_launch_on_images),
        cmocka_unit_test(programs_do_not_grow_with_tiles),
        cmocka_unit_test(cuts_make_few_launches),
        cmocka_unit_test(huge_tensors_get_64_bit_indices),
        cmocka_unit_test(a_long_chain_reuses_its_memory_and_its_program),
        cmocka_unit_test(the_diffusion_decoder_fits_in_600_mb),
        cmocka_unit_test(many_row_counts_share_few_programs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
