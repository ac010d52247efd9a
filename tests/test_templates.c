/* Users' templates, compared with the same work done by the library's own ops on the host. */
#include "base/file.h"
#include "ops/template.h"
#include "reference/reference.h"
#include "support/tensors.h"
#include "support/variants.h"

#include <stdlib.h>
#include <string.h>

#define TEMPLATE(body)                                            \
    "//PREFIX\nKERNEL mine(\n//ARGS\n)\n{\nEACH_ELEMENT {\n" body \
    "\n}\n//BINOP\nSTORE(at, value);\n}\n"

/* Gives the inputs of `graph`, and of its twin with the same first values, equal contents. */
static void fill_inputs(clf_plan *plan, const clf_graph *twin, host_tensor *values)
{
    random_source random = random_start(0);
    for (clf_value i = 1; i < twin->value_count && twin->values[i].kind == VALUE_INPUT; i++) {
        const int64_t count = clf_shape_count(&twin->values[i].shape);
        ASSERT_OK(
            clf_host_create(&twin->values[i].shape, twin->values[i].dtype, &values[i], &error));
        for (int64_t j = 0; j < count; j++)
            clf_host_set(&values[i], j, random_real(&random, -4, 4));
        clf_tensor *tensor = NULL;
        ASSERT_OK(clf_plan_tensor(plan, i, &tensor, &error));
        ASSERT_OK(clf_tensor_write(tensor, computed_type(values[i].dtype), values[i].data,
                                   (size_t)count, &error));
    }
}

static compare_counts count_launches(clf_plan *plan)
{
    compare_counts counts = {0};
    ASSERT_OK(clf_plan_launch_count(plan, &counts.launches, &error));
    for (size_t i = 0; i < counts.launches; i++) {
        clf_launch_info info = {.size = sizeof info};
        ASSERT_OK(clf_plan_launch(plan, i, &info, &error));
        counts.programs = info.program < counts.programs ? counts.programs : info.program + 1;
    }
    return counts;
}

/* Runs `graph` on the device and `twin` on the host, compares their last values, and releases both.
 */
static compare_counts compare_with_twin(context_kind context, clf_graph *graph, clf_graph *twin)
{
    const clf_value result = add_output(graph, graph->value_count - 1);
    const clf_value wanted = add_output(twin, twin->value_count - 1);
    clf_plan *plan = NULL;
    host_tensor values[32] = {0}, got;
    ASSERT_OK(clf_plan_create(test_context(context), graph, NULL, &plan, &error));
    fill_inputs(plan, twin, values);
    ASSERT_OK(clf_reference_graph(twin, values, &error));

    clf_tensor *tensor = NULL;
    ASSERT_OK(clf_host_create(&values[wanted].shape, CLF_F32, &got, &error));
    ASSERT_OK(clf_plan_run(plan, NULL, &error));
    ASSERT_OK(clf_plan_tensor(plan, result, &tensor, &error));
    ASSERT_OK(
        clf_tensor_read(tensor, CLF_F32, got.data, (size_t)clf_shape_count(&got.shape), &error));
    const difference apart = clf_difference_of(&got, &values[wanted]);
    if (!clf_difference_within(&apart, clf_default_tolerance(graph, CLF_MATH_EXACT, CLF_F32)))
        fail_msg("element %ld is %g, not %g", (long)apart.worst, apart.worst_got.real,
                 apart.worst_want.real);

    const compare_counts counts = count_launches(plan);
    for (clf_value i = 0; i < twin->value_count; i++)
        clf_host_free(&values[i]);
    clf_host_free(&got);
    clf_plan_release(plan);
    clf_graph_release(graph);
    clf_graph_release(twin);
    return counts;
}

static void add_epilogue(clf_graph *graph, const variant *how, const char *expression,
                         clf_value value)
{
    ADD_OP(graph, "map", CLF_INPUTS(value), CLF_ATTRS(CLF_TEXT("expr", expression)),
           .storage = how->storage, .dtype = how->dtype);
}

