#include "options.h"

#include "base/integer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FIELD(name) offsetof(options, name)

/* The parser, --help, the man page and docs/opencl-bench.md all follow this table. After a change,
 * build the target `manual`. Flags of one set stay together. */
/* clang-format off */
const flag flags[] = {
    {FLAGS_JSON, SWITCH, FIELD(json), {"--json", "", "Print one JSON object a line, and nothing else on stdout", NULL, "#json"}},
    {FLAGS_JSON, SWITCH, FIELD(help), {"--help", "", "Print the commands and flags", NULL, NULL}},

    {FLAGS_DEVICE, TEXT, FIELD(device), {"--device", "N|TEXT", "Pick the device by index, or part of its name",
        "The default is `CLFUSE_DEVICE`, else the best GPU, else any.", NULL}},
    {FLAGS_DEVICE, TEXT, FIELD(cache_dir), {"--cache-dir", "DIR", "Keep programs in DIR, or with `\"\"` nowhere", NULL, "cache.md"}},

    {FLAGS_PLAN, CHOICE, FIELD(core), {"--core", CORE_CHOICES, "Force the kernel family of matmul and conv", NULL, "kernels.md"}},
    {FLAGS_PLAN, TEXT, FIELD(dtype), {"--dtype", "f32|f16|bf16", "Override the type of the floats",
        "A float `dtype` on an op is overridden too. What 16 bits cannot hold stays in f32.", "op-spec.md#precision"}},
    {FLAGS_PLAN, TEXT, FIELD(layout), {"--layout", "nchw|nhwc", "Override the layout of every rank-4 tensor", NULL, NULL}},
    {FLAGS_PLAN, TEXT, FIELD(math), {"--math", "exact|tf32|rounded", "Override the spec's `math`", NULL, NULL}},
    {FLAGS_PLAN, TEXT, FIELD(storage), {"--storage", "auto|buffer|image", "Override where float tensors and results are stored", NULL, NULL}},
    {FLAGS_PLAN, LIST, FIELD(sizes), {"--size", "NAME=N", "Set one of the spec's named sizes", "It may be repeated.", "op-spec.md#named-sizes"}},
    {FLAGS_PLAN, POSITIVE, FIELD(max_image), {"--max-image", "N", "Lower the device's longest image side",
        "Small tensors are then tiled.", "tiling.md"}},
    {FLAGS_PLAN, POSITIVE, FIELD(max_alloc), {"--max-alloc", "BYTES", "Lower the device's largest allocation", NULL, NULL}},
    {FLAGS_PLAN, POSITIVE, FIELD(max_work_group), {"--max-work-group", "N", "Lower the device's largest work-group", NULL, NULL}},
    {FLAGS_PLAN, POSITIVE, FIELD(max_memory), {"--max-memory", "BYTES", "Bound the plan's device memory",
        "What does not fit runs region by region.", "tiling.md#regions"}},
    {FLAGS_PLAN, SWITCH, FIELD(no_fuse), {"--no-fuse", "", "Give each map a launch of its own", NULL, NULL}},
    {FLAGS_PLAN, TEXT, FIELD(templates), {"--templates", "DIR", "Read the library's templates from DIR",
        "A kernel can then change with no rebuild.", NULL}},

    {FLAGS_CHECK, POSITIVE, FIELD(steps), {"--steps", "N", "Run N steps; when timing, also N steps a batch",
        "Each step applies the spec's updates, and the last is checked.", NULL}},
    {FLAGS_CHECK, SWITCH, FIELD(no_check), {"--no-check", "", "Do not check the outputs", NULL, NULL}},
    {FLAGS_CHECK, SWITCH, FIELD(explain), {"--explain", "", "After a mismatch, find the first op that goes wrong", NULL, "regression.md#finding-a-fault"}},
    {FLAGS_CHECK, TEXT, FIELD(save), {"--save", "DIR", "Write each output as `DIR/NAME.npy`",
        "Right or wrong, it is written in logical order, with bf16 as f32. If an earlier spec of the run has one of its names, the Nth spec's go to `DIR/N/`.", NULL}},
    {FLAGS_CHECK, TEXT, FIELD(junit), {"--junit", "FILE", "Write JUnit XML, with a test case for each spec", NULL, NULL}},

    {FLAGS_REPLAY, SWITCH, FIELD(update), {"--update", "", "Rewrite each spec's expectations", NULL, "regression.md#updating-expectations"}},

    {FLAGS_TIME, CHOICE, FIELD(versus), {"--vs", "clblast|openblas", "Time another library on the same work", NULL, "#other-libraries"}},
    {FLAGS_TIME, SWITCH, FIELD(profile), {"--profile", "", "Time each kernel, against the device's measured peaks", NULL, "#profiles"}},
    {FLAGS_TIME, TEXT, FIELD(trace), {"--trace", "FILE", "Write one step of each spec for Perfetto",
        "`chrome://tracing` reads it too.", NULL}},
    {FLAGS_TIME, TEXT, FIELD(save_baseline), {"--save-baseline", "FILE", "Store the times and their noise", NULL, NULL}},
    {FLAGS_TIME, TEXT, FIELD(baseline), {"--baseline", "FILE", "Fail on a slowdown beyond the noise", NULL, "regression.md#baselines"}},

    {FLAGS_PRODUCT, TEXT, FIELD(epilogue), {"--epilogue", "EXPR", "Fuse an expression of `acc` and any other names", NULL, "#epilogues"}},

    {FLAGS_MATMUL, POSITIVE, FIELD(batch), {"--batch", "N", "The number of products", NULL, NULL}},
    {FLAGS_MATMUL, SWITCH, FIELD(trans_a), {"--trans-a", "", "A is stored as K x M", NULL, NULL}},
    {FLAGS_MATMUL, SWITCH, FIELD(trans_b), {"--trans-b", "", "B is stored as N x K", NULL, NULL}},

    {FLAGS_CONV, POSITIVE, FIELD(stride), {"--stride", "N", "The stride on both axes (default 1)", NULL, NULL}},
    {FLAGS_CONV, NOT_NEGATIVE, FIELD(pad), {"--pad", "N", "The padding on every side (default 0)", NULL, NULL}},
    {FLAGS_CONV, POSITIVE, FIELD(dilation), {"--dilation", "N", "The dilation on both axes (default 1)", NULL, NULL}},
    {FLAGS_CONV, POSITIVE, FIELD(groups), {"--groups", "N", "The number of channel groups (default 1)", NULL, NULL}},

    {FLAGS_TUNE, POSITIVE, FIELD(candidates), {"--candidates", "N", "The most kernels to try for an op (default 6)", NULL, "#tuning"}},

    {FLAGS_SOURCE, TEXT, FIELD(target), {"--target", "NAME", "Plan for a kind of GPU, with none present",
        "It is `rdna`, `rdna3`, `arc`, `xe`, `adreno`, `mali`, `apple`, `turing`, `ampere`, `hopper` or `blackwell`.", "devices.md#targets"}},

    {FLAGS_REPORT, POSITIVE, FIELD(seconds), {"--seconds", "N", "Start nothing more after this long (default 300)", NULL, NULL}},
};
/* clang-format on */
const int flag_count = COUNT_OF(flags);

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

