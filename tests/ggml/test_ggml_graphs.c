/* Whole graphs against ggml's CPU back end. test-backend-ops gives a node at a time its own memory,
 * so it tries neither fusion, nor views of results, nor memory that is used again. */
#include "device.h"
#include "support/products.h"

#include <ggml-alloc.h>
#include <ggml-cpu.h>
#include <ggml-impl.h>
#include <math.h>

enum { STEPS = 14, WIDTH = 32, CAPACITY = 24, MOST_FLOATS = 1 << 16, MAX_ALLOC = 1 << 22 };

ggml_backend_reg_t ggml_backend_init(void);
static ggml_backend_t ours, theirs;

typedef struct results {
    float floats[MOST_FLOATS];
    size_t count;
} results;

typedef struct builder {
    struct ggml_context *context;
    struct ggml_cgraph *graph;
    random_source random;
    ggml_tensor *cache, *rows, *indices, *pool[STEPS + 2];
    int count;
} builder;

static struct ggml_context *new_context(void)
{
    return ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
}

static void fill(ggml_tensor *tensor, uint64_t salt)
{
    random_source random = random_start(salt);
    float *floats = malloc((size_t)ggml_nelements(tensor) * sizeof *floats);
    void *bytes = malloc(ggml_nbytes(tensor));
    for (int64_t i = 0; i < ggml_nelements(tensor); i++)
        floats[i] = (float)random_real(&random, -1, 1);
    ggml_quantize_chunk(tensor->type, floats, bytes, 0, ggml_nrows(tensor), tensor->ne[0], NULL);
    ggml_backend_tensor_set(tensor, bytes, 0, ggml_nbytes(tensor));
    free(floats);
    free(bytes);
}

static void collect(results *found, const ggml_tensor *tensor)
{
    assert_true(found->count + (size_t)ggml_nelements(tensor) <= MOST_FLOATS);
    ggml_backend_tensor_get(tensor, found->floats + found->count, 0, ggml_nbytes(tensor));
    found->count += (size_t)ggml_nelements(tensor);
}

static void assert_agree(const results *got, const results *want, double limit, int turn)
{
    assert_int_equal(got->count, want->count);
    assert_true(want->count > 0);
    for (size_t i = 0; i < want->count; i++)
        if (!(fabsf(got->floats[i] - want->floats[i]) <= limit * (1 + fabsf(want->floats[i]))))
            fail_msg("in turn %d, element %zu is %g, not %g", turn, i, got->floats[i],
                     want->floats[i]);
}

/* It draws one number whatever the limit, so that other sizes give the same ops. */
static int64_t below(builder *self, int64_t limit)
{
    return random_integer(&self->random, 0, 1 << 20) % limit;
}

static ggml_tensor *dense(builder *self, ggml_tensor *x)
{
    return ggml_is_contiguous(x) ? x : ggml_cont(self->context, x);
}

static ggml_tensor *with_dense_rows(builder *self, ggml_tensor *x)
{
    return x->nb[0] == sizeof(float) ? x : ggml_cont(self->context, x);
}

static ggml_tensor *random_box(builder *self, ggml_tensor *x)
{
    x = with_dense_rows(self, x);
    const int64_t left = below(self, 2) * (x->ne[0] / 4), top = below(self, 2) * (x->ne[1] / 2);
    return ggml_view_2d(self->context, x, x->ne[0] - left - below(self, 2) * (x->ne[0] / 4),
                        x->ne[1] - top, x->nb[1], (size_t)left * x->nb[0] + (size_t)top * x->nb[1]);
}

/* Rows that overlap, or whose stride need not divide the tensor, which no slice gives. */
static ggml_tensor *uneven_rows(builder *self, ggml_tensor *x)
{
    const int64_t count = ggml_nelements(x), overlaps = below(self, 2);
    ggml_tensor *rows = ggml_view_2d(self->context, x, (count + 3) / 4, count < 16 ? 1 : 3,
                                     (size_t)(count * (overlaps ? 2 : 3) / 10) * sizeof(float), 0);
    return overlaps ? ggml_cont(self->context, rows) : rows;
}