static compare_counts check_sharpen(const variant *how, const int64_t *dims)
{
    clf_graph *graph = new_graph(), *twin = new_graph();
    const clf_value x = add_variant_input(graph, how, 4, dims);
    const clf_attr attrs[] = {CLF_TEXT("file", "docs/examples/sharpen.cl"),
                              integers_attr("shape", dims, 4),
                              CLF_TEXT("reads", "[i0, i1, i2+-1, i3+-1]")};
    add_epilogue(graph, how, "relu(s)",
                 ADD_OP(graph, "template", CLF_INPUTS(x), .attrs = attrs, .attr_count = 3));

    add_variant_input(twin, how, 4, dims);
    const clf_value padded =
        ADD_OP(twin, "pad", CLF_INPUTS(x),
               CLF_ATTRS(CLF_NUMBERS("pad", 0, 0, 1, 1, 0, 0, 1, 1), CLF_TEXT("mode", "edge")));
    clf_value beside[4];
    for (int i = 0; i < 4; i++) {
        const int top = i < 2 ? 2 * i : 1, left = i < 2 ? 1 : 2 * (i - 2);
        beside[i] =
            ADD_OP(twin, "pad", CLF_INPUTS(padded),
                   CLF_ATTRS(CLF_NUMBERS("pad", 0, 0, -top, -left, 0, 0, top - 2, left - 2)));
    }
    ADD_MAP(twin, "relu(5 * x - a - b - c - d)", x, beside[0], beside[1], beside[2], beside[3]);
    return compare_with_twin(how->context, graph, twin);
}

static compare_counts check_distance(const variant *how, int64_t rows, int64_t length)
{
    clf_graph *graph = new_graph(), *twin = new_graph();
    const int64_t dims[] = {rows, length};
    const clf_value points = add_variant_input(graph, how, 2, dims);
    const clf_value centre = add_variant_input(graph, how, 1, &length);
    add_epilogue(graph, how, "sqrt(squared)",
                 ADD_OP(graph, "template", CLF_INPUTS(points, centre), .dtype = CLF_F32,
                        CLF_ATTRS(CLF_TEXT("file", "docs/examples/distance.cl"),
                                  CLF_NUMBERS("shape", (double)rows),
                                  CLF_TEXT("reads", "[i0, *], [*]"), CLF_NUMBERS("team", 128))));

    add_variant_input(twin, how, 2, dims);
    add_variant_input(twin, how, 1, &length);
    const clf_value squares = ADD_OP(twin, "map", CLF_INPUTS(points, centre), .dtype = CLF_F32,
                                     CLF_ATTRS(CLF_TEXT("expr", "(p - c) * (p - c)")));
    add_epilogue(twin, how, "sqrt(squared)",
                 ADD_OP(twin, "reduce", CLF_INPUTS(squares),
                        CLF_ATTRS(CLF_TEXT("kind", "sum"), CLF_NUMBERS("axes", 1))));
    return compare_with_twin(how->context, graph, twin);
}

static void the_stencil_runs_in_any_type_and_storage(void **state)
{
    (void)state;
    random_source random = random_start(1);
    for (int round = 0; round < test_rounds(4); round++) {
        const variant how = random_variant(&random, round);
        int64_t dims[] = {random_integer(&random, 1, 2), random_integer(&random, 1, 9),
                          random_integer(&random, 1, 40), 0};
        dims[3] = how.elements / dims[0] / dims[1] / dims[2] + 1;
        const compare_counts counts = check_sharpen(&how, dims);
        if (round % 4 < 2)
            assert_int_equal(counts.launches, 1);
    }
}

static void the_stencil_runs_on_hundreds_of_tiles_with_one_program(void **state)
{
    (void)state;
    const variant how = {.context = CONTEXT_ALL_LIMITS, .dtype = CLF_F16, .storage = CLF_IMAGE};
    assert_int_equal(check_sharpen(&how, (int64_t[]){1, 3, 200, 300}).programs, 1);
}

static void the_reduction_runs_in_any_type_and_storage(void **state)
{
    (void)state;
    random_source random = random_start(2);
    for (int round = 0; round < test_rounds(4); round++) {
        const variant how = random_variant(&random, round);
        const int64_t rows = random_integer(&random, 5, 60);
        check_distance(&how, rows, how.elements / rows);
    }
}

static void a_team_reads_rows_of_more_tiles_than_a_launch_takes(void **state)
{
    (void)state;
    const variant how = {.context = CONTEXT_ALL_PORTABLE, .dtype = CLF_F32, .storage = CLF_IMAGE};
    check_distance(&how, 6, 70001);
}