static clf_status append_to_list(const char *name, const char *value, char *list, clf_error *error)
{
    const size_t length = strlen(list), room = LIST_BYTES - length;
    if (!*value || (size_t)snprintf(list + length, room, "%s%s", length ? "," : "", value) >= room)
        return INVALID(error, "the values of %s must have 1 to %d bytes", name, LIST_BYTES - 1);
    return CLF_OK;
}

static clf_status set_flag(const flag *given, const char *value, options *out, clf_error *error)
{
    const char *name = given->about.name, *takes = given->about.takes;
    void *field = (char *)out + given->field;
    if ((given->kind == SWITCH) != !value)
        return INVALID(error, "%s takes %s", name, value ? "no value" : takes);
    if (given->kind == CHOICE && choice_index(takes, value) < 0)
        return INVALID(error, "%s is \"%s\", but must be one of %s", name, value, takes);
    if (given->kind == SWITCH)
        *(bool *)field = true;
    else if (given->kind == LIST)
        return append_to_list(name, value, field, error);
    else if (given->kind == TEXT || given->kind == CHOICE)
        *(const char **)field = value;
    else
        return parse_count(name, value, given->kind == POSITIVE, field, error);
    return CLF_OK;
}

static const flag *find_flag(const char *argument)
{
    const size_t length = strcspn(argument, "=");
    for (int i = 0; i < COUNT_OF(flags); i++)
        if (strlen(flags[i].about.name) == length &&
            strncmp(flags[i].about.name, argument, length) == 0)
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
            return INVALID(error, "%s does not apply to %s", given->about.name, out->command);
        const char *equals = strchr(argument, '=');
        const bool takes_next = !equals && given->kind != SWITCH && i + 1 < count;
        TRY(set_flag(given, equals ? equals + 1 : takes_next ? arguments[++i] : NULL, out, error));
    }
    return CLF_OK;
}
