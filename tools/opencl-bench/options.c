#include "options.h"

#include "base/integer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum flag_kind { SWITCH, TEXT, CHOICE, POSITIVE, NOT_NEGATIVE } flag_kind;

typedef struct flag {
    const char *name, *value;
    flag_kind kind;
    size_t field;
    unsigned set;
    const char *help;
} flag;

#define FIELD(name) offsetof(options, name)

/* clang-format off */
static const flag flags[] = {
    {"--json", "", SWITCH, FIELD(json), FLAGS_JSON, "One JSON object a line, and nothing else on stdout"},
    {"--device", "N|TEXT", TEXT, FIELD(device), FLAGS_PLAN, "By index, or part of the name (default: the best GPU)"},
    {"--core", CORE_CHOICES, CHOICE, FIELD(core), FLAGS_PLAN, "Force the kernel family of matmul and conv"},
    {"--dtype", "f32|f16|bf16", TEXT, FIELD(dtype), FLAGS_PLAN, "Override every float tensor"},
    {"--layout", "nchw|nhwc", TEXT, FIELD(layout), FLAGS_PLAN, "Override every rank-4 tensor"},
    {"--math", "exact|tf32", TEXT, FIELD(math), FLAGS_PLAN, "Override the spec's math"},
    {"--storage", "auto|buffer|image", TEXT, FIELD(storage), FLAGS_PLAN, "Override every float tensor and stored result"},
    {"--max-image", "N", POSITIVE, FIELD(max_image), FLAGS_PLAN, "Lower the device's longest image side"},
    {"--max-alloc", "BYTES", POSITIVE, FIELD(max_alloc), FLAGS_PLAN, "Lower its largest allocation"},
    {"--max-work-group", "N", POSITIVE, FIELD(max_work_group), FLAGS_PLAN, "Lower its largest work-group"},
    {"--no-fuse", "", SWITCH, FIELD(no_fuse), FLAGS_PLAN, "Run each map apart"},
    {"--templates", "DIR", TEXT, FIELD(templates), FLAGS_PLAN, "Read the library's templates from DIR"},
    {"--cache-dir", "DIR", TEXT, FIELD(cache_dir), FLAGS_PLAN, "Keep programs in DIR (\"\" for nowhere)"},
    {"--steps", "N", POSITIVE, FIELD(steps), FLAGS_CHECK, "Run N steps; when timing, also N steps a batch"},
    {"--no-check", "", SWITCH, FIELD(no_check), FLAGS_CHECK, "Do not check the outputs"},
    {"--explain", "", SWITCH, FIELD(explain), FLAGS_CHECK, "After a mismatch, find the first op that goes wrong"},
    {"--save", "DIR", TEXT, FIELD(save), FLAGS_CHECK, "Write each output as DIR/NAME.npy"},
    {"--junit", "FILE", TEXT, FIELD(junit), FLAGS_CHECK, "Write the results as JUnit XML"},
    {"--update", "", SWITCH, FIELD(update), FLAGS_REPLAY, "replay: rewrite each spec's expectations"},
    {"--vs", "clblast|openblas", CHOICE, FIELD(versus), FLAGS_TIME, "Time another library on the same work"},
    {"--profile", "", SWITCH, FIELD(profile), FLAGS_TIME, "Time each kernel, against the device's measured peaks"},
    {"--trace", "FILE", TEXT, FIELD(trace), FLAGS_TIME, "Write one step of each spec for Perfetto"},
    {"--save-baseline", "FILE", TEXT, FIELD(save_baseline), FLAGS_TIME, "Store the times and their noise"},
    {"--baseline", "FILE", TEXT, FIELD(baseline), FLAGS_TIME, "Fail on a slowdown beyond the noise"},
    {"--epilogue", "EXPR", TEXT, FIELD(epilogue), FLAGS_PRODUCT, "matmul, conv: an expression of acc and any other names"},
    {"--batch", "N", POSITIVE, FIELD(batch), FLAGS_MATMUL, "matmul: the number of products"},
    {"--trans-a", "", SWITCH, FIELD(trans_a), FLAGS_MATMUL, "matmul: A is stored as K x M"},
    {"--trans-b", "", SWITCH, FIELD(trans_b), FLAGS_MATMUL, "matmul: B is stored as N x K"},
    {"--stride", "N", POSITIVE, FIELD(stride), FLAGS_CONV, "conv: default 1"},
    {"--pad", "N", NOT_NEGATIVE, FIELD(pad), FLAGS_CONV, "conv: default 0"},
    {"--dilation", "N", POSITIVE, FIELD(dilation), FLAGS_CONV, "conv: default 1"},
    {"--groups", "N", POSITIVE, FIELD(groups), FLAGS_CONV, "conv: default 1"},
    {"--candidates", "N", POSITIVE, FIELD(candidates), FLAGS_TUNE, "tune: the most kernels to try for an op (default 6)"},
    {"--help", "", SWITCH, FIELD(help), FLAGS_JSON, "Print this text"},
};
/* clang-format on */

