/* Continues a prompt with a Llama-shaped model in a GGUF file. docs/language-models.md explains it.
 */
#include <clfuse/clfuse.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A prompt is read CHUNK tokens at a time, so that all lengths share their programs. */
enum { CHUNK = 64, MOST_INPUTS = 4096, TOP_K = 40 };

typedef struct options {
    int count, capacity, seed;
    double temperature;
    bool prints_ids, quantises_cache, is_exact;
} options;

typedef struct model {
    options options;
    clf_context *context;
    clf_archive *file;
    int layers, heads, key_heads, depth, vocabulary;
    /* The weights and the caches, in the order in which every step's graph declares them. */
    clf_tensor *tensors[MOST_INPUTS];
} model;

/* One pass through the model, over `length` tokens. */
typedef struct step {
    model *model;
    int length, input_count;
    clf_graph *graph;
    clf_plan *plan;
    clf_value inputs[MOST_INPUTS];
    clf_value numbers; /* i32: the tokens, their positions, and then those below. */
    clf_value next;    /* The token that it chooses. */
} step;
enum { KEYS_IN_USE, LAST_ROW, SEED, OTHER_NUMBERS };

static clf_error error;

static void check(bool failed, const char *message)
{
    if (!failed)
        return;
    (void)fprintf(stderr, "%s\n", message);
    exit(1);
}
#define MUST(call) check((call) != CLF_OK, error.message)

/* A `fallback` of 0 makes the key required. */
static double setting(const model *self, const char *key, double fallback)
{
    float number = (float)fallback;
    if (fallback == 0 || clf_archive_count(self->file, key))
        MUST(clf_archive_numbers(self->file, key, CLF_F32, &number, 1, &error));
    return number;
}

static bool text_is(const model *self, const char *key, const char *wanted)
{
    const char *text = "";
    return clf_archive_text(self->file, key, 0, &text, NULL, NULL) == CLF_OK &&
           strcmp(text, wanted) == 0;
}

static bool has_tensor(const model *self, const char *name)
{
    return clf_archive_describe(self->file, name, CLF_TENSOR(.rank = 0), NULL) == CLF_OK;
}

static void open_model(model *self, const char *path)
{
    MUST(clf_archive_open(path, &self->file, &error));
    check(!text_is(self, "general.architecture", "llama") ||
              clf_archive_count(self->file, "llama.expert_count") ||
              clf_archive_count(self->file, "llama.rope.scaling.factor") ||
              has_tensor(self, "blk.0.attn_q.bias"),
          "the architecture must be llama, with no experts, biases or scaled positions");
    self->layers = (int)setting(self, "llama.block_count", 0);
    self->heads = (int)setting(self, "llama.attention.head_count", 0);
    self->key_heads = (int)setting(self, "llama.attention.head_count_kv", self->heads);
    self->depth = (int)setting(self, "llama.attention.key_length",
                               setting(self, "llama.embedding_length", 0) / self->heads);
    self->vocabulary = (int)clf_archive_count(self->file, "tokenizer.ggml.tokens");
    check(self->layers > MOST_INPUTS / 12, "the model has too many layers");
    MUST(clf_context_create(NULL, &self->context, &error));
}

/* Declares an input. The first step to do so makes its tensor, and fills it if it has a `name`. */
static clf_value input(step *self, const char *name, const clf_tensor_params *params)
{
    clf_tensor **tensor = &self->model->tensors[self->input_count];
    if (!*tensor) {
        MUST(clf_tensor_create(self->model->context, params, tensor, &error));
        MUST(name ? clf_archive_load(self->model->file, name, *tensor, &error) : CLF_OK);
    }
    MUST(clf_graph_input(self->graph, name, params, &self->inputs[self->input_count], &error));
    return self->inputs[self->input_count++];
}

/* It is not marked constant, which would let the library keep a second, packed copy. */
static clf_value weight(step *self, int layer, const char *role)
{
    char name[64];
    if (layer < 0)
        (void)snprintf(name, sizeof name, "%s.weight", role);
    else
        (void)snprintf(name, sizeof name, "blk.%d.%s.weight", layer, role);
    clf_tensor_params *params = CLF_TENSOR(.rank = 0);
    MUST(clf_archive_describe(self->model->file, name, params, &error));
    params->storage = CLF_BUFFER;
    return input(self, name, params);
}

