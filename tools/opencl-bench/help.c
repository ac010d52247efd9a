#include "help.h"

#include "commands.h"

#include "base/integer.h"

#include <ctype.h>

static const char about_specs[] =
    "A SPEC is an op-spec: a JSON file that holds a graph of operators and its data.\n"
    "A folder stands for its `.json` files, by name, or if it has none for those of its folders.\n"
    "A spec that fails does not stop the rest, and the exit status is the highest that applies.\n"
    "Messages go to stderr, as does progress on a terminal.\n";

/* clang-format off */
static const topic variables[] = {
    {"CLFUSE_DEVICE", "", "The default for `--device`", NULL, NULL},
    {"CLFUSE_CACHE_DIR", "", "The default for `--cache-dir`", "It takes the place of `$XDG_CACHE_HOME/clfuse`.", NULL},
    {"CLFUSE_RECORD", "", "A folder into which each run is written as an op-spec", NULL, "regression.md#recording"},
    {"CLFUSE_RECORD_BYTES", "", "The cap on that folder's size", NULL, NULL},
    {"CLFUSE_ADDRESSES", "", "With 0, no buffer's address is kept from launch to launch", NULL, "kernels.md#launches-on-nvidia"},
    {"CLFUSE_CHAINS", "", "With 0, every launch runs apart; with 1, they are chained wherever they can be", NULL, "kernels.md#chains"},
    {"CLFUSE_EXTENSIONS", "", "With 0, kernels use no subgroups, dot products or Clang's extensions", NULL, "kernels.md#extensions"},
    {"OPENBLAS_LIBRARY", "", "The library that `--vs openblas` opens", "The default is `libopenblas.so.0`.", NULL},
};

static const topic exit_statuses[] = {
    {"0", "", "All passed", NULL, NULL},
    {"1", "", "A result is wrong, or slower than its baseline", NULL, NULL},
    {"2", "", "Bad input or usage", NULL, NULL},
    {"3", "", "The device or its driver failed", "That includes running out of memory, and work that it cannot do.", NULL},
};
/* clang-format on */

static const char examples[] =
    "  opencl-bench replay tests/cases --storage image --max-image 16\n"
    "  opencl-bench replay recorded --explain --junit results.xml\n"
    "  opencl-bench bench tools/workloads/conv/08.json --dtype f16 --layout nhwc --profile\n"
    "  opencl-bench matmul 1024 1024 1024 --vs clblast\n"
    "  opencl-bench conv 1 32 56 56 64 3 --pad 1 --epilogue 'silu(acc + bias) + skip'\n"
    "  opencl-bench tune tools/workloads/matmul --dtype f16\n"
    "  opencl-bench source tools/workloads/fused/linear-gelu.json\n";

/* How one format writes each part of the page. */
typedef struct style {
    const char *opening, *closing, *before_examples, *after_examples;
    /* Returns what stands for a character, or NULL for itself. */
    const char *(*escape)(char letter, bool in_code);
    void (*heading)(FILE *out, const char *title);
    const char *before_group, *after_group;
    const char *before_topics;
    void (*topic)(FILE *out, const topic *about);
} style;

static void put(FILE *out, const char *(*escape)(char, bool), const char *string)
{
    bool in_code = false;
    for (; *string; string++) {
        const char *escaped = escape(*string, in_code);
        (void)(escaped ? fputs(escaped, out) : fputc(*string, out));
        in_code ^= *string == '`';
    }
}

static const char *text_escape(char letter, bool in_code)
{
    (void)in_code;
    return letter == '`' ? "" : NULL;
}

static void text_heading(FILE *out, const char *title)
{
    (void)fprintf(out, "\n%s:\n", title);
}

static void text_topic(FILE *out, const topic *about)
{
    enum { HELP_COLUMN = 31 };
    int column = fprintf(out, "  %s %s", about->name, about->takes);
    if (column >= HELP_COLUMN) {
        (void)fputc('\n', out);
        column = 0;
    }
    (void)fprintf(out, "%*s", HELP_COLUMN - column, "");
    put(out, text_escape, about->summary);
    (void)fputc('\n', out);
}

static const char *man_escape(char letter, bool in_code)
{
    switch (letter) {
    case '`':
        return in_code ? "\\fR" : "\\fB";
    case '-':
        return "\\-";
    case '\'':
        return "\\(aq";
    case '\\':
        return "\\e";
    default:
        return NULL;
    }
}

static void man_heading(FILE *out, const char *title)
{
    (void)fputs(".SH ", out);
    for (; *title; title++)
        (void)fputc(toupper((unsigned char)*title), out);
    (void)fputc('\n', out);
}

static void man_topic(FILE *out, const topic *about)
{
    (void)fputs(".TP\n\\fB", out);
    put(out, man_escape, about->name);
    (void)fputs(*about->takes ? " \\fI" : "", out);
    put(out, man_escape, about->takes);
    (void)fputs("\\fR\n", out);
    put(out, man_escape, about->summary);
    (void)fputs(".\n", out);
    if (about->detail) {
        put(out, man_escape, about->detail);
        (void)fputc('\n', out);
    }
}

