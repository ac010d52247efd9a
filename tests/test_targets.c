/* What a context offers beside running: plans for a device that is not there, and progress. */
#include "backend/table.h"
#include "support/compare.h"
#include "support/specs.h"

#include <string.h>

static clf_error failure;

static clf_plan *two_programs(clf_context *context)
{
    clf_graph *graph = new_graph();
    clf_value x = ADD_INPUT(graph, CLF_SHAPE(8, 64));
    for (int i = 0; i < 4; i++)
        x = ADD_OP(graph, i % 2 ? "softmax" : "rms_norm", CLF_INPUTS(x));
    add_output(graph, x);
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(context, graph, NULL, &plan, &error));
    clf_graph_release(graph);
    return plan;
}

static void assert_needs_a_device(clf_status status)
{
    assert_int_equal(status, CLF_UNSUPPORTED);
    assert_non_null(strstr(failure.message, "the target mali can be planned for"));
}

static void a_target_plans_and_refuses_all_else(void **state)
{
    (void)state;
    clf_context *context;
    ASSERT_OK(clf_context_create(CLF_CONTEXT(.target = "mali"), &context, &error));
    clf_plan *plan = two_programs(context);
    clf_launch_info last = {.size = sizeof last};
    ASSERT_OK(clf_plan_launch(plan, 3, &last, &error));
    assert_non_null(strstr(last.source, "barrier")); /* A CPU's has none. */
    clf_tensor *tensor;
    assert_needs_a_device(clf_plan_compile(plan, &failure));
    assert_needs_a_device(clf_plan_tensor(plan, 1, &tensor, &failure));
    assert_needs_a_device(clf_tensor_create(context, CLF_TENSOR(CLF_SHAPE(4)), &tensor, &failure));
    assert_needs_a_device(clf_context_finish(context, &failure));
    clf_plan_release(plan);
    clf_context_release(context);
}

/* A check that never met the thing that it is for would pass on any driver. */
static void each_self_check_uses_what_it_checks(void **state)
{
    (void)state;
    const backend *portable = clf_backend_of(CLF_CORE_PORTABLE),
                  *mma = clf_backend_of(CLF_CORE_MMA), *dpas = clf_backend_of(CLF_CORE_DPAS),
                  *wmma = clf_backend_of(CLF_CORE_WMMA);
    const struct {
        const char *target, *spec, *text;
    } cases[] = {{"mali", portable->extension_checks[SHUFFLES], "sub_group_shuffle_xor"},
                 {"mali", portable->extension_checks[BYTE_DOTS], "dot_4x8packed_ss_int"},
                 {"rdna", portable->extension_checks[PAIR_DOTS], "fdot2"},
                 {"ampere", mma->extension_checks[LARGE_LOCAL], "#define STAGES 4"},
                 {"blackwell", mma->extension_checks[LARGE_LOCAL], "#define STAGES 4"},
                 {"turing", mma->self_checks[0], "m16n8k8"},
                 {"turing", mma->self_checks[1], "m16n8k8"},
                 {"arc", dpas->self_checks[0], "_f16_matrix_mad"},
                 {"xe", dpas->self_checks[1], "_bf16_matrix_mad"},
                 {"xe", dpas->race, "_f16_matrix_mad"},
                 {"rdna3", wmma->race, "wmma_f32"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        clf_context *context;
        clf_plan *plan;
        clf_spec *spec = load_text(cases[i].spec);
        clf_spec_info info = {.size = sizeof info};
        clf_launch_info first = {.size = sizeof first};
        ASSERT_OK(clf_context_create(CLF_CONTEXT(.target = cases[i].target), &context, &error));
        ASSERT_OK(clf_spec_describe(spec, &info, &error));
        ASSERT_OK(clf_plan_create(context, info.graph, CLF_PLAN(.math = info.math), &plan, &error));
        ASSERT_OK(clf_plan_launch(plan, 0, &first, &error));
        assert_holds(first.source, cases[i].text);
        clf_plan_release(plan);
        clf_spec_release(spec);
        clf_context_release(context);
    }
}

static void count_report(void *user, const char *task, int64_t done, int64_t total)
{
    int64_t *reports = user;
    assert_string_equal(task, "compiling");
    assert_int_equal(done, (*reports)++);
    assert_int_equal(total, 2);
}

static void each_program_is_reported_once(void **state)
{
    (void)state;
    int64_t reports = 0;
    clf_context *context;
    ASSERT_OK(clf_context_create(CLF_CONTEXT(.progress = count_report, .user = &reports), &context,
                                 &error));
    clf_plan *plan = two_programs(context);
    for (int i = 0; i < 2; i++)
        ASSERT_OK(clf_plan_compile(plan, &error));
    assert_int_equal(reports, 2);
    clf_plan_release(plan);
    clf_context_release(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_target_plans_and_refuses_all_else),
                                       cmocka_unit_test(each_self_check_uses_what_it_checks),
                                       cmocka_unit_test(each_program_is_reported_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