/* Returns the first result; any other has the next number. */
static clf_value add_op(const step *self, const clf_op_params *params)
{
    clf_value results[CLF_MAX_RESULTS];
    MUST(clf_graph_op(self->graph, params, results, &error));
    return results[0];
}
#define OP(...) add_op(self, CLF_OP(__VA_ARGS__))
#define MAP(formula, ...) OP("map", CLF_INPUTS(__VA_ARGS__), CLF_ATTRS(CLF_TEXT("expr", formula)))
#define RESHAPE(x, ...) OP("reshape", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("shape", __VA_ARGS__)))
#define SWAP_AXES(x) OP("transpose", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("perm", 1, 0, 2)))
#define LINEAR(x, w) OP("matmul", CLF_INPUTS(x, w), CLF_ATTRS(CLF_NUMBERS("trans_b", 1)))

static clf_value numbers(const step *self, int start, int count)
{
    return OP("slice", CLF_INPUTS(self->numbers),
              CLF_ATTRS(CLF_NUMBERS("axis", 0), CLF_NUMBERS("start", start),
                        CLF_NUMBERS("stop", start + count)));
}

static clf_value norm(step *self, clf_value x, int layer, const char *role)
{
    const double eps = setting(self->model, "llama.attention.layer_norm_rms_epsilon", 0);
    return OP("rms_norm", CLF_INPUTS(x, weight(self, layer, role)),
              CLF_ATTRS(CLF_NUMBERS("eps", eps)));
}

/* Gives [heads, length, depth]. */
static clf_value project(step *self, clf_value x, int layer, const char *role)
{
    return SWAP_AXES(
        RESHAPE(LINEAR(x, weight(self, layer, role)), self->length, -1, self->model->depth));
}

/* `factors` may be 0. */
static clf_value rotate(const step *self, clf_value x, clf_value factors)
{
    const model *of = self->model;
    return OP("rope",
              .inputs = (clf_value[]){x, numbers(self, self->length, self->length), factors},
              .input_count = factors ? 3 : 2,
              CLF_ATTRS(CLF_NUMBERS("interleaved", 1),
                        CLF_NUMBERS("base", setting(of, "llama.rope.freq_base", 10000)),
                        CLF_NUMBERS("dims", setting(of, "llama.rope.dimension_count", of->depth))));
}

/* The scatter updates its own base, so it writes only the new rows. */
static clf_value remember(step *self, clf_value rows)
{
    const model *of = self->model;
    const clf_value cache =
        input(self, NULL,
              CLF_TENSOR(CLF_SHAPE(of->key_heads, of->options.capacity, of->depth),
                         .dtype = of->options.quantises_cache ? CLF_Q8_0 : CLF_F16,
                         .storage = CLF_BUFFER));
    const clf_value filled =
        OP("scatter", CLF_INPUTS(cache, numbers(self, self->length, self->length), rows),
           CLF_ATTRS(CLF_NUMBERS("axis", 1)));
    MUST(clf_graph_update(self->graph, cache, filled, &error));
    return filled;
}

static clf_value attend(step *self, clf_value x, int layer, clf_value factors)
{
    const clf_value rows = norm(self, x, layer, "attn_norm");
    const clf_value q = rotate(self, project(self, rows, layer, "attn_q"), factors);
    const clf_value k = remember(self, rotate(self, project(self, rows, layer, "attn_k"), factors));
    const clf_value v = remember(self, project(self, rows, layer, "attn_v"));
    const clf_value heads =
        OP("attention", CLF_INPUTS(q, k, v, numbers(self, 2 * self->length + KEYS_IN_USE, 1)),
           CLF_ATTRS(CLF_TEXT("causal", "end")));
    const clf_value joined = RESHAPE(SWAP_AXES(heads), self->length, -1);
    return MAP("x + y", x, LINEAR(joined, weight(self, layer, "attn_output")));
}

static clf_value feed_forward(step *self, clf_value x, int layer)
{
    const clf_value rows = norm(self, x, layer, "ffn_norm");
    const clf_value gate = LINEAR(rows, weight(self, layer, "ffn_gate"));
    const clf_value hidden =
        MAP("silu(gate) * up", gate, LINEAR(rows, weight(self, layer, "ffn_up")));
    return MAP("x + y", x, LINEAR(hidden, weight(self, layer, "ffn_down")));
}