static ggml_tensor *random_step(builder *self, ggml_tensor *x)
{
    struct ggml_context *context = self->context;
    switch (below(self, 11)) {
    case 0:
        return ggml_tanh(context, dense(self, x));
    case 1:
        return ggml_scale_inplace(context, dense(self, x), -0.5F);
    case 2:
        return ggml_transpose(context, x);
    case 3:
        return random_box(self, x);
    case 4:
        return uneven_rows(self, dense(self, x));
    case 5:
        x = random_box(self, x);
        return ggml_add_inplace(context, x, ggml_sum_rows(context, x));
    case 6:
        x = random_box(self, x);
        return ggml_cpy(context, ggml_neg(context, ggml_cont(context, x)), x);
    case 7:
        x = with_dense_rows(self, x);
        return ggml_mul(context, ggml_rms_norm(context, x, 0.1F),
                        ggml_view_1d(context, x, x->ne[0], 0));
    case 8:
        return ggml_set_rows(context, self->cache, ggml_sqr(context, self->rows), self->indices);
    case 9:
        return ggml_mul_mat(
            context,
            ggml_view_2d(context, self->cache, WIDTH, self->rows->ne[1] + 3, self->cache->nb[1], 0),
            self->rows);
    default:
        return ggml_add(context, dense(self, x), ggml_cont(context, x));
    }
}

static void add_random_nodes(builder *self, int64_t length)
{
    self->rows = ggml_new_tensor_2d(self->context, GGML_TYPE_F32, WIDTH, length);
    self->indices = ggml_new_tensor_1d(self->context, GGML_TYPE_I64, length);
    self->pool[self->count++] = self->rows;
    self->pool[self->count++] = self->cache;
    for (int i = 0; i < 2; i++) {
        ggml_set_input(i ? self->indices : self->rows);
        ggml_build_forward_expand(self->graph, i ? self->indices : self->rows);
    }
    for (int step = 0; step < STEPS; step++) {
        ggml_tensor *x = self->pool[below(self, 2) ? self->count - 1 : below(self, self->count)];
        ggml_build_forward_expand(self->graph, self->pool[self->count++] = random_step(self, x));
        if (step == STEPS - 1 || !below(self, 4)) {
            ggml_tensor *output =
                ggml_cont(self->context,
                          self->pool[below(self, 2) ? self->count - 1 : below(self, self->count)]);
            ggml_set_output(output);
            ggml_build_forward_expand(self->graph, output);
        }
    }
}

/* In two parts, as a scheduler hands them over, and twice, as a host does that keeps its graph. */
static void run_in_parts(ggml_backend_t backend, builder *self, results *found)
{
    static uint64_t uid;
    struct ggml_cgraph parts[2] = {*self->graph, *self->graph};
    parts[0].n_nodes = (int)(below(self, 2) * below(self, self->graph->n_nodes));
    parts[1].nodes += parts[0].n_nodes;
    parts[1].n_nodes -= parts[0].n_nodes;
    int64_t indices[CAPACITY];
    for (int run = 0; run < 2; run++) {
        for (int i = 0; i < CAPACITY; i++)
            indices[i] = (5 * i + run) % CAPACITY;
        fill(self->rows, (uint64_t)run);
        ggml_backend_tensor_set(self->indices, indices, 0, ggml_nbytes(self->indices));
        for (int i = 0; i < 2; i++) {
            parts[i].uid = run ? parts[i].uid : ++uid;
            assert_int_equal(ggml_backend_graph_compute(backend, &parts[i]), GGML_STATUS_SUCCESS);
        }
        for (int i = 0; i < self->graph->n_nodes; i++)
            if (self->graph->nodes[i]->flags & GGML_TENSOR_FLAG_OUTPUT)
                collect(found, self->graph->nodes[i]);
    }
}

static void run_random_graph(ggml_backend_t backend, uint64_t salt, results *found)
{
    static const int64_t lengths[] = {12, 6, 8};
    struct ggml_context *lasting = new_context();
    ggml_tensor *cache = ggml_new_tensor_2d(lasting, GGML_TYPE_F32, WIDTH, CAPACITY);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(lasting, backend);
    ggml_gallocr_t allocator = ggml_gallocr_new(ggml_backend_get_default_buffer_type(backend));
    found->count = 0;
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        builder self = {new_context(), .random = random_start(salt), .cache = cache};
        self.graph = ggml_new_graph(self.context);
        add_random_nodes(&self, lengths[i]);
        assert_true(ggml_gallocr_alloc_graph(allocator, self.graph));
        fill(cache, salt);
        run_in_parts(backend, &self, found);
        collect(found, cache);
        ggml_free(self.context);
    }
    ggml_gallocr_free(allocator);
    ggml_backend_buffer_free(buffer);
    ggml_free(lasting);
}

