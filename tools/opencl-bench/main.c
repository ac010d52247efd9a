/* opencl-bench: runs, checks and times op-specs. */
#include "commands.h"
#include "output.h"

#include "base/integer.h"

#include <string.h>

enum { FLAGS_BENCH = FLAGS_PLAN | FLAGS_CHECK | FLAGS_TIME };

static const struct command {
    const char *name, *operands, *help;
    unsigned flag_sets;
    int (*run)(const options *settings);
} commands[] = {
    {"devices", "", "List the OpenCL devices", 0, command_devices},
    {"replay", "SPEC...", "Run op-specs and check their outputs",
     FLAGS_PLAN | FLAGS_CHECK | FLAGS_REPLAY, command_replay},
    {"bench", "SPEC...", "Check op-specs, then time them", FLAGS_BENCH, command_bench},
    {"matmul", "M N K", "Time [M, K] x [K, N]", FLAGS_BENCH | FLAGS_PRODUCT | FLAGS_MATMUL,
     command_matmul},
    {"conv", "N C H W K R [S]", "Time [N, C, H, W] under K filters of R x S",
     FLAGS_BENCH | FLAGS_PRODUCT | FLAGS_CONV, command_conv},
    {"tune", "SPEC...", "Time the candidate kernels, and keep the winners", FLAGS_PLAN | FLAGS_TUNE,
     command_tune},
    {"source", "SPEC...", "Print the specialised kernels", FLAGS_PLAN, command_source},
    {"cache", "list|clear|warm SPEC...", "Show, empty or fill the program cache", FLAGS_PLAN,
     command_cache},
};

static int print_help(FILE *stream, int exit_status)
{
    (void)fputs("Usage: opencl-bench COMMAND [OPERAND]... [FLAG]...\n"
                "A SPEC is a JSON file, or a folder of them.\n\nCommands:\n",
                stream);
    for (int i = 0; i < COUNT_OF(commands); i++)
        (void)fprintf(stream, "  %s %-*s %s\n", commands[i].name,
                      29 - (int)strlen(commands[i].name), commands[i].operands, commands[i].help);
    (void)fputs("\nFlags:\n", stream);
    options_print_help(stream);
    (void)fputs(
        "\nExamples:\n"
        "  opencl-bench replay tests/cases --storage image --max-image 16\n"
        "  opencl-bench bench tools/workloads/conv/08.json --dtype f16 --layout nhwc --profile\n"
        "  opencl-bench matmul 1024 1024 1024 --vs clblast\n"
        "  opencl-bench conv 1 32 56 56 64 3 --pad 1 --epilogue 'silu(acc + bias) + skip'\n"
        "  opencl-bench tune tools/workloads/matmul --dtype f16\n"
        "  opencl-bench source tools/workloads/fused/linear-gelu.json\n"
        "\nExit status: 0 all passed; 1 a result is wrong or slower than its baseline;\n"
        "2 bad input or usage; 3 the device or driver failed.\n",
        stream);
    return exit_status;
}

static int run_command(const struct command *command, int count, char **arguments)
{
    options settings = {.command = command->name};
    clf_error error;
    if (options_parse(count, arguments, command->flag_sets, &settings, &error) != CLF_OK)
        return usage_error("%s", error.message);
    return settings.help ? print_help(stdout, EXIT_PASSED) : command->run(&settings);
}

static int dispatch(int count, char **arguments)
{
    if (count < 2)
        return print_help(stderr, EXIT_BAD_INPUT);
    if (choice_index("--help|-h|help", arguments[1]) >= 0)
        return print_help(stdout, EXIT_PASSED);
    if (strcmp(arguments[1], "--version") == 0) {
        printf("opencl-bench (clfuse) %s\n", clf_version());
        return EXIT_PASSED;
    }
    for (int i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(arguments[1], commands[i].name) == 0)
            return run_command(&commands[i], count - 2, arguments + 2);
    return usage_error("unknown command \"%s\"", arguments[1]);
}

int main(int count, char **arguments)
{
    const int exit_status = dispatch(count, arguments);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return exit_status;
    print_message("cannot write to standard output");
    return exit_status ? exit_status : EXIT_BAD_INPUT;
}
