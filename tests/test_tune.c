/* Tuning: what it refuses, what it keeps, and who then uses it. Nothing here depends on speed: the
 * template is broken for all candidates but the one that is to win. */
#include "support/compare.h"
#include "support/planning.h"
#include "support/specs.h"
#include "support/tensors.h"

#include "backend/clblast/clblast.h"
#include "base/path.h"
#include "runtime/plan.h"
#include "stage/templates.h"
#include "tune/race.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RECORD "clfuse tuning 1"
#define PRODUCT_KEY "12cf8e77bb0ddb24c523ec61fe6f66fa"

enum { ROWS = 40, COLUMNS = 24, DEPTH = 20, MOST_REPORTS = 8 };

typedef struct reports {
    int count;
    clf_candidate told[MOST_REPORTS];
    char names[MOST_REPORTS][64], reasons[MOST_REPORTS][sizeof(clf_error)];
} reports;

static void keep_report(const clf_candidate *tried, void *user)
{
    reports *seen = user;
    const int at = seen->count++;
    assert_true(at < MOST_REPORTS);
    seen->told[at] = *tried;
    (void)snprintf(seen->names[at], sizeof *seen->names, "%s", tried->name);
    (void)snprintf(seen->reasons[at], sizeof *seen->reasons, "%s", tried->reason);
}

static clf_graph *product_graph(void)
{
    clf_graph *graph = new_graph();
    const clf_value a = ADD_INPUT(graph, CLF_SHAPE(ROWS, DEPTH), .storage = CLF_BUFFER);
    const clf_value b = ADD_INPUT(graph, CLF_SHAPE(DEPTH, COLUMNS), .storage = CLF_BUFFER);
    add_output(graph, ADD_OP(graph, "matmul", CLF_INPUTS(a, b), .storage = CLF_BUFFER));
    return graph;
}

/* Takes over the graph. */
static clf_plan *plan_of(clf_context *context, clf_graph *graph)
{
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(context, graph, NULL, &plan, &error));
    clf_graph_release(graph);
    return plan;
}

static void assert_kernel(clf_plan *plan, const char *name)
{
    clf_launch_info info = {.size = sizeof info};
    ASSERT_OK(clf_plan_launch(plan, 0, &info, &error));
    assert_holds(info.kernel, name);
}

static void assert_new_plan_takes(clf_context *context, const char *name)
{
    clf_plan *plan = plan_of(context, product_graph());
    assert_kernel(plan, name);
    clf_plan_release(plan);
}

static clf_context *with_two_units(clf_context *context)
{
    context->session->limits.compute_units = 2;
    return context;
}

/* The small work-groups leave the same three tiles on every device, and the count of compute units
 * decides their order. */
#define SMALL_TILES(...) \
    with_two_units(      \
        open_context(CLF_CONTEXT(.core = CLF_CORE_PORTABLE, .max_work_group = 64, __VA_ARGS__)))
#define FIRST "portable 32x32x16"
#define SECOND "portable 16x32x8"
#define THIRD "portable 4x4x4"

/* Writes the library's templates, with `damage` after the portable core's epilogue. */
static scratch_path write_templates(const char *parent, const char *damage)
{
    const scratch_path folder = scratch_join(parent, "templates");
    for (const embedded_file *file = clf_embedded_templates; file->name; file++) {
        scratch_path inner = scratch_join(folder.text, file->name);
        *strrchr(inner.text, '/') = '\0';
        ASSERT_OK(clf_folder_create(inner.text, ACCESS_NORMAL, &error));
        const bool damaged = strcmp(file->name, "portable/product.cl") == 0;
        const char *rest = damaged ? strstr(file->source, "STORE(at") : file->source;
        assert_non_null(rest);
        text source = {0};
        clf_text_format(&source, "%.*s%s%s", (int)(rest - file->source), file->source,
                        damaged ? damage : "", rest);
        write_bytes(folder.text, file->name, source.data, source.length);
        clf_text_free(&source);
    }
    return folder;
}

static void put_record(clf_context *context, const char *record)
{
    ASSERT_OK(clf_record_put(context->session, RECORD, record, strlen(record), &error));
}

static void assert_record(clf_context *context, const char *wanted)
{
    arena pool = {0};
    const char *record = clf_record_get(context->session, RECORD, &pool);
    assert_non_null(record);
    assert_string_equal(record, wanted);
    clf_arena_free(&pool);
}

