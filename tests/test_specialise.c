/* The templates' openings, their language, and the pruning of sources. Nothing here is compiled. */
#include "base/integer.h"
#include "base/path.h"
#include "lower/backend.h"
#include "stage/templates.h"
#include "support/planning.h"
#include "support/specs.h"

#include <stdio.h>

static void assert_expands(const char *source, const char *wanted)
{
    text out = {0};
    builder build = {.options = &(plan_options){0}, .error = &(clf_error){0}};
    listing names = clf_listing_start(&build, 0, &out);
    clf_template_expand(&names, "t.cl", source);
    clf_listing_finish(&names);
    clf_arena_free(&build.source_pool);
    assert_string_equal(clf_text_string(&out), wanted);
    clf_text_free(&out);
}

#define ASSERT_AS_IN_C(expression)                                 \
    do {                                                           \
        char wanted[32];                                           \
        (void)snprintf(wanted, sizeof wanted, "%d\n", expression); \
        assert_expands("${" #expression "}\n", wanted);            \
    } while (0)

static void expressions_mean_what_they_do_in_c(void **state)
{
    (void)state;
    ASSERT_AS_IN_C(20 - 4 - 3 * 2 + 7 % 4 - 100 / 7 / 2);
    ASSERT_AS_IN_C(-7 / 2 + -(7 % 2) * 0x10);
    ASSERT_AS_IN_C((1 < 2) + 2 * (2 <= 2) + 4 * (2 > 2) + 8 * (1 >= 2) + 16 * (3 != 3) +
                   32 * (3 == 3));
    ASSERT_AS_IN_C((2 < 2) + 2 * (3 <= 2) + 4 * (3 > 2) + 8 * (2 >= 2) + 16 * (4 != 3) +
                   32 * (4 == 3));
    ASSERT_AS_IN_C(!5 + !0 + (2 && 3) + (0 || 0));
    ASSERT_AS_IN_C(0 ? 1 : 2 > 1 ? 3 + 4 : 5);
    assert_expands("${1 || 0 && 0} ${2 == 1 < 2}\n", "1 0\n");
}

static void directives_choose_and_repeat_lines(void **state)
{
    (void)state;
    assert_expands("#define N 2\n#if N == 1\na\n#elif N == 2\n#ifdef M\nb\n#else\nc\n#endif\n"
                   "#elif N > 1\nd\n#else\ne\n#endif\n",
                   "c\n");
    assert_expands(
        "#define LIST 4 8\n#for n in 1 LIST\n#for i < n / 4\nf${n}(${i + 1})\n#endfor\n#endfor\n",
        "f4(1)\nf8(1)\nf8(2)\n");
    assert_expands("#define AXIS 1\n#define TYPE_1 f16\n// Dropped.\nget_${TYPE_${AXIS}}({0})\n",
                   "get_f16({0})\n");
    assert_expands("#if defined(M) && M > 1\na\n#endif\n#if 1 || M\nb\n#endif\n", "b\n");
}

static void mistakes_become_errors(void **state)
{
    (void)state;
    assert_expands("#if TYPO\na\n#endif\n", "#error \"t.cl needs TYPO\"\n");
    assert_expands("x${TYPO}\n", "#error \"t.cl needs TYPO\"\nx0\n");
    assert_expands("#constants A [B C]\n", "#error \"t.cl needs A\"\n");
    assert_expands("#if 1 / 0\n#endif\n", "#error \"t.cl cannot work out 1 / 0\"\n");
    assert_expands("#if 1 << 2\n#endif\n", "#error \"t.cl cannot work out 1 << 2\"\n");
    assert_expands("#define A A\n#if A\n#endif\n", "#error \"t.cl cannot work out A\"\n");
    assert_expands("#define A 1 + 1\n#if A * 0\n#endif\n",
                   "#error \"t.cl cannot work out A * 0\"\n");
    assert_expands("#if 1\n", "#error \"t.cl lacks an #endif\"\n");
    assert_expands("#endfor\n", "#error \"t.cl has a stray #endfor\"\n");
}

static void only_what_the_kernel_reaches_is_sent(void **state)
{
    (void)state;
    assert_expands("#define USED(x) \\\n    inner(x)\n#define SPARE(x) \\\n    spare(x)\n"
                   "typedef struct {\n    int a;\n} unused;\ntypedef int used;\n"
                   "INLINE void inner(used x) { }\nINLINE void spare(unused x)\n{\n    f();\n}\n"
                   "kernel void k() { USED(1); }\n",
                   "#define USED(x) \\\n    inner(x)\ntypedef int used;\n"
                   "INLINE void inner(used x) { }\nkernel void k() { USED(1); }\n");
}

static void macros_are_worked_out_where_that_keeps_their_type(void **state)
{
    (void)state;
    assert_expands("#define A 3\n#define B (1 - A * 2)\nB\n", "#define B (-5)\nB\n");
    const char *const kept[] = {"#define B (1 ? 2 : size)\nB\n", "#define B (4000000000 / 4)\nB\n",
                                "#define B (2.0f * 3)\nB\n", "#define B (2u)\nB\n",
                                "#define B 1 + 2\nB\n"};
    for (int i = 0; i < COUNT_OF(kept); i++)
        assert_expands(kept[i], kept[i]);
}

/* Describes a stage of sum_taps.cl, but for one thing, and compares the first line of its source.
 */
static void assert_stage_starts(const char *left_out, const char *added, const char *wanted)
{
    const plan_options options = options_of_cpu();
    schedule out = {0};
    builder build = {&out, &options, &options.limits, .error = &(clf_error){0}, .op_name = "test"};
    const view sums = clf_build_scratch(&build, &SHAPE(2, 2, 2, 2), CLF_F32, clf_order_row_major());
    stage kernel;
    clf_stage_start(&build, &kernel, "sum_taps.cl", clf_into(&build, &sums));
    const char *const names[] = {"w",         "ROW_SCALE",    "COLUMN_SCALE",
                                 "row_shift", "column_shift", added};
    for (int i = 0; i < COUNT_OF(names) && names[i]; i++) {
        if (strcmp(names[i], left_out) == 0)
            continue;
        if (strlen(names[i]) == 1)
            clf_stage_aligned_operand(&kernel, names[i], &sums);
        else if (names[i][0] < 'a')
            clf_stage_define(&kernel, names[i], 2);
        else
            clf_stage_parameter(&kernel, names[i], 1);
    }
    clf_stage_add(&build, &kernel);
    assert_int_equal(out.program_count, 1);
    assert_memory_equal(out.programs[0].source, wanted, strlen(wanted));
    clf_arena_free(&build.pool);
    clf_arena_free(&build.source_pool);
    clf_arena_free(&out.pool);
}

static void a_stage_must_give_just_what_its_template_takes(void **state)
{
    (void)state;
    assert_stage_starts("", NULL, "#define ROW_SCALE 2\n");
    assert_stage_starts("w", NULL, "#error \"sum_taps.cl needs w\"\n");
    assert_stage_starts("ROW_SCALE", NULL, "#error \"sum_taps.cl needs ROW_SCALE\"\n");
    assert_stage_starts("row_shift", NULL, "#error \"sum_taps.cl needs row_shift\"\n");
    assert_stage_starts("", "v", "#error \"sum_taps.cl does not take v\"\n");
    assert_stage_starts("", "SPARE", "#error \"sum_taps.cl does not take SPARE\"\n");
    assert_stage_starts("", "spare", "#error \"sum_taps.cl does not take spare\"\n");
}

static bool declares(const char *line)
{
    const span word = clf_first_word(line, strchr(line, '\n'));
    return *line == '#' && (span_is(word, "operands") || span_is(word, "constants") ||
                            span_is(word, "arguments") || span_is(word, "uses"));
}

/* By a line that is no comment or declaration. A loop may supply a name's last digit. */
static bool is_used(const char *source, span name)
{
    char stem[64];
    (void)snprintf(stem, sizeof stem, "%.*s", SPAN_ARGUMENTS(name));
    const size_t last = strlen(stem) - 1;
    if (is_digit(stem[last]))
        stem[last] = '\0';
    for (const char *line = source; *line; line = strchr(line, '\n') + 1) {
        const char *found = strstr(line, stem);
        if (!declares(line) && line[strspn(line, " ")] != '/' && found &&
            found < strchr(line, '\n'))
            return true;
    }
    return false;
}

/* The files that the prefix brings also declare what they offer to others. */
static void assert_all_used(const embedded_file *file, const char *line)
{
    if (strncmp(file->name, "access/", 7) == 0 || strncmp(file->name, "lib/", 4) == 0)
        return;
    for (const char *at = strchr(line, ' '); *(at += strspn(at, " []")) != '\n' && *at != '/';) {
        const span name = {at, at + strcspn(at, " ]\n")};
        if (*at >= '$' && *at != '+' && !is_digit(*at) && !is_used(file->source, name))
            fail_msg("%s takes %.*s, but does not use it", file->name, SPAN_ARGUMENTS(name));
        at = name.end;
    }
}

static void every_template_opens_with_what_it_takes_and_uses_it(void **state)
{
    (void)state;
    for (const embedded_file *file = clf_embedded_templates; file->name; file++) {
        const char *line = file->source;
        while (strncmp(line, "// ", 3) == 0 || strncmp(line, "//\n", 3) == 0)
            line = strchr(line, '\n') + 1;
        /* address.cl is built as it stands, and its kernel's parameters are all that it takes. */
        if (line == file->source || (!declares(line) && strcmp(file->name, "address.cl") != 0))
            fail_msg("%s does not open with a comment and then declarations", file->name);
        for (; *line; line = strchr(line, '\n') + 1)
            if (declares(line))
                assert_all_used(file, line);
    }
}

static void assert_no_errors(const clf_spec_params *params, const plan_options *options)
{
    clf_spec *spec;
    clf_spec_info info = {.size = sizeof info};
    ASSERT_OK(clf_spec_load(params, &spec, &error));
    ASSERT_OK(clf_spec_describe(spec, &info, &error));
    schedule planned = plan_for((clf_graph *)info.graph, options);
    for (int i = 0; i < planned.program_count; i++)
        if (strncmp(planned.programs[i].source, "#error", 6) == 0)
            fail_msg("%s: %.200s", params->path, planned.programs[i].source);
    clf_arena_free(&planned.pool);
    clf_spec_release(spec);
}

static void assert_folder_has_no_errors(const char *folder, const plan_options *options)
{
    arena pool = {0};
    path_info *entries;
    size_t count;
    ASSERT_OK(clf_folder_list(folder, &pool, &entries, &count, &error));
    assert_true(count > 0);
    for (size_t i = 0; i < count; i++) {
        const scratch_path path = scratch_join(folder, entries[i].name);
        if (!strstr(entries[i].name, ".json"))
            continue;
        assert_no_errors(CLF_SPEC(.path = path.text), options);
        assert_no_errors(CLF_SPEC(.path = path.text, .dtype = "f16", .layout = "nhwc"), options);
    }
    clf_arena_free(&pool);
}

static void the_lowerings_agree_with_their_templates_on_every_device(void **state)
{
    (void)state;
    static const char *const folders[] = {"tests/cases",
                                          "tests/small",
                                          "tests/nvidia",
                                          "tools/workloads/attention",
                                          "tools/workloads/fused",
                                          "tools/workloads/gradients",
                                          "tools/workloads/models",
                                          "tools/workloads/more"};
    plan_options devices[] = {options_of_h100(), options_of_h100(), options_of_cpu()};
    devices[1].core = devices[1].core->fallback;
    for (int i = 0; i < COUNT_OF(folders); i++)
        for (int j = 0; j < COUNT_OF(devices); j++)
            assert_folder_has_no_errors(folders[i], &devices[j]);
}

static int lines_of_a_map(int64_t size, plan_options options)
{
    clf_graph *graph = new_graph();
    ADD_MAP(graph, "relu(x)", ADD_INPUT(graph, CLF_SHAPE(size)));
    schedule planned = plan_for(graph, &options);
    int lines = 0;
    for (const char *at = planned.programs[0].source; *at; at++)
        lines += *at == '\n';
    clf_arena_free(&planned.pool);
    clf_graph_release(graph);
    return lines;
}

static void a_trivial_map_is_short(void **state)
{
    (void)state;
    assert_in_range(lines_of_a_map(1024, options_of_cpu()), 20, 70);
    assert_in_range(lines_of_a_map(1024, options_of_h100()), 20, 80);
    assert_in_range(lines_of_a_map(1001, options_of_cpu()), 20, 99);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_mean_what_they_do_in_c),
        cmocka_unit_test(directives_choose_and_repeat_lines),
        cmocka_unit_test(mistakes_become_errors),
        cmocka_unit_test(only_what_the_kernel_reaches_is_sent),
        cmocka_unit_test(macros_are_worked_out_where_that_keeps_their_type),
        cmocka_unit_test(a_stage_must_give_just_what_its_template_takes),
        cmocka_unit_test(every_template_opens_with_what_it_takes_and_uses_it),
        cmocka_unit_test(the_lowerings_agree_with_their_templates_on_every_device),
        cmocka_unit_test(a_trivial_map_is_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