/* Takes the first of the best tokens at which the running total of their chances passes a random
 * number. */
static clf_value choose(const step *self, clf_value logits)
{
    if (self->model->options.temperature <= 0)
        return OP("reduce", CLF_INPUTS(logits),
                  CLF_ATTRS(CLF_TEXT("kind", "argmax"), CLF_NUMBERS("axes", 0)));
    char scaled[48];
    (void)snprintf(scaled, sizeof scaled, "logit / %.9g", self->model->options.temperature);
    const clf_value best = OP("top_k", CLF_INPUTS(logits), CLF_ATTRS(CLF_NUMBERS("k", TOP_K))),
                    tokens = best + 1;
    const clf_value totals = OP("cumsum", CLF_INPUTS(OP("softmax", CLF_INPUTS(MAP(scaled, best)))));
    const clf_value share = OP("random", CLF_INPUTS(numbers(self, 2 * self->length + SEED, 1)),
                               CLF_ATTRS(CLF_NUMBERS("shape", 1)));
    const clf_value place = OP("reduce", CLF_INPUTS(MAP("total > share", totals, share)),
                               CLF_ATTRS(CLF_TEXT("kind", "argmax"), CLF_NUMBERS("axes", 0)));
    return OP("gather", CLF_INPUTS(tokens, place));
}

static void build_step(step *self, model *of, int length)
{
    self->model = of;
    self->length = length;
    MUST(clf_graph_create(&self->graph, &error));
    MUST(clf_graph_input(self->graph, "numbers",
                         CLF_TENSOR(CLF_SHAPE(2 * length + OTHER_NUMBERS), .dtype = CLF_I32),
                         &self->numbers, &error));
    const clf_value embedding = weight(self, -1, "token_embd");
    const clf_value factors = has_tensor(of, "rope_freqs.weight")
                                  ? MAP("1 / divisor", weight(self, -1, "rope_freqs"))
                                  : 0;
    clf_value x = OP("gather", CLF_INPUTS(embedding, numbers(self, 0, length)), .dtype = CLF_F32);
    for (int layer = 0; layer < of->layers; layer++)
        x = feed_forward(self, attend(self, x, layer, factors), layer);
    if (length > 1)
        x = OP("gather", CLF_INPUTS(x, numbers(self, 2 * length + LAST_ROW, 1)));
    x = norm(self, x, -1, "output_norm");
    const clf_value output =
        has_tensor(of, "output.weight") ? weight(self, -1, "output") : embedding;
    self->next = choose(self, RESHAPE(LINEAR(x, output), -1));
    MUST(clf_graph_output(self->graph, self->next, &error));

    MUST(clf_plan_create(of->context, self->graph,
                         CLF_PLAN(.math = of->options.is_exact ? CLF_MATH_EXACT : CLF_MATH_ROUNDED),
                         &self->plan, &error));
    for (int i = 0; i < self->input_count; i++)
        MUST(clf_plan_bind(self->plan, self->inputs[i], of->tensors[i], &error));
    MUST(clf_plan_compile(self->plan, &error));
    clf_graph_release(self->graph);
}

/* Rows past `count` are padding. No real row sees them, and later steps replace them in the cache.
 */
static int32_t run_step(const step *self, const int32_t *tokens, int count, int position)
{
    int32_t given[2 * CHUNK + OTHER_NUMBERS], *others = given + self->length + self->length, next;
    for (int i = 0; i < self->length; i++) {
        given[i] = i < count ? tokens[i] : 0;
        given[self->length + i] = position + i;
    }
    others[KEYS_IN_USE] = position + self->length;
    others[LAST_ROW] = count - 1;
    others[SEED] = (int32_t)(((int64_t)self->model->options.seed * 1000003 + position) % INT32_MAX);
    clf_tensor *tensor;
    MUST(clf_plan_tensor(self->plan, self->numbers, &tensor, &error));
    MUST(
        clf_tensor_write(tensor, CLF_I32, given, (size_t)(others - given) + OTHER_NUMBERS, &error));
    MUST(clf_plan_run(self->plan, NULL, &error));
    MUST(clf_plan_tensor(self->plan, self->next, &tensor, &error));
    MUST(clf_tensor_read(tensor, CLF_I32, &next, 1, &error));
    return next;
}