static void only_a_right_candidate_wins_and_is_used_from_then_on(void **state)
{
    const scratch_path templates = write_templates(
        *state, "\n#if a_TILE == 32\nvalue += 1;\n#elif a_TILE == 16\n#error unfit\n#endif\n");
    clf_context *context = SMALL_TILES(.cache_dir = *state, .templates_dir = templates.text);
    float *zeros = test_calloc((size_t)ROWS * COLUMNS, sizeof(float)), got[ROWS * COLUMNS];
    clf_tensor *a = TENSOR(context, zeros, CLF_SHAPE(ROWS, DEPTH), .storage = CLF_BUFFER);
    clf_tensor *b = TENSOR(context, zeros, CLF_SHAPE(DEPTH, COLUMNS), .storage = CLF_BUFFER);
    clf_tensor *y = TENSOR(context, NULL, CLF_SHAPE(ROWS, COLUMNS), .storage = CLF_BUFFER);
    ASSERT_OK(clf_matmul(context, CLF_MATMUL(.a = a, .b = b, .y = y), &error));
    ASSERT_OK(clf_tensor_read(y, CLF_F32, got, (size_t)ROWS * COLUMNS, &error));
    assert_true(got[0] == 1);

    clf_plan *plan = plan_of(context, product_graph());
    ASSERT_OK(clf_plan_bind(plan, 1, a, &error));
    ASSERT_OK(clf_plan_bind(plan, 3, y, &error));
    assert_kernel(plan, FIRST);
    static reports seen;
    ASSERT_OK(clf_plan_tune(plan, CLF_TUNE(.report = keep_report, .user = &seen), &error));
    assert_int_equal(seen.count, 3);
    const char *const names[] = {FIRST, SECOND, THIRD}, *reasons[] = {"but should be", "unfit", ""};
    const clf_verdict verdicts[] = {CLF_VERDICT_WRONG, CLF_VERDICT_FAILED, CLF_VERDICT_RIGHT};
    for (int i = 0; i < 3; i++) {
        assert_string_equal(seen.names[i], names[i]);
        assert_holds(seen.reasons[i], reasons[i]);
        assert_int_equal(seen.told[i].verdict, verdicts[i]);
        assert_int_equal(seen.told[i].is_default, i == 0);
        assert_int_equal(seen.told[i].is_winner, i == 2);
        assert_int_equal(seen.told[i].time_us > 0, i == 2);
    }
    ASSERT_VALUES(a, zeros);
    ASSERT_VALUES(y, got);
    assert_record(context, RECORD "\n" PRODUCT_KEY " " THIRD "\n");

    assert_kernel(plan, THIRD);
    ASSERT_OK(clf_matmul(context, CLF_MATMUL(.a = a, .b = b, .y = y), &error));
    ASSERT_VALUES(y, zeros);
    const uint64_t plans = stats_of(context).plans;
    ASSERT_OK(clf_matmul(context, CLF_MATMUL(.a = a, .b = b, .y = y), &error));
    assert_int_equal(stats_of(context).plans, plans);
    clf_context *later = SMALL_TILES(.cache_dir = *state);
    assert_new_plan_takes(later, THIRD);

    /* A narrower search does not lose the winner. */
    seen.count = 0;
    ASSERT_OK(clf_plan_tune(plan, CLF_TUNE(.candidates = 1, .report = keep_report, .user = &seen),
                            &error));
    assert_int_equal(seen.count, 2);
    assert_kernel(plan, THIRD);
    clf_context_release(later);
    clf_plan_release(plan);
    RELEASE(a, b, y);
    test_free(zeros);
    clf_context_release(context);
}

static void nothing_is_kept_if_no_candidate_is_right(void **state)
{
    /* One element is never written. */
    const scratch_path templates = write_templates(*state, "if (at[0] != 17 || at[1] != 4)\n");
    clf_context *context = SMALL_TILES(.cache_dir = *state, .templates_dir = templates.text);
    clf_plan *plan = plan_of(context, product_graph());
    static reports seen;
    ASSERT_OK(clf_plan_tune(plan, CLF_TUNE(.candidates = 2, .report = keep_report, .user = &seen),
                            &error));
    assert_int_equal(seen.count, 2);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(seen.told[i].verdict, CLF_VERDICT_WRONG);
        assert_false(seen.told[i].is_winner);
        assert_holds(seen.reasons[i], "element 412 ");
    }
    arena pool = {0};
    assert_null(clf_record_get(context->session, RECORD, &pool));
    clf_arena_free(&pool);
    clf_plan_release(plan);
    clf_context_release(context);
}