/* Compares a template over an i32 or float [rows, 5] with an expression of the same input. */
static void check_against_map(context_kind context, clf_dtype dtype, const char *source,
                              const char *reads, const char *expression)
{
    clf_graph *graph = new_graph(), *twin = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(3, 5), .dtype = dtype);
    ADD_OP(graph, "template", CLF_INPUTS(x),
           CLF_ATTRS(CLF_TEXT("source", source), CLF_NUMBERS("shape", 3, 5),
                     CLF_TEXT("reads", reads), CLF_NUMBERS("team", 8)));
    ADD_INPUT(twin, CLF_SHAPE(3, 5), .dtype = dtype);
    const clf_value top =
        ADD_OP(twin, "reduce", CLF_INPUTS(ADD_MAP(twin, "x", x)),
               CLF_ATTRS(CLF_TEXT("kind", "max"), CLF_NUMBERS("axes", 1), CLF_NUMBERS("keep", 1)));
    ADD_MAP(twin, expression, x, top);
    compare_with_twin(context, graph, twin);
}

static void reads_outside_give_zero_and_undeclared_ones_nan(void **state)
{
    (void)state;
    check_against_map(CONTEXT_DEFAULT, CLF_I32,
                      TEMPLATE("value = in0(at[0], at[1]) + in0(at[0], -1) + in0(at[0], SIZE(1));\n"
                               "if (value < 0) continue;\n"
                               "value = in0(at[0] + 1, at[1]);"),
                      "[i0, *]", "where(x < 0, x, sqrt(-1 - top * top))");
}

static void a_team_finds_a_maximum(void **state)
{
    (void)state;
    check_against_map(CONTEXT_PORTABLE, CLF_F32,
                      TEMPLATE("float top = -INFINITY;\n"
                               "for (idx j = TEAM_MEMBER; j < DIM(in0, 1); j += TEAM_SIZE)\n"
                               "    top = fmax(top, in0(at[0], j));\n"
                               "value = in0(at[0], at[1]) - TEAM_MAX(top);"),
                      "[i0, *]", "x - top");
}

/* Nothing in the text names in0, TEAM_MAX or SIZE_1 whole; and its own directives stay its own. */
static void pasted_names_and_the_users_directives_work(void **state)
{
    (void)state;
    check_against_map(
        CONTEXT_DEFAULT, CLF_F32,
        TEMPLATE("#define USER_JOIN(a, b) a##b\n"
                 "#if USER_UNDEFINED || SIZE(0) & 0\n#error ${wrong}\n#endif\n"
                 "const float own = USER_JOIN(i, n0)(at[0], \\\n\nat[1]);\n"
                 "value = 0 * USER_JOIN(TEAM_, MAX)(1.0f) + own * (USER_JOIN(SI, ZE)(1) /"
                 " USER_JOIN(SIZ, E)(1));"),
        "[i0, *]", "x + 0 * top");
}

static void a_byte_order_mark_and_crlf_change_nothing(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const char *const sources[] = {"//PREFIX\n//ARGS\n//BINOP\nSTORE",
                                   "\xEF\xBB\xBF//PREFIX\r\n//ARGS\r//BINOP\r\nSTORE"};
    for (int i = 0; i < 2; i++) {
        ADD_OP(graph, "template",
               CLF_ATTRS(CLF_TEXT("source", sources[i]), CLF_NUMBERS("shape", 1)));
        assert_string_equal(graph->nodes[i].settings.user->source, sources[0]);
    }
    clf_graph_release(graph);
}

static void a_template_needs_no_input_and_no_axis(void **state)
{
    (void)state;
    clf_graph *graph = new_graph(), *twin = new_graph();
    ADD_OP(graph, "template",
           CLF_ATTRS(CLF_TEXT("source", TEMPLATE("value = 2.5f;")), {.name = "shape"}));
    ADD_OP(twin, "map", CLF_ATTRS(CLF_TEXT("expr", "2.5")));
    compare_with_twin(CONTEXT_DEFAULT, graph, twin);
}

static void refuse(clf_attr origin, const char *reads, clf_status status, const char *message)
{
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(3, 5));
    const clf_attr attrs[] = {origin, CLF_TEXT("name", "mine.cl"), CLF_NUMBERS("shape", 3, 5),
                              CLF_TEXT("reads", reads)};
    clf_value y;
    ASSERT_FAILS(clf_graph_op(graph,
                              CLF_OP("template", CLF_INPUTS(x), .attrs = attrs, .attr_count = 4),
                              &y, &error),
                 status, message);
    clf_graph_release(graph);
}