/* GPT-2's vocabulary has a character for each byte; the unprintable ones start at U+0100. */
static void print_token(const model *self, int32_t token)
{
    const char *text;
    if (self->options.prints_ids || !text_is(self, "tokenizer.ggml.model", "gpt2")) {
        printf("%d ", token);
        return;
    }
    MUST(clf_archive_text(self->file, "tokenizer.ggml.tokens", (size_t)token, &text, NULL, &error));
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        int code = *at;
        if (code >= 0xc0 && at[1])
            code = (code & 31) << 6 | (*++at & 63);
        putchar(code < 256 ? code : code <= 288 ? code - 256 : code < 323 ? code - 162 : 173);
    }
    (void)fflush(stdout);
}

static double seconds(void)
{
#ifdef _WIN32 /* There this is the time that has passed, and timespec_get may be missing. */
    return (double)clock() / CLOCKS_PER_SEC;
#else
    struct timespec now = {0};
    (void)timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
#endif
}

static void generate(model *self, const int32_t *prompt, int length)
{
    static step reading, writing;
    build_step(&reading, self, CHUNK);
    build_step(&writing, self, 1);
    const int32_t end = (int32_t)setting(self, "tokenizer.ggml.eos_token_id", -1);
    int32_t token = 0;
    const double start = seconds();
    for (int done = 0; done < length; done += CHUNK)
        token =
            run_step(&reading, prompt + done, length - done < CHUNK ? length - done : CHUNK, done);
    const double middle = seconds();
    int steps = 0;
    for (; token != end && (print_token(self, token), steps + 1 < self->options.count); steps++)
        token = run_step(&writing, &token, 1, length + steps);
    putchar('\n');
    (void)fflush(stdout);
    (void)fprintf(stderr, "tokens a second: %.1f read, %.1f written\n", length / (middle - start),
                  steps / (seconds() - middle));
    clf_plan_release(reading.plan);
    clf_plan_release(writing.plan);
}

static double number_in(const char *text)
{
    char *end = NULL;
    const double number = text ? strtod(text, &end) : -1;
    check(!(number >= 0 && number <= 1 << 24) || end == text || *end,
          "usage: clfuse-generate MODEL.gguf [--count N] [--temperature T] [--seed N] [--capacity "
          "N] [--q8-cache] [--exact] [--ids] TOKEN...");
    return number;
}

int main(int argc, char **argv)
{
    static model self = {.options = {.count = 128, .temperature = 0.7}};
    options *given = &self.options;
    int32_t *prompt = calloc((size_t)argc, sizeof *prompt);
    int length = 0;
    check(!prompt, "out of memory");
    for (int i = 2; i < argc; i++) {
        if (strcmp(argv[i], "--count") == 0)
            given->count = (int)number_in(argv[++i]);
        else if (strcmp(argv[i], "--temperature") == 0)
            given->temperature = number_in(argv[++i]);
        else if (strcmp(argv[i], "--seed") == 0)
            given->seed = (int)number_in(argv[++i]);
        else if (strcmp(argv[i], "--capacity") == 0)
            given->capacity = (int)number_in(argv[++i]);
        else if (strcmp(argv[i], "--q8-cache") == 0)
            given->quantises_cache = true;
        else if (strcmp(argv[i], "--exact") == 0)
            given->is_exact = true;
        else if (strcmp(argv[i], "--ids") == 0)
            given->prints_ids = true;
        else
            prompt[length++] = (int32_t)number_in(argv[i]);
    }
    if (!length || !given->count)
        (void)number_in(NULL);
    const int needed = length + given->count + CHUNK;
    given->capacity = ((given->capacity > needed ? given->capacity : needed) + 2047) / 2048 * 2048;
    open_model(&self, argv[1]);
    for (int i = 0; i < length; i++)
        check(prompt[i] >= self.vocabulary, "a token is past the end of the vocabulary");
    generate(&self, prompt, length);
    for (int i = 0; i < MOST_INPUTS; i++)
        clf_tensor_release(self.tensors[i]);
    clf_archive_release(self.file);
    clf_context_release(self.context);
    free(prompt);
    return 0;
}