/* The products read a view of a result that would be all NaN, a constant and a scalar. */
static clf_graph *graph_of_three_products(void)
{
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(DEPTH, ROWS), .dtype = CLF_F16);
    const clf_value w =
        ADD_INPUT(graph, CLF_SHAPE(DEPTH, COLUMNS), .dtype = CLF_F16, .constant = true);
    const clf_value variance = ADD_INPUT(graph, CLF_SHAPE(COLUMNS), .dtype = CLF_F16);
    const clf_value gain = add_scalar(graph), spoilt = ADD_MAP(graph, "log(-1 - x * x)", x);
    const clf_value a =
        ADD_OP(graph, "transpose", CLF_INPUTS(spoilt), CLF_ATTRS(CLF_NUMBERS("perm", 1, 0)));
    for (int i = 0; i < 3; i++) {
        const clf_value p = ADD_OP(graph, "matmul", CLF_INPUTS(a, w));
        add_output(graph, ADD_MAP(graph, "p * g / sqrt(v)", p, gain, variance));
    }
    return graph;
}

static void each_choice_of_a_graph_is_checked_once_on_sound_data(void **state)
{
    const scratch_path templates =
        write_templates(*state, "\n#if a_TILE == 32\nvalue *= 1.05f;\n#endif\n");
    clf_context *context =
        SMALL_TILES(.cache_dir = "", .templates_dir = templates.text, .max_image = 8);
    for (clf_storage storage = CLF_BUFFER; storage <= CLF_IMAGE; storage++) {
        if (storage == CLF_IMAGE && !context->session->limits.max_image_width)
            break;
        clf_graph *graph = graph_of_three_products();
        clf_plan *plan;
        ASSERT_OK(clf_plan_create(context, graph, CLF_PLAN(.storage = storage), &plan, &error));
        clf_graph_release(graph);
        static reports seen;
        seen.count = 0;
        ASSERT_OK(clf_plan_tune(
            plan, CLF_TUNE(.candidates = 2, .report = keep_report, .user = &seen), &error));
        assert_int_equal(seen.count, 2);
        assert_int_equal(seen.told[0].uses, 3);
        assert_int_equal(seen.told[0].verdict, CLF_VERDICT_WRONG);
        assert_true(seen.told[1].is_winner);
        clf_plan_release(plan);
    }
    clf_context_release(context);
}

#define TIMED(low, median, high)                        \
    {                                                   \
        .times = {(low), (median), (high)}, .rounds = 3 \
    }
#define WINNER(...) \
    clf_race_winner((const entrant[]){__VA_ARGS__}, (int)CLF_COUNT(entrant, __VA_ARGS__))

static void the_default_stays_unless_it_is_beaten_beyond_the_noise(void **state)
{
    (void)state;
    assert_int_equal(WINNER(TIMED(100, 101, 102), TIMED(90, 91, 92), TIMED(80, 81, 95)), 2);
    assert_int_equal(WINNER(TIMED(100, 110, 120), TIMED(90, 95, 105)), 0);
    assert_int_equal(WINNER(TIMED(100, 100, 100), TIMED(99, 99, 99)), 0);
    assert_int_equal(WINNER(TIMED(100, 100, 100), {.verdict = CLF_VERDICT_WRONG}), 0);
    assert_int_equal(WINNER({.verdict = CLF_VERDICT_FAILED}, TIMED(900, 900, 900)), 1);
}

/* Users hold records like this one, so it must stay readable as it is. */
#define SAMPLE_OF_VERSION_1                                     \
    "clfuse tuning 1\n"                                         \
    "00000000000000010000000000000002 wgmma 128x256 in turns\n" \
    "12cf8e77bb0ddb24c523ec61fe6f66fa a kernel of the future\n" \
    "12cf8e77bb0ddb24c523ec61fe6f66fa portable 16x32x8\n"       \
    "12cf8e77bb0ddb24c523ec61fe6f66fa portable 4x4x4\n"