clf_status parse_count(const char *name, const char *word, int64_t low, int64_t *count,
                       clf_error *error)
{
    char *end;
    errno = 0;
    *count = strtoll(word, &end, 10);
    if (end == word || *end || errno || *count < low)
        return INVALID(error, "%s is \"%s\", but must be a whole number of at least %" PRId64, name,
                       word, low);
    return CLF_OK;
}

int choice_index(const char *choices, const char *word)
{
    for (int index = 0; *choices; index++) {
        const size_t length = strcspn(choices, "|");
        if (length == strlen(word) && strncmp(choices, word, length) == 0)
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

static clf_status set_flag(const flag *given, const char *value, options *out, clf_error *error)
{
    void *field = (char *)out + given->field;
    if ((given->kind == SWITCH) != !value)
        return INVALID(error, "%s takes %s", given->name, value ? "no value" : given->value);
    if (given->kind == CHOICE && choice_index(given->value, value) < 0)
        return INVALID(error, "%s is \"%s\", but must be one of %s", given->name, value,
                       given->value);
    if (given->kind == SWITCH)
        *(bool *)field = true;
    else if (given->kind == TEXT || given->kind == CHOICE)
        *(const char **)field = value;
    else
        return parse_count(given->name, value, given->kind == POSITIVE, field, error);
    return CLF_OK;
}

static const flag *find_flag(const char *argument)
{
    const size_t length = strcspn(argument, "=");
    for (int i = 0; i < COUNT_OF(flags); i++)
        if (strlen(flags[i].name) == length && strncmp(flags[i].name, argument, length) == 0)
            return &flags[i];
    return NULL;
}

clf_status options_parse(int count, char **arguments, unsigned flag_sets, options *out,
                         clf_error *error)
{
    bool flags_ended = false;
    out->operands = arguments;
    for (int i = 0; i < count; i++) {
        char *argument = arguments[i];
        if (!flags_ended && strcmp(argument, "--") == 0) {
            flags_ended = true;
            continue;
        }
        if (flags_ended || argument[0] != '-' || (argument[1] >= '0' && argument[1] <= '9')) {
            arguments[out->operand_count++] = argument;
            continue;
        }
        const flag *given = find_flag(strcmp(argument, "-h") == 0 ? "--help" : argument);
        if (!given)
            return INVALID(error, "unknown flag %s", argument);
        if (!(given->set & (flag_sets | FLAGS_JSON)))
            return INVALID(error, "%s does not apply to %s", given->name, out->command);
        const char *equals = strchr(argument, '=');
        const bool takes_next = !equals && given->kind != SWITCH && i + 1 < count;
        TRY(set_flag(given, equals ? equals + 1 : takes_next ? arguments[++i] : NULL, out, error));
    }
    return CLF_OK;
}

void options_print_help(FILE *stream)
{
    enum { HELP_COLUMN = 31 };
    for (int i = 0; i < COUNT_OF(flags); i++) {
        int column = fprintf(stream, "  %s %s", flags[i].name, flags[i].value);
        if (column >= HELP_COLUMN) {
            (void)fputc('\n', stream);
            column = 0;
        }
        (void)fprintf(stream, "%*s%s\n", HELP_COLUMN - column, "", flags[i].help);
    }
}