static void random_graphs_of_views_and_writes(void **state)
{
    (void)state;
    static results got, want;
    for (int turn = 0; turn < test_rounds(8); turn++) {
        run_random_graph(theirs, (uint64_t)turn, &want);
        run_random_graph(ours, (uint64_t)turn, &got);
        assert_agree(&got, &want, 1e-3, turn);
    }
}

static void multiply(ggml_backend_t backend, ggml_tensor *weights, ggml_gallocr_t allocator,
                     int64_t length, results *found)
{
    struct ggml_context *context = new_context();
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_tensor *rows = ggml_new_tensor_2d(context, GGML_TYPE_F32, weights->ne[0], length);
    ggml_tensor *product = ggml_relu(context, ggml_mul_mat(context, weights, rows));
    ggml_set_input(rows);
    ggml_build_forward_expand(graph, product);
    assert_true(ggml_backend_supports_op(backend, product->src[0]));
    assert_true(ggml_gallocr_alloc_graph(allocator, graph));
    fill(rows, (uint64_t)length);
    assert_int_equal(ggml_backend_graph_compute(backend, graph), GGML_STATUS_SUCCESS);
    collect(found, product);
    ggml_free(context);
}

typedef struct layer {
    struct ggml_context *context;
    ggml_tensor *weights;
    ggml_backend_buffer_t buffer;
    ggml_gallocr_t allocator;
} layer;

/* Other tensors come before and after the weights. */
static layer new_layer(ggml_backend_t backend, enum ggml_type type, int64_t depth, int64_t columns)
{
    layer made = {.context = new_context()};
    ggml_new_tensor_1d(made.context, GGML_TYPE_F32, 5);
    made.weights = ggml_new_tensor_2d(made.context, type, depth, columns);
    ggml_new_tensor_1d(made.context, GGML_TYPE_F32, 5);
    made.buffer = ggml_backend_alloc_ctx_tensors(made.context, backend);
    assert_non_null(made.buffer);
    made.allocator = ggml_gallocr_new(ggml_backend_get_default_buffer_type(backend));
    fill(made.weights, 9);
    return made;
}

static void free_layer(layer *self)
{
    ggml_gallocr_free(self->allocator);
    ggml_backend_buffer_free(self->buffer);
    ggml_free(self->context);
}

static void weights_may_pass_the_largest_allocation(void **state)
{
    (void)state;
    static results found[2];
    for (int i = 0; i < 2; i++) {
        layer large = new_layer(i ? theirs : ours, GGML_TYPE_Q4_0, 1024, 9001);
        assert_true(ggml_nbytes(large.weights) > MAX_ALLOC);
        multiply(i ? theirs : ours, large.weights, large.allocator, 2, &found[i]);
        free_layer(&large);
    }
    /* The CPU back end rounds the rows to 8 bits. */
    assert_agree(&found[0], &found[1], 0.25, 0);
}

static clf_context_stats stats_now(void)
{
    clf_context_stats stats = {.size = sizeof stats};
    ASSERT_OK(clf_context_get_stats(((device *)ours->context)->runner.context, &stats, &error));
    return stats;
}

static void new_sizes_share_a_plan_and_its_programs(void **state)
{
    (void)state;
    static results got, want;
    layer mine = new_layer(ours, GGML_TYPE_F32, 48, 20),
          reference = new_layer(theirs, GGML_TYPE_F32, 48, 20);
    const kept_plan *plans = ((device *)ours->context)->runner.plans.plans;
    clf_context_stats before = {0};
    for (int64_t length = 40; length > 30; length--) {
        multiply(ours, mine.weights, mine.allocator, length, &got);
        multiply(theirs, reference.weights, reference.allocator, length, &want);
        before = length == 39 ? stats_now() : before;
    }
    assert_agree(&got, &want, 1e-5, 0);
    assert_non_null(plans[0].plan);
    assert_null(plans[1].plan);
    assert_int_equal(stats_now().compiled + stats_now().cached, before.compiled + before.cached);
    free_layer(&mine);
    free_layer(&reference);
    assert_true(stats_now().live_bytes < before.live_bytes);
}