static void a_record_gives_the_first_name_that_is_known(void **state)
{
    const char *const cases[][2] = {{SAMPLE_OF_VERSION_1, SECOND},
                                    {"clfuse tuning 2\n" PRODUCT_KEY " " SECOND "\n", FIRST},
                                    {RECORD "\n\nnonsense\n" PRODUCT_KEY "\n" PRODUCT_KEY
                                            " " FIRST FIRST FIRST FIRST "\n" PRODUCT_KEY " " THIRD,
                                     THIRD}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        clf_context *context = SMALL_TILES(.cache_dir = *state);
        clf_context *shipped = SMALL_TILES(.cache_dir = "", .shipped_cache_dir = *state);
        put_record(context, cases[i][0]);
        assert_new_plan_takes(context, cases[i][1]);
        assert_new_plan_takes(shipped, cases[i][1]);
        clf_context_release(context);
        clf_context_release(shipped);
    }
}

static clf_status add_winner(clf_context *context, uint64_t key, choice_name name, clf_error *error)
{
    return clf_winners_add(&context->winners, context->session,
                           (winner_list){&(tuned_choice){{.low = key}, name}, 1}, error);
}

static void contexts_merge_their_winners(void **state)
{
    clf_context *one = SMALL_TILES(.cache_dir = *state), *other = SMALL_TILES(.cache_dir = *state);
    assert_new_plan_takes(one, FIRST);
    ASSERT_OK(add_winner(other, 1, (choice_name){"a"}, &error));
    ASSERT_OK(add_winner(one, 2, (choice_name){"b"}, &error));
    ASSERT_OK(add_winner(other, 1, (choice_name){"c"}, &error));
    ASSERT_OK(add_winner(one, 1, (choice_name){"a"}, &error));
    assert_record(other, RECORD "\n00000000000000000000000000000001 a\n"
                                "00000000000000000000000000000001 c\n"
                                "00000000000000000000000000000002 b\n");
    clf_context_release(one);
    clf_context_release(other);
}

enum { THREADS = 4, ADDED_BY_EACH = 8 };

typedef struct worker {
    pthread_t thread;
    clf_context *context;
    const clf_graph *graph;
    uint64_t first_key;
    int failures;
} worker;

static void *plan_and_add(void *argument)
{
    worker *self = argument;
    for (uint64_t i = 0; i < ADDED_BY_EACH; i++) {
        clf_plan *plan;
        size_t launches;
        self->failures += clf_plan_create(self->context, self->graph, NULL, &plan, NULL) ||
                          clf_plan_launch_count(plan, &launches, NULL) ||
                          add_winner(self->context, self->first_key + i, (choice_name){"a"}, NULL);
        clf_plan_release(plan);
    }
    return NULL;
}

static void threads_of_one_context_lose_no_winner(void **state)
{
    clf_context *context = SMALL_TILES(.cache_dir = *state);
    clf_context *later = SMALL_TILES(.cache_dir = *state);
    clf_graph *graph = product_graph();
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] =
            (worker){.context = context, .graph = graph, .first_key = (uint64_t)i * ADDED_BY_EACH};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, plan_and_add, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
        assert_int_equal(workers[i].failures, 0);
    }
    winner_list recorded;
    ASSERT_OK(clf_winners_get(&later->winners, later->session, &recorded, &error));
    assert_int_equal(recorded.count, THREADS * ADDED_BY_EACH);
    clf_graph_release(graph);
    clf_context_release(later);
    clf_context_release(context);
}

static void bad_arguments_and_folders_are_named(void **state)
{
    ASSERT_FAILS(clf_plan_tune(NULL, NULL, &error), CLF_INVALID, "plan is NULL");
    const scratch_path file = write_bytes(*state, "file", "", 0);
    clf_context *context = SMALL_TILES(.cache_dir = file.text);
    clf_plan *plan = plan_of(context, product_graph());
    ASSERT_FAILS(clf_plan_tune(plan, &(clf_tune_params){0}, &error), CLF_INVALID, "size");
    ASSERT_FAILS(clf_plan_tune(plan, CLF_TUNE(.candidates = 2), &error), CLF_FILE_ERROR, file.text);
    clf_plan_release(plan);
    clf_context_release(context);
}

