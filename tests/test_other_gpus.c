/* Subgroups of each width, and AMD's and Intel's kernels with only their instructions emulated. It
 * needs a CPU driver with subgroups of a required size: tools/scripts/drivers.sh --subgroups. */
#include "api/self_check.h"
#include "backend/table.h"
#include "base/file.h"
#include "support/products.h"
#include "support/specs.h"

#include <stdio.h>

#define DPAS "cl_intel_subgroup_matrix_multiply_accumulate"
enum { SUBGROUP_SIZES = 0x4108, WIDEST = 128 };

typedef struct pretence {
    const char *name, *extensions; /* In place of the device's own, unless NULL. */
    size_t width;
    bool is_faulty; /* Its instructions give wrong results. */
} pretence;
static pretence device;
/* Unless 0, the clock is a script: so many seconds for a matrix unit, and then 1 for its rival. */
static double unit_seconds;

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker picks these
 * names. */
#define WRAP(type, name, parameters)                         \
    type __real_##name parameters, __wrap_##name parameters; \
    type __wrap_##name parameters

/* Intel's optimiser for CPUs takes minutes over some of these kernels. PoCL needs its own. */
WRAP(cl_int, clBuildProgram,
     (cl_program program, cl_uint count, const cl_device_id *ids, const char *options,
      void (*notify)(cl_program, void *), void *user))
{
    char plain[256];
    (void)snprintf(plain, sizeof plain, "%s -cl-opt-disable", options);
    return __real_clBuildProgram(program, count, ids, device.width < WIDEST ? plain : options,
                                 notify, user);
}

WRAP(cl_int, clGetDeviceInfo,
     (cl_device_id id, cl_device_info what, size_t size, void *answer, size_t *needed))
{
    const char *told = what == CL_DEVICE_NAME         ? device.name
                       : what == CL_DEVICE_EXTENSIONS ? device.extensions
                                                      : NULL;
    if (what == SUBGROUP_SIZES && device.width)
        memcpy(answer, (size_t[]){32, device.width}, 2 * sizeof(size_t));
    else if (!told)
        return __real_clGetDeviceInfo(id, what, size, answer, needed);
    else if (answer)
        memcpy(answer, told, strlen(told) + 1);
    else
        *needed = strlen(told) + 1;
    return CL_SUCCESS;
}

WRAP(double, clf_os_seconds, (void))
{
    static int readings;
    const double script[] = {0, unit_seconds, 0, 1};
    return unit_seconds ? script[readings++ % COUNT_OF(script)] : __real_clf_os_seconds();
}
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

static bool offers(const char *name)
{
    int answer;
    device = (pretence){0};
    ASSERT_OK(clf_device_ask_extension(test_context(CONTEXT_DEFAULT)->session->info.id, name,
                                       CL_DEVICE_MAX_COMPUTE_UNITS, &answer, &error));
    return answer;
}

/* PoCL lists no widths. It takes any, but miscompiles the emulation, so it gets only what Intel
 * lacks. */
static void skip_unless_it_has(size_t width)
{
    size_t sizes[32] = {WIDEST};
    const device_session *session = test_context(CONTEXT_DEFAULT)->session;
    if (!session->limits.is_cpu || !offers("cl_intel_required_subgroup_size"))
        skip();
    (void)clGetDeviceInfo(session->info.id, SUBGROUP_SIZES, sizeof sizes, sizes, NULL);
    for (int i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i] == width)
            return;
    skip();
}

/* The library's templates, with the emulation at the end of the prelude. */
static void write_templates(const char *folder)
{
    arena pool = {0};
    char *emulation;
    ASSERT_OK(
        clf_file_read("tests/targets/emulation.cl", SIZE_MAX, &pool, &emulation, NULL, &error));
    const char *last = "typedef ${VALUE_TYPE}${LANES}_t value_vec;\n";
    write_changed_templates(
        folder, last,
        clf_arena_format(&pool,
                         "%s#define WIDTH %zu\n#define FAULT %d\n#if defined(SHUFFLES) || "
                         "defined(UNIT) || defined(BYTE_DOTS)\n%s#endif\n",
                         last, device.width, device.is_faulty, emulation));
    clf_arena_free(&pool);
}