/* Gives the memory that the graph took beside its tensors. */
static uint64_t convolve(ggml_backend_t backend, bool is_2d, results *found)
{
    struct ggml_context *context = new_context();
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_tensor *w = is_2d ? ggml_new_tensor_4d(context, GGML_TYPE_F16, 5, 3, 16, 4)
                           : ggml_new_tensor_3d(context, GGML_TYPE_F16, 15, 16, 4);
    ggml_tensor *x = is_2d ? ggml_new_tensor_4d(context, GGML_TYPE_F32, 30, 20, 16, 2)
                           : ggml_new_tensor_2d(context, GGML_TYPE_F32, 1000, 16);
    ggml_tensor *y = ggml_relu(context, is_2d ? ggml_conv_2d(context, w, x, 1, 2, 2, 1, 2, 1)
                                              : ggml_conv_1d(context, w, x, 2, 1, 1));
    ggml_build_forward_expand(graph, y);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, backend);
    fill(w, 1);
    fill(x, 2);
    const uint64_t before = stats_now().live_bytes;
    assert_int_equal(ggml_backend_graph_compute(backend, graph), GGML_STATUS_SUCCESS);
    const uint64_t scratch = stats_now().live_bytes - before;
    collect(found, y);
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
    return scratch;
}

static void a_conv_stores_no_columns(void **state)
{
    (void)state;
    enum { FEWEST_COLUMN_BYTES = 2 * 494 * 15 * 16 };
    static results got, want;
    for (int is_2d = 0; is_2d < 2; is_2d++) {
        convolve(theirs, is_2d, &want);
        assert_in_range(convolve(ours, is_2d, &got), 0, FEWEST_COLUMN_BYTES / 2);
    }
    assert_agree(&got, &want, 1e-4, 0);
}

static void want_of_memory_is_a_status(void **state)
{
    (void)state;
    struct ggml_context *context = new_context();
    ggml_new_tensor_2d(context, GGML_TYPE_F32, 1 << 20, 1 << 22);
    assert_null(ggml_backend_alloc_ctx_tensors(context, ours));
    ggml_free(context);
}

static void what_is_not_computed_is_not_claimed(void **state)
{
    (void)state;
    struct ggml_context *context = new_context();
    ggml_tensor *x = ggml_new_tensor_2d(context, GGML_TYPE_F32, 256, 4),
                *later = ggml_sqr(context, x);
    assert_true(ggml_backend_supports_op(ours, later));
    later->op_params[3] = 1;
    assert_false(ggml_backend_supports_op(ours, later));
    assert_false(ggml_backend_supports_op(
        ours, ggml_mul_mat(context, ggml_new_tensor_2d(context, GGML_TYPE_IQ2_XS, 256, 4), x)));
    assert_false(
        ggml_backend_supports_op(ours, ggml_repeat_4d(context, x, 256, 4, MAX_ALLOC / 1024, 1)));
    ggml_free(context);
}

static int open_backends(void **state)
{
    (void)state;
    setenv("CLFUSE_GGML_MAX_ALLOC", "4194304", 1);
    ggml_backend_reg_t registry = ggml_backend_init();
    ours = ggml_backend_reg_dev_count(registry)
               ? ggml_backend_dev_init(ggml_backend_reg_dev_get(registry, 0), NULL)
               : NULL;
    theirs = ggml_backend_cpu_init();
    return !ours || !theirs;
}

static int close_backends(void **state)
{
    (void)state;
    ggml_backend_free(ours);
    ggml_backend_free(theirs);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_of_views_and_writes),
        cmocka_unit_test(weights_may_pass_the_largest_allocation),
        cmocka_unit_test(new_sizes_share_a_plan_and_its_programs),
        cmocka_unit_test(a_conv_stores_no_columns),
        cmocka_unit_test(want_of_memory_is_a_status),
        cmocka_unit_test(what_is_not_computed_is_not_claimed),
    };
    return cmocka_run_group_tests(tests, open_backends, close_backends);
}
