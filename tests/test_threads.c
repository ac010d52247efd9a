/* Many threads on one context, and many contexts at once. Most telling under ThreadSanitizer. */
#include "base/error.h"
#include "runtime/context.h"
#include "support/compare.h"
#include "support/tensors.h"

#include <pthread.h>

enum { THREADS = 8, ROUNDS = 40, SIDE = 16, COUNT = SIDE * SIDE };

/* Workers return a status, since cmocka's assertions belong to the main thread. */
typedef struct worker {
    pthread_t thread;
    int number;
    clf_context *context; /* NULL for one of its own. */
    clf_tensor *weights;  /* Twice the identity; NULL with no context. */
    clf_plan *counter;    /* Run by all workers; may be NULL. */
    clf_status status;
    clf_error error;
} worker;

static clf_status make_weights(clf_context *context, clf_tensor **weights, clf_error *error)
{
    float values[COUNT] = {0};
    for (int i = 0; i < SIDE; i++)
        values[i * SIDE + i] = 2;
    TRY(clf_tensor_create(context, CLF_TENSOR(CLF_SHAPE(SIDE, SIDE), .constant = true), weights,
                          error));
    return clf_tensor_write(*weights, CLF_F32, values, COUNT, error);
}

static clf_status check_round(worker *self, int round, clf_tensor **tensors)
{
    clf_error *error = &self->error;
    for (int i = 0; i < 2; i++)
        TRY(clf_tensor_create(self->context, CLF_TENSOR(CLF_SHAPE(SIDE, SIDE)), &tensors[i],
                              error));
    clf_tensor *x = tensors[0], *y = tensors[1];
    float values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)(i + round);
    TRY(clf_tensor_write(x, CLF_F32, values, COUNT, error));
    const float shift = (float)self->number * 1000;
    TRY(clf_matmul(self->context,
                   CLF_MATMUL(.a = x, .b = self->weights, .y = y,
                              .epilogue = CLF_EXPR("acc + shift", {"shift", NULL, shift})),
                   error));
    TRY(clf_map(self->context, CLF_MAP(.y = y, .expr = CLF_EXPR("y + x", {"y", y, 0}, {"x", x, 0})),
                error));
    if (self->counter)
        TRY(clf_plan_run(self->counter, NULL, error));
    TRY(clf_tensor_read(y, CLF_F32, values, COUNT, error));
    for (int i = 0; i < COUNT; i++)
        if (values[i] != (float)(3 * (i + round)) + shift)
            return INVALID(error, "round %d: element %d is %d", round, i, (int)values[i]);
    return CLF_OK;
}

static clf_status check_rounds(worker *self)
{
    if (!self->context) {
        TRY(clf_context_create(NULL, &self->context, &self->error));
        TRY(make_weights(self->context, &self->weights, &self->error));
    }
    for (int round = 0; round < ROUNDS; round++) {
        clf_tensor *tensors[2] = {NULL, NULL};
        const clf_status status = check_round(self, round, tensors);
        release_tensors(tensors, 2);
        TRY(status);
    }
    return CLF_OK;
}

static void *work(void *argument)
{
    worker *self = argument;
    const bool shared = self->context != NULL;
    self->status = check_rounds(self);
    if (!shared) {
        clf_tensor_release(self->weights);
        clf_context_release(self->context);
    }
    return NULL;
}

static void run_workers(worker model, int count)
{
    worker workers[THREADS];
    for (int i = 0; i < count; i++) {
        workers[i] = model;
        workers[i].number = i;
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < count; i++)
        expect_ok(workers[i].status, &workers[i].error, "a worker", __FILE__, __LINE__);
}

/* Comes first, so that the threads also race to list the devices. */
static void contexts_run_side_by_side(void **state)
{
    (void)state;
    run_workers((worker){.context = NULL}, 4);
}

static void eight_threads_share_a_context_and_a_plan(void **state)
{
    (void)state;
    worker model = {.context = test_context(CONTEXT_DEFAULT)};
    ASSERT_OK(make_weights(model.context, &model.weights, &error));
    clf_graph *graph = new_graph();
    const clf_value count = ADD_INPUT(graph, CLF_SHAPE(1));
    ASSERT_OK(clf_graph_update(graph, count, ADD_MAP(graph, "count + 1", count), &error));
    ASSERT_OK(clf_plan_create(model.context, graph, NULL, &model.counter, &error));
    clf_tensor *total = TENSOR(model.context, FLOATS(0), CLF_SHAPE(1));
    ASSERT_OK(clf_plan_bind(model.counter, count, total, &error));
    run_workers(model, THREADS);
    ASSERT_VALUES(total, FLOATS(THREADS * ROUNDS));
    RELEASE(total, model.weights);
    clf_plan_release(model.counter);
    clf_graph_release(graph);
}

static void a_plan_may_build_its_programs_on_threads(void **state)
{
    (void)state;
    static const char *const formulas[] = {"x + 1", "x * 2", "abs(x)", "x - 3",    "relu(x)",
                                           "-x",    "x * x", "x / 4",  "x + x + x"};
    clf_context *context = open_context(NULL);
    context->session->builds_overlap = true;
    clf_graph *graph = new_graph();
    clf_value x = ADD_INPUT(graph, CLF_SHAPE(64));
    for (size_t i = 0; i < sizeof formulas / sizeof *formulas; i++)
        x = add_output(graph, ADD_MAP(graph, formulas[i], x));
    const compare_counts counts =
        COMPARE(graph, .context = context, .plan = CLF_PLAN(.no_fuse = true));
    const clf_context_stats stats = stats_of(context);
    assert_int_equal(counts.programs, 9);
    assert_int_equal(stats.compiled + stats.cached, 9);
    clf_graph_release(graph);
    clf_context_release(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_may_build_its_programs_on_threads),
        cmocka_unit_test(contexts_run_side_by_side),
        cmocka_unit_test(eight_threads_share_a_context_and_a_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