static void faults_in_markers_and_reads_are_named(void **state)
{
    (void)state;
    static const struct {
        const char *source, *reads, *message;
    } faults[] = {
        {"", "[*, *]", "mine.cl:1: //PREFIX is missing"},
        {"//PREFIX\n// ARGS\n//BINOP\n", "[*, *]", "mine.cl:3: //ARGS is missing"},
        {"//PREFIX\nf(//ARGS\n)\n//BINOPS\n", "[*, *]", "mine.cl:4: //BINOP is missing"},
        {"//PREFIX\n//ARGS\n//BINOP\n}", "[*, *]", "mine.cl:3: STORE(at, value) is missing"},
        {TEMPLATE("//ARGS"), "[*, *]", "mine.cl:7: //ARGS is repeated; it is already on line 3"},
        {TEMPLATE(""), "", "for each of the 1 inputs"},
        {TEMPLATE(""), "[*, *], [*]", "for each of the 1 inputs"},
        {TEMPLATE(""), "[i0]", "lists 1 axes for input 0, but its shape is [3, 5]"},
        {TEMPLATE(""), "[*, *, *, *, *, *, *, *]", "lists 8 axes"},
        {TEMPLATE(""), "[i0, i2]", "names i2, but the result has rank 2"},
        {TEMPLATE(""), "[i0, j]", "column 6 must hold *, or an axis"},
        {TEMPLATE(""), "[i0, i1+1]", "column 8 must hold a comma or ]"},
        {TEMPLATE(""), "[i0, i1+-99999999999]", "column 10 must hold a halo"},
        {TEMPLATE(""), "[i0, i1", "column 8 must hold a comma or ]"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        refuse((clf_attr)CLF_TEXT("source", faults[i].source), faults[i].reads, CLF_INVALID,
               faults[i].message);
    refuse((clf_attr)CLF_TEXT("file", "docs/examples/absent.cl"), "[*, *]", CLF_FILE_ERROR,
           "absent.cl");
    refuse((clf_attr)CLF_NUMBERS("team", 1), "[*, *]", CLF_INVALID, "one of file and source");
}

static void a_compile_error_gives_the_users_file_and_line(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    add_output(graph,
               ADD_OP(graph, "template",
                      CLF_ATTRS(CLF_TEXT("source", TEMPLATE("value = 1;\nvalue = misspelt;")),
                                CLF_TEXT("name", "my \"own\".cl"), CLF_NUMBERS("shape", 4))));
    clf_plan *plan = NULL;
    ASSERT_OK(clf_plan_create(test_context(CONTEXT_DEFAULT), graph, NULL, &plan, &error));
    ASSERT_FAILS(clf_plan_compile(plan, &error), CLF_INVALID, "my _own_.cl:8:");
    clf_plan_release(plan);
    clf_graph_release(graph);
}

static void a_row_that_no_launch_can_take_is_refused(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, (int64_t)65 * 16384), .storage = CLF_BUFFER);
    add_output(graph, ADD_OP(graph, "template", CLF_INPUTS(x),
                             CLF_ATTRS(CLF_TEXT("source", TEMPLATE("")), CLF_NUMBERS("shape", 2),
                                       CLF_TEXT("reads", "[i0, *]"))));
    clf_plan *plan = NULL;
    ASSERT_OK(clf_plan_create(test_context(CONTEXT_SMALL_ALLOC), graph, NULL, &plan, &error));
    ASSERT_FAILS(clf_plan_compile(plan, &error), CLF_UNSUPPORTED, "template");
    clf_plan_release(plan);
    clf_graph_release(graph);
}

/* Its results are the channels in reverse times a scalar, and their running sums. */
static clf_graph *pixel_graph(clf_storage storage, clf_value *gain)
{
    static const char source[] =
        "//PREFIX\nKERNEL mine(\n//ARGS\n)\n{\nEACH_PIXEL {\n"
        "for (int c = 0; c < SIZE(1); c++) {\n"
        "value[c] = in1() * in0(at[0], SIZE(1) - 1 - c, at[2], at[3]);\n"
        "value1[c] = (c ? value1[c - 1] : 0) + in0(at[0], c, at[2], at[3]); }\n"
        "}\n//BINOP\nSTORE(at, value);\n}\n";
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(1, 3, 1, 2), .storage = storage);
    *gain = add_scalar(graph);
    const clf_value y =
        ADD_OP(graph, "template", CLF_INPUTS(x, *gain), .storage = storage,
               CLF_ATTRS(CLF_TEXT("source", source), CLF_NUMBERS("shape", 1, 3, 1, 2),
                         CLF_TEXT("reads", "[i0, i1, i2, i3], []"), CLF_NUMBERS("channel_axis", 1),
                         CLF_NUMBERS("results", 2)));
    add_output(graph, y + 1);
    add_output(graph, ADD_MAP(graph, "y + 1", y));
    return graph;
}

