/* `matmul` and `conv`: a figure with no file. Each writes a spec, and benchmarks that. */
#include "commands.h"
#include "output.h"

#include <clfuse/clfuse.h>

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct quick_spec {
    const options *settings;
    cJSON *root, *tensors, *ops, *product;
    clf_error error;
} quick_spec;

static bool is_conv(const quick_spec *self)
{
    return strcmp(self->settings->command, "conv") == 0;
}

static cJSON *add_tensor(quick_spec *self, const char *name, const int64_t *dims, int rank,
                         bool constant)
{
    cJSON *tensor = cJSON_AddObjectToObject(self->tensors, name),
          *sizes = cJSON_AddArrayToObject(tensor, "shape");
    for (int axis = 0; sizes && axis < rank; axis++)
        cJSON_AddItemToArray(sizes, cJSON_CreateNumber((double)dims[axis]));
    cJSON_AddBoolToObject(tensor, "const", constant);
    return tensor;
}

/* Weights are scaled so that sums of `depth` terms stay near 1, as they do in a model. Only a
 * conv's are constant: a matmul packs both operands in each step, as BLAS does. */
static void add_product(quick_spec *self, const int64_t *input, const int64_t *weights, int rank,
                        double depth)
{
    self->root = cJSON_CreateObject();
    json_set_number(self->root, "version", 1);
    self->tensors = cJSON_AddObjectToObject(self->root, "tensors");
    add_tensor(self, "input", input, rank, false);
    cJSON *random = cJSON_AddObjectToObject(
        add_tensor(self, "weights", weights, rank, is_conv(self)), "random");
    json_set_number(random, "low", -sqrt(3 / depth));
    json_set_number(random, "high", sqrt(3 / depth));
    self->ops = cJSON_AddArrayToObject(self->root, "ops");
    self->product = json_append_object(self->ops);
    json_set_text(self->product, "op", self->settings->command);
    cJSON_AddRawToObject(self->product, "in", "[\"input\", \"weights\"]");
    json_set_text(self->product, "out", "acc");
    cJSON_AddRawToObject(self->root, "outputs", "[\"acc\"]");
}

static clf_status describe_product(quick_spec *self, clf_spec_value *result)
{
    char *spec_text = cJSON_PrintUnformatted(self->root);
    clf_spec *spec = NULL;
    clf_status status = spec_text ? clf_spec_load(CLF_SPEC(.text = spec_text), &spec, &self->error)
                                  : OUT_OF_MEMORY(&self->error);
    if (status == CLF_OK)
        status = clf_spec_output(spec, 0, result, &self->error);
    clf_spec_release(spec);
    cJSON_free(spec_text);
    return status;
}

static void add_epilogue_operand(quick_spec *self, const char *name, const clf_spec_value *result)
{
    if (strcmp(name, "acc") == 0 || cJSON_GetObjectItemCaseSensitive(self->tensors, name))
        return;
    const int64_t channels[] = {result->shape[is_conv(self) ? 1 : result->rank - 1], 1, 1};
    if (choice_index("alpha|slope", name) >= 0)
        add_tensor(self, name, NULL, 0, true);
    else if (choice_index("b|scale|shift|gamma|beta", name) >= 0 || strncmp(name, "bias", 4) == 0)
        add_tensor(self, name, channels, is_conv(self) ? 3 : 1, true);
    else
        add_tensor(self, name, result->shape, result->rank, false);
}