static const char *markdown_escape(char letter, bool in_code)
{
    (void)in_code;
    return letter == '|' ? "\\|" : NULL;
}

static void markdown_heading(FILE *out, const char *title)
{
    (void)fprintf(out, "\n## %s\n", title);
}

static void markdown_topic(FILE *out, const topic *about)
{
    (void)fprintf(out, "| `%s%s", about->name, *about->takes ? " " : "");
    put(out, markdown_escape, about->takes);
    (void)fputs(about->link ? "` | [" : "` | ", out);
    put(out, markdown_escape, about->summary);
    if (about->link)
        (void)fprintf(out, "](%s)", about->link);
    (void)fputs(about->detail ? ". " : ".", out);
    put(out, markdown_escape, about->detail ? about->detail : "");
    (void)fputs(" |\n", out);
}

static const style styles[] = {
    [HELP_TEXT] = {.opening = "Usage: opencl-bench COMMAND [OPERAND]... [FLAG]...\n\n",
                   .closing = "",
                   .before_examples = "",
                   .after_examples = "",
                   .escape = text_escape,
                   .heading = text_heading,
                   .before_group = " ",
                   .after_group = ":\n",
                   .before_topics = "",
                   .topic = text_topic},
    [HELP_MAN] = {.opening = ".\\\" Written by opencl-bench --help=man. Do not edit.\n"
                             ".TH OPENCL\\-BENCH 1 \"\" \"clfuse\" \"User Commands\"\n"
                             ".SH NAME\n"
                             "opencl\\-bench \\- run, check and time neural\\-network op\\-specs "
                             "on an OpenCL device\n"
                             ".SH SYNOPSIS\n"
                             "\\fBopencl\\-bench\\fR \\fICOMMAND\\fR [\\fIOPERAND\\fR]... "
                             "[\\fIFLAG\\fR]...\n"
                             ".SH DESCRIPTION\n",
                  .closing = ".SH SEE ALSO\n"
                             "The pages \\fIopencl\\-bench.md\\fR, \\fIop\\-spec.md\\fR and "
                             "\\fIregression.md\\fR of the clfuse manual.\n",
                  .before_examples = ".EX\n",
                  .after_examples = ".EE\n",
                  .escape = man_escape,
                  .heading = man_heading,
                  .before_group = ".SS ",
                  .after_group = "\n",
                  .before_topics = "",
                  .topic = man_topic},
    [HELP_MARKDOWN] = {.opening = "\n",
                       .closing = "\n",
                       .before_examples = "\n```sh\n",
                       .after_examples = "```\n",
                       .escape = markdown_escape,
                       .heading = markdown_heading,
                       .before_group = "\n",
                       .after_group = ":\n",
                       .before_topics = "\n| | meaning |\n|---|---|\n",
                       .topic = markdown_topic},
};

/* Names the commands that take a set of flags. */
static void start_flag_set(FILE *out, const style *page, unsigned set)
{
    int left = 0;
    for (int i = 0; i < command_count; i++)
        left += (commands[i].flag_sets & set) != 0;
    (void)fprintf(out, "%sFor %s", page->before_group, set == FLAGS_JSON ? "any command" : "");
    for (int i = 0; i < command_count; i++)
        if (commands[i].flag_sets & set) {
            left--;
            (void)fprintf(out, "%s%s", commands[i].about.name,
                          left > 1 ? ", "
                          : left   ? " and "
                                   : "");
        }
    (void)fprintf(out, "%s%s", page->after_group, page->before_topics);
}

static void print_topics(FILE *out, const style *page, const char *title, const topic *topics,
                         int count)
{
    page->heading(out, title);
    (void)fputs(page->before_topics, out);
    for (int i = 0; i < count; i++)
        page->topic(out, &topics[i]);
}

void print_help(FILE *stream, help_format format)
{
    const style *page = &styles[format];
    (void)fputs(page->opening, stream);
    put(stream, page->escape, about_specs);

    page->heading(stream, "Commands");
    (void)fputs(page->before_topics, stream);
    for (int i = 0; i < command_count; i++)
        page->topic(stream, &commands[i].about);

    page->heading(stream, "Flags");
    for (int i = 0; i < flag_count; i++) {
        if (i == 0 || flags[i].set != flags[i - 1].set)
            start_flag_set(stream, page, flags[i].set);
        page->topic(stream, &flags[i].about);
    }

    print_topics(stream, page, "Environment", variables, COUNT_OF(variables));
    print_topics(stream, page, "Exit status", exit_statuses, COUNT_OF(exit_statuses));
    page->heading(stream, "Examples");
    (void)fputs(page->before_examples, stream);
    put(stream, page->escape, examples);
    (void)fprintf(stream, "%s%s", page->after_examples, page->closing);
}