static clf_context *open_as(pretence played, clf_core core, const char *folder)
{
    skip_unless_it_has(played.width);
    device = played;
    write_templates(folder);
    clf_context *context;
    ASSERT_OK(clf_context_create(
        CLF_CONTEXT(.core = core, .cache_dir = "", .templates_dir = folder), &context, &error));
    return context;
}

/* Checks the spec, and counts the launches whose source has `part`. */
static int count_uses(clf_context *context, const char *json, const char *part)
{
    clf_model *model = model_of(context, load_text(json));
    const clf_check_result result = check_model(model, NULL);
    if (!result.ok)
        fail_msg("%s", result.mismatch);
    size_t launches;
    int count = 0;
    ASSERT_OK(clf_plan_launch_count(clf_model_plan(model), &launches, &error));
    for (size_t i = 0; i < launches; i++) {
        clf_launch_info one = {.size = sizeof one};
        ASSERT_OK(clf_plan_launch(clf_model_plan(model), i, &one, &error));
        count += strstr(one.source, part) != NULL;
    }
    clf_model_release(model);
    return count;
}

/* One of each kernel that has teams. */
static const char teams[] =
    "{'version': 1, 'outputs': ['a', 'b', 'c', 'd', 'e'], 'tensors': {'wide': {'shape': [3, 4090]},"
    " 'narrow': {'shape': [37, 60]}, 'x': {'shape': [3, 4096]}, 'w': {'shape': [37, 4096], "
    "'dtype': 'q4_0'},"
    " 'query': {'shape': [1, 4, 1, 128]}, 'cache': {'shape': [1, 2, 300, 128]}, 'q': {'shape': [1, "
    "2, 70, 128]}},"
    " 'ops': [{'op': 'softmax', 'in': ['wide'], 'out': 'a'}, {'op': 'layer_norm', 'in': "
    "['narrow'], 'out': 'b'},"
    " {'op': 'matmul', 'in': ['x', 'w'], 'out': 'c', 'trans_b': true},"
    " {'op': 'attention', 'in': ['query', 'cache', 'cache'], 'out': 'd'},"
    " {'op': 'attention', 'in': ['q', 'cache', 'cache'], 'out': 'e', 'causal': 'end'}]}";
enum { KERNELS_WITH_TEAMS = 5 };
static const char halves[] =
    "{'version': 1, 'outputs': ['y'], 'tensors': {'a': {'shape': [40, 70], 'dtype': 'f16'},"
    " 'b': {'shape': [70, 50], 'dtype': 'f16'}}, 'ops': [{'op': 'matmul', 'in': ['a', 'b'], 'out': "
    "'y'}]}";

static json_text rounded(const char *dtype, int rows)
{
    json_text json;
    (void)snprintf(
        json.text, sizeof json.text,
        "{'version': 1, 'outputs': ['y'], 'math': 'rounded', 'tensors': {'x': {'shape': [%d, 768]},"
        " 'w': {'shape': [35, 768], 'dtype': '%s'}}, 'ops': [{'op': 'rms_norm', 'in': ['x'], "
        "'out': 'n'},"
        " {'op': 'matmul', 'in': ['n', 'w'], 'out': 'y', 'trans_b': true}]}",
        rows, dtype);
    return json;
}

static void teams_at(size_t width, const char *extension_name, const char *shuffle,
                     const char *folder)
{
    if (!offers(extension_name))
        skip();
    clf_context *context = open_as((pretence){.extensions = extension_name, .width = width},
                                   CLF_CORE_PORTABLE, folder);
    assert_int_equal(count_uses(context, teams, shuffle), KERNELS_WITH_TEAMS);
    clf_context_release(context);
}

static void intel_shuffles_at_widths_8_to_64(void **state)
{
    for (size_t width = 8; width <= 64; width *= 2)
        teams_at(width, "cl_intel_subgroups", " intel_sub_group_shuffle_xor(", *state);
}

static void khronos_shuffles_at_width_16(void **state)
{
    teams_at(16, "cl_khr_subgroup_shuffle", " sub_group_shuffle_xor(", *state);
}

static void khronos_shuffles_at_width_128(void **state)
{
    teams_at(WIDEST, "cl_khr_subgroup_shuffle", " sub_group_shuffle_xor(", *state);
}