static void a_pixel_is_computed_at_once_with_a_scalar_and_two_results(void **state)
{
    (void)state;
    for (clf_storage storage = CLF_BUFFER; storage <= CLF_IMAGE; storage++) {
        clf_value gain;
        clf_graph *graph = pixel_graph(storage, &gain);
        clf_plan *plan;
        clf_tensor *x, *sums, *reversed;
        ASSERT_OK(clf_plan_create(test_context(CONTEXT_DEFAULT), graph, NULL, &plan, &error));
        ASSERT_OK(clf_plan_tensor(plan, 1, &x, &error));
        ASSERT_OK(clf_plan_tensor(plan, gain + 2, &sums, &error));
        ASSERT_OK(clf_plan_tensor(plan, gain + 3, &reversed, &error));
        ASSERT_OK(clf_tensor_write(x, CLF_F32, FLOATS(1, 2, 3, 4, 5, 6), 6, &error));
        for (int turn = 1; turn <= 2; turn++) {
            const float k = (float)turn;
            ASSERT_OK(clf_plan_set_scalar(plan, gain, k, &error));
            ASSERT_OK(clf_plan_run(plan, NULL, &error));
            ASSERT_VALUES(sums, FLOATS(1, 2, 4, 6, 9, 12));
            ASSERT_VALUES(reversed,
                          FLOATS(5 * k + 1, 6 * k + 1, 3 * k + 1, 4 * k + 1, k + 1, 2 * k + 1));
        }
        assert_true(storage == CLF_IMAGE || count_launches(plan).launches == 1);
        clf_plan_release(plan);
        clf_graph_release(graph);
    }
}

static void pixels_and_their_axis_go_together(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    clf_value y;
    ASSERT_FAILS(clf_graph_op(graph,
                              CLF_OP("template", CLF_ATTRS(CLF_TEXT("source", TEMPLATE("")),
                                                           CLF_NUMBERS("shape", 3),
                                                           CLF_NUMBERS("channel_axis", 0))),
                              &y, &error),
                 CLF_INVALID, "must have EACH_PIXEL");
    ASSERT_FAILS(
        clf_graph_op(graph,
                     CLF_OP("template",
                            CLF_ATTRS(CLF_TEXT("source", TEMPLATE("// EACH_PIXEL")),
                                      CLF_NUMBERS("shape", 17), CLF_NUMBERS("channel_axis", -1))),
                     &y, &error),
        CLF_INVALID, "at most 16 channels");
    clf_graph_release(graph);
}

static void the_manual_shows_the_examples_as_they_are(void **state)
{
    (void)state;
    const char *const paths[] = {"docs/examples/sharpen.cl", "docs/examples/sharpen.json",
                                 "docs/examples/distance.cl", "docs/examples/bilateral.cl"};
    arena pool = {0};
    char *manual = NULL, *example = NULL;
    ASSERT_OK(clf_file_read("docs/templates.md", 1 << 20, &pool, &manual, NULL, &error));
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        ASSERT_OK(clf_file_read(paths[i], 1 << 20, &pool, &example, NULL, &error));
        assert_non_null(strstr(manual, example));
    }
    clf_arena_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stencil_runs_in_any_type_and_storage),
        cmocka_unit_test(the_stencil_runs_on_hundreds_of_tiles_with_one_program),
        cmocka_unit_test(the_reduction_runs_in_any_type_and_storage),
        cmocka_unit_test(a_team_reads_rows_of_more_tiles_than_a_launch_takes),
        cmocka_unit_test(reads_outside_give_zero_and_undeclared_ones_nan),
        cmocka_unit_test(a_team_finds_a_maximum),
        cmocka_unit_test(pasted_names_and_the_users_directives_work),
        cmocka_unit_test(a_byte_order_mark_and_crlf_change_nothing),
        cmocka_unit_test(a_template_needs_no_input_and_no_axis),
        cmocka_unit_test(faults_in_markers_and_reads_are_named),
        cmocka_unit_test(a_compile_error_gives_the_users_file_and_line),
        cmocka_unit_test(a_row_that_no_launch_can_take_is_refused),
        cmocka_unit_test(a_pixel_is_computed_at_once_with_a_scalar_and_two_results),
        cmocka_unit_test(pixels_and_their_axis_go_together),
        cmocka_unit_test(the_manual_shows_the_examples_as_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
