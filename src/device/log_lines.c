#include "device/build.h"

#include "base/integer.h"

#include <stdlib.h>

/* What NVIDIA and Oclgrind call the source. Any other name is a header's, or came from #line. */
static const char *const source_names[] = {"<kernel>", "input.cl"};

typedef struct place {
    const char *file;
    size_t file_length;
    unsigned long line;
} place;

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return *line ? line + 1 : line;
}

/* Moves `at` past one line of the source. */
static void advance(place *at, const char *line)
{
    static const char directive[] = "#line ";
    at->line++;
    if (strncmp(line, directive, strlen(directive)) != 0)
        return;
    char *rest;
    at->line = strtoul(line + strlen(directive), &rest, 10);
    if (strncmp(rest, " \"", 2) == 0) {
        at->file = rest + 2;
        at->file_length = strcspn(at->file, "\"\n");
    }
}

/* Stays at `cited` if the source has no such line, or if a directive gives that very name: the
 * compiler may then have followed it. */
static place locate(const char *source, place cited)
{
    place at = {cited.file, cited.file_length, 1}, found = cited;
    for (unsigned long number = 1; *source; number++, source = next_line(source)) {
        if (number == cited.line)
            found = at;
        advance(&at, source);
        if (at.file != cited.file && at.file_length == cited.file_length &&
            memcmp(at.file, cited.file, at.file_length) == 0)
            return cited;
    }
    return found;
}

/* Adds the citation that starts this line of the log, if any, and returns what follows it. */
static const char *add_citation(const char *line, const char *source, text *out)
{
    for (int i = 0; i < COUNT_OF(source_names); i++) {
        const size_t length = strlen(source_names[i]);
        if (strncmp(line, source_names[i], length) != 0 || line[length] != ':' ||
            !strspn(line + length + 1, "0123456789"))
            continue;
        char *rest;
        const place at =
            locate(source, (place){line, length, strtoul(line + length + 1, &rest, 10)});
        clf_text_append(out, at.file, at.file_length);
        clf_text_format(out, ":%lu", at.line);
        return rest;
    }
    return line;
}

void clf_log_follow_lines(const char *log, const char *source, text *out)
{
    while (*log) {
        const char *rest = add_citation(log, source, out);
        log = next_line(rest);
        clf_text_append(out, rest, (size_t)(log - rest));
    }
}