static clf_status add_epilogue(quick_spec *self)
{
    clf_spec_value result = {.size = sizeof result};
    TRY(describe_product(self, &result));
    /* A word that starts with a letter and is not called is a name. The library checks the rest. */
    for (const char *at = self->settings->epilogue; *at;) {
        text word = {0};
        while (isalnum((unsigned char)*at) || *at == '_' || *at == '.')
            clf_text_append(&word, at++, 1);
        if (word.length && !strchr("0123456789.", word.data[0]) && at[strspn(at, " \t\r\n")] != '(')
            add_epilogue_operand(self, word.data, &result);
        at += *at && !word.length;
        clf_text_free(&word);
    }
    cJSON *map = json_append_object(self->ops);
    json_set_text(map, "op", "map");
    json_set_text(map, "out", "result");
    json_set_text(map, "expr", self->settings->epilogue);
    cJSON_DeleteItemFromObjectCaseSensitive(self->root, "outputs");
    cJSON_AddRawToObject(self->root, "outputs", "[\"result\"]");
    return CLF_OK;
}

static int run(quick_spec *self)
{
    const options *settings = self->settings;
    const clf_status status = settings->epilogue ? add_epilogue(self) : CLF_OK;
    char *spec_text = cJSON_PrintUnformatted(self->root);
    text label = {0};
    clf_text_add(&label, settings->command);
    for (int i = 0; i < settings->operand_count; i++)
        clf_text_format(&label, " %s", settings->operands[i]);
    if (!spec_text || label.failed)
        (void)OUT_OF_MEMORY(&self->error);
    const int exit_status = status == CLF_OK && spec_text && !label.failed
                                ? bench_text(settings, label.data, spec_text)
                                : report_failure(&self->error);
    clf_text_free(&label);
    cJSON_free(spec_text);
    cJSON_Delete(self->root);
    return exit_status;
}

/* `letters` names the sizes, of which the first `needed` must be given. */
static clf_status read_sizes(quick_spec *self, const char *letters, int needed, int64_t *sizes)
{
    const options *settings = self->settings;
    if (settings->operand_count < needed || settings->operand_count > (int)strlen(letters))
        return INVALID(&self->error, "%s takes %d sizes, but was given %d", settings->command,
                       needed, settings->operand_count);
    for (int i = 0; i < settings->operand_count; i++)
        TRY(parse_count((char[]){letters[i], '\0'}, settings->operands[i], 1, &sizes[i],
                        &self->error));
    return CLF_OK;
}

int command_matmul(const options *settings)
{
    enum { M, N, K };
    quick_spec self = {.settings = settings};
    int64_t size[3] = {0};
    if (read_sizes(&self, "MNK", 3, size) != CLF_OK)
        return usage_error("%s", self.error.message);
    const int64_t a[] = {settings->batch, size[settings->trans_a ? K : M],
                         size[settings->trans_a ? M : K]},
                  b[] = {settings->batch, size[settings->trans_b ? N : K],
                         size[settings->trans_b ? K : N]};
    const int first = settings->batch ? 0 : 1;
    add_product(&self, a + first, b + first, 3 - first, (double)size[K]);
    cJSON_AddBoolToObject(self.product, "trans_a", settings->trans_a);
    cJSON_AddBoolToObject(self.product, "trans_b", settings->trans_b);
    return run(&self);
}

int command_conv(const options *settings)
{
    enum { N, C, H, W, K, R, S };
    quick_spec self = {.settings = settings};
    int64_t size[7] = {0};
    if (read_sizes(&self, "NCHWKRS", 6, size) != CLF_OK)
        return usage_error("%s", self.error.message);
    const int64_t groups = settings->groups ? settings->groups : 1;
    if (size[C] % groups)
        return usage_error("C is %" PRId64 ", but must be a multiple of --groups, %" PRId64,
                           size[C], groups);
    const int64_t weights[] = {size[K], size[C] / groups, size[R], size[S] ? size[S] : size[R]};
    add_product(&self, size, weights, 4,
                (double)weights[1] * (double)weights[2] * (double)weights[3]);
    json_set_number(self.product, "stride", settings->stride ? (double)settings->stride : 1);
    json_set_number(self.product, "dilation", settings->dilation ? (double)settings->dilation : 1);
    json_set_number(self.product, "pad", (double)settings->pad);
    json_set_number(self.product, "groups", (double)groups);
    return run(&self);
}