static void byte_dots_of_every_format(void **state)
{
    if (!offers("cl_khr_integer_dot_product"))
        skip();
    clf_context *context = open_as((pretence){.width = 16}, CLF_CORE_PORTABLE, *state);
    for (clf_dtype dtype = CLF_Q4_0; dtype <= CLF_IQ4_XS; dtype++)
        assert_int_equal(count_uses(context, rounded(clf_dtype_name(dtype), 1 + dtype % 4).text,
                                    "dot_4x8packed_ss_int"),
                         1);
    clf_context_release(context);
}

static void compare_products(clf_context *context, uint64_t salt, int types)
{
    random_source source = random_start(salt);
    for (int turn = 0; turn < test_rounds(6); turn++) {
        const product_mix mix = {turn % types ? CLF_BF16 : CLF_F16, .scale = turn % 3 ? 60 : 200,
                                 .multiple = turn % 4 < 2 ? 8 : 1};
        clf_graph *graph = random_product(&source, &mix, turn);
        COMPARE(graph, .context = context, .views = turn % 5 == 4);
        clf_graph_release(graph);
    }
}

static void list_verdict(void *user, const char *name, const clf_error *failure)
{
    clf_text_format(user, "%s %s. ", name, failure ? "fails" : "passes");
}

static void rdna_2(void **state)
{
    for (int faulty = 0; faulty < 2; faulty++) {
        clf_context *context =
            open_as((pretence){"gfx1030", .width = 32, faulty}, CLF_CORE_PORTABLE, *state);
        assert_int_equal(count_uses(context, halves, "__builtin_amdgcn_fdot2"), !faulty);
        assert_int_equal(count_uses(context, rounded("q4_k", 2).text, "__builtin_amdgcn_sdot4"),
                         !faulty);
        assert_int_equal(count_uses(context, teams, "__builtin_amdgcn_ds_bpermute"),
                         faulty ? 0 : KERNELS_WITH_TEAMS);
        text verdicts = {0};
        ASSERT_OK(clf_context_self_check(context, list_verdict, &verdicts, &error));
        assert_holds(verdicts.data, faulty
                                        ? "shuffles fails. byte dots fails. pair dots fails."
                                        : "shuffles passes. byte dots passes. pair dots passes.");
        clf_text_free(&verdicts);
        if (!faulty)
            compare_products(context, 1, 1);
        clf_context_release(context);
    }
}

static const struct matrix_device {
    pretence played;
    clf_core core;
    const char *instruction;
} units[] = {{{.extensions = DPAS, .width = 8}, CLF_CORE_DPAS, "_matrix_mad_k16"},
             {{.extensions = DPAS, .width = 16}, CLF_CORE_DPAS, "_matrix_mad_k16"},
             {{"gfx1100", .width = 32}, CLF_CORE_WMMA, "__builtin_amdgcn_wmma"}};

static void matrix_units_multiply(void **state)
{
    for (int i = 0; i < COUNT_OF(units); i++) {
        clf_context *context = open_as(units[i].played, units[i].core, *state);
        assert_int_equal(count_uses(context, halves, units[i].instruction), 1);
        assert_int_equal(count_uses(context, rounded("q5_k", 33).text, units[i].instruction), 1);
        compare_products(context, 2 + (uint64_t)i, 2);
        clf_context_release(context);
    }
}

static void a_unit_is_chosen_only_if_right_and_faster(void **state)
{
    static const struct {
        double seconds;
        bool is_faulty, is_chosen;
    } cases[] = {{0.5, false, true}, {2, false, false}, {0.5, true, false}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        pretence played = units[1].played;
        played.is_faulty = cases[i].is_faulty;
        clf_context *context = open_as(played, CLF_CORE_AUTO, *state);
        backend unit = *clf_backend_of(CLF_CORE_DPAS);
        const json_text short_race = requote(halves);
        unit.race = short_race.text;
        const backend *best;
        unit_seconds = cases[i].seconds;
        ASSERT_OK(clf_best_core(context, &unit, &best, &error));
        unit_seconds = 0;
        assert_ptr_equal(best, cases[i].is_chosen ? &unit : unit.fallback);
        clf_context_release(context);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(intel_shuffles_at_widths_8_to_64),
                                       SCRATCH_TEST(khronos_shuffles_at_width_16),
                                       SCRATCH_TEST(khronos_shuffles_at_width_128),
                                       SCRATCH_TEST(byte_dots_of_every_format),
                                       SCRATCH_TEST(rdna_2),
                                       SCRATCH_TEST(matrix_units_multiply),
                                       SCRATCH_TEST(a_unit_is_chosen_only_if_right_and_faster)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