/* Takes over the graph. */
static void assert_key(clf_graph *graph, plan_options options, const char *wanted)
{
    schedule planned = plan_for(graph, &options);
    assert_true(planned.choice_count > 0);
    char key[33];
    (void)snprintf(key, sizeof key, "%016" PRIx64 "%016" PRIx64, planned.choices->taken.key.high,
                   planned.choices->taken.key.low);
    assert_string_equal(key, wanted);
    clf_arena_free(&planned.pool);
    clf_graph_release(graph);
}

static clf_graph *conv_graph(void)
{
    clf_graph *graph = new_graph();
    const clf_value x =
        ADD_INPUT(graph, CLF_SHAPE(2, 64, 56, 56), .dtype = CLF_F16, .layout = CLF_NHWC);
    const clf_value w =
        ADD_INPUT(graph, CLF_SHAPE(128, 64, 3, 3), .dtype = CLF_F16, .constant = true);
    ADD_MAP(graph, "relu(x)", ADD_OP(graph, "conv", CLF_INPUTS(x, w)));
    return graph;
}

/* A change to any of these orphans the records that users hold. */
static void keys_stay_as_records_hold_them(void **state)
{
    (void)state;
    plan_options with_clblast = options_of_phone();
    with_clblast.library = &clf_backend_clblast;
    assert_key(product_graph(), options_of_phone(), PRODUCT_KEY);
    assert_key(product_graph(), with_clblast, "ba42dc4d591ffdd6c6d7f5bed0b54ae2");
    assert_key(conv_graph(), options_of_phone(), "9030b0981e46bf2f471682ffb25e4040");
    assert_key(conv_graph(), options_of_h100(), "75ba48ceca170b387f1b90519c1f9d86");
}

static clf_graph *two_products(void)
{
    clf_graph *graph = new_graph();
    const clf_value a = ADD_INPUT(graph, CLF_SHAPE(ROWS, DEPTH), .storage = CLF_BUFFER),
                    b = ADD_INPUT(graph, CLF_SHAPE(DEPTH, DEPTH), .storage = CLF_BUFFER);
    add_output(graph,
               ADD_OP(graph, "matmul", CLF_INPUTS(ADD_OP(graph, "matmul", CLF_INPUTS(a, b)), b)));
    return graph;
}

static void images_are_tried_and_used_only_if_they_are_right(void **state)
{
    const scratch_path templates =
        write_templates(*state, "\n#ifdef a_HAS_TEXELS\nvalue += 1;\n#endif\n");
    clf_context *context = SMALL_TILES(.cache_dir = *state, .templates_dir = templates.text);
    clf_plan *plan = plan_of(context, two_products());
    reports seen = {0};
    ASSERT_OK(clf_plan_tune(plan, CLF_TUNE(.candidates = 1, .report = keep_report, .user = &seen),
                            &error));
    assert_int_equal(seen.count, 2);
    assert_string_equal(seen.names[1], "images");
    assert_true(seen.told[0].is_winner && seen.told[1].verdict == CLF_VERDICT_WRONG);
    ASSERT_OK(clf_plan_compile(plan, &error));
    assert_int_equal(stats_of(context).images, 0);

    tuned_choice images = clf_storage_choice(plan, CLF_IMAGE);
    assert_int_equal(images.key.low, UINT64_C(0x8c06377acab77077)); /* Records hold it. */
    clf_plan_release(plan);
    ASSERT_OK(
        clf_winners_add(&context->winners, context->session, (winner_list){&images, 1}, &error));
    plan = plan_of(context, two_products());
    ASSERT_OK(clf_plan_compile(plan, &error));
    assert_int_equal(stats_of(context).images, 1);
    clf_plan_release(plan);
    clf_context_release(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_stay_as_records_hold_them),
        cmocka_unit_test(the_default_stays_unless_it_is_beaten_beyond_the_noise),
        SCRATCH_TEST(a_record_gives_the_first_name_that_is_known),
        SCRATCH_TEST(contexts_merge_their_winners),
        SCRATCH_TEST(threads_of_one_context_lose_no_winner),
        SCRATCH_TEST(only_a_right_candidate_wins_and_is_used_from_then_on),
        SCRATCH_TEST(nothing_is_kept_if_no_candidate_is_right),
        SCRATCH_TEST(each_choice_of_a_graph_is_checked_once_on_sound_data),
        SCRATCH_TEST(images_are_tried_and_used_only_if_they_are_right),
        SCRATCH_TEST(bad_arguments_and_folders_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
