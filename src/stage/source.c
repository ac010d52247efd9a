/* Specialises a template by replacing its markers. */
#include "base/marker.h"
#include "stage/prefix.h"
#include "stage/templates.h"

#include <string.h>

/* The file's name is the user's text, so only harmless characters are kept. */
static void add_line_directive(const char *file, int line, text *out)
{
    clf_text_format(out, "#line %d \"", line);
    for (const char *letter = file; *letter; letter++) {
        const bool harmless = (unsigned char)*letter >= ' ' && !strchr("\"\\?\x7f", *letter);
        clf_text_append(out, harmless ? letter : "_", 1);
    }
    clf_text_add(out, "\"\n");
}

/* Adds nothing if the line's comment is not a marker. */
static marker replace_marker(builder *build, const form *kernel, const char *line, const char *end,
                             text *out)
{
    const char *comment;
    const marker found = clf_marker_on(line, end, &comment);
    if (found == NO_MARKER)
        return found;
    clf_text_append(out, line, (size_t)(comment - line));
    clf_text_add(out, "\n");
    if (kernel->stage->user_source)
        add_line_directive(clf_marker_name(found), 1, out);
    if (found == MARKER_PREFIX)
        clf_form_prefix(build, kernel, out);
    else if (found == MARKER_ARGS)
        clf_form_args(kernel, out);
    else
        clf_form_binop(build, kernel, out);
    return found;
}

void clf_form_source(builder *build, const form *kernel, text *out)
{
    const char *name = kernel->stage->template_name, *user_source = kernel->stage->user_source;
    const char *line = user_source ? user_source : clf_template_text(build, name);
    if (user_source)
        add_line_directive(name, 1, out);
    bool in_heading = false;
    for (int number = 1; *line; number++) {
        const char *end = line + strcspn(line, "\n");
        const marker found = replace_marker(build, kernel, line, end, out);
        if (found != NO_MARKER) {
            in_heading = found == MARKER_ARGS;
            if (user_source)
                add_line_directive(name, number + 1, out);
        } else if (user_source) {
            clf_text_append(out, line, (size_t)(end - line));
            clf_text_add(out, "\n");
        } else {
            clf_template_add_line(build, line, end, NULL, out);
            if (in_heading && memchr(line, '{', (size_t)(end - line))) {
                clf_form_unpack(kernel, out);
                in_heading = false;
            }
        }
        line = *end ? end + 1 : end;
    }
    if (!out->length && !out->failed)
        BUILD_FAIL(build, CLF_INVALID, "template %s is empty", name);
}
