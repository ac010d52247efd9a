/* opencl-bench: runs, checks and times op-specs. */
#include "commands.h"
#include "help.h"
#include "output.h"

#include <string.h>

static int help(FILE *stream, help_format format, int exit_status)
{
    print_help(stream, format);
    return exit_status;
}

static int run_command(const command *chosen, int count, char **arguments)
{
    options settings = {.command = chosen->about.name};
    clf_error error;
    if (options_parse(count, arguments, chosen->flag_sets, &settings, &error) != CLF_OK)
        return usage_error("%s", error.message);
    return settings.help ? help(stdout, HELP_TEXT, EXIT_PASSED) : chosen->run(&settings);
}

static int dispatch(int count, char **arguments)
{
    if (count < 2)
        return help(stderr, HELP_TEXT, EXIT_BAD_INPUT);
    if (choice_index("--help|-h|help", arguments[1]) >= 0)
        return help(stdout, HELP_TEXT, EXIT_PASSED);
    if (strcmp(arguments[1], "--help=man") == 0)
        return help(stdout, HELP_MAN, EXIT_PASSED);
    if (strcmp(arguments[1], "--help=markdown") == 0)
        return help(stdout, HELP_MARKDOWN, EXIT_PASSED);
    if (strcmp(arguments[1], "--version") == 0) {
        printf("opencl-bench (clfuse) %s\n", clf_version());
        return EXIT_PASSED;
    }
    for (int i = 0; i < command_count; i++)
        if (strcmp(arguments[1], commands[i].about.name) == 0)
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
