/* Specialises a template: replaces its markers, expands it, and keeps what its kernel uses. */
#include "base/marker.h"
#include "stage/form.h"
#include "stage/templates.h"

/* The file's name is the user's text, so only harmless characters are kept. */
static void add_line_directive(const char *file, int line, text *out)
{
    clf_text_format(out, "%c#line %d \"", VERBATIM, line);
    for (const char *letter = file; *letter; letter++) {
        const bool harmless = (unsigned char)*letter >= ' ' && !strchr("\"\\?\x7f", *letter);
        clf_text_append(out, harmless ? letter : "_", 1);
    }
    clf_text_add(out, "\"\n");
}

static void replace_markers(builder *build, const form *kernel, const char *line, text *out)
{
    const bool from_user = kernel->stage->user_source != NULL;
    if (from_user)
        add_line_directive(kernel->stage->template_name, 1, out);
    bool in_heading = false;
    for (int number = 1; *line; number++) {
        const char *end = line + strcspn(line, "\n"), *comment = end;
        const marker found = clf_marker_on(line, end, &comment);
        clf_text_append(out, &(char){VERBATIM}, from_user);
        clf_text_append(out, line, (size_t)(comment - line));
        clf_text_add(out, "\n");
        if (from_user && found != NO_MARKER)
            add_line_directive(clf_marker_name(found), 1, out);
        if (found == MARKER_PREFIX)
            clf_form_prefix(build, kernel, out);
        else if (found == MARKER_ARGS)
            clf_form_args(kernel, out);
        else if (found == MARKER_BINOP)
            clf_form_binop(build, kernel, out);
        if (from_user && found != NO_MARKER)
            add_line_directive(kernel->stage->template_name, number + 1, out);
        const bool opens_body = in_heading && memchr(line, '{', (size_t)(end - line));
        if (opens_body)
            clf_form_unpack(kernel, out);
        in_heading = found == MARKER_ARGS || (in_heading && !opens_body);
        line = *end ? end + 1 : end;
    }
}

static void check_declared(listing *names, const char *file, span name)
{
    if (!clf_listing_symbol(names, name)->declared)
        clf_text_format(names->out, "#error \"%s does not take %.*s\"\n", file,
                        SPAN_ARGUMENTS(name));
}

static void check_all_declared(listing *names, const char *file, const stage *described)
{
    for (int i = 0; i < described->operand_count; i++)
        check_declared(names, file, span_of(described->operands[i].name));
    for (int i = 0; i < described->parameter_count; i++)
        check_declared(names, file, span_of(described->parameters[i].name));
    const span defines = span_of(clf_text_string(&described->defines));
    for (const char *at = defines.start; (at = strstr(at, "#define ")); at++)
        check_declared(names, file, clf_first_word(at + strlen("#define "), defines.end));
}

static bool uses(const listing *names, const char *name)
{
    const symbol *named = clf_listing_find(names, span_of(name));
    return named && named->reached;
}

program_source clf_form_source(builder *build, const form *kernel)
{
    clf_arena_clear(&build->source_pool);
    text marked = {.pool = &build->source_pool}, out = marked;
    const stage *described = kernel->stage;
    const char *user_source = described->user_source;
    const char *name = user_source ? "lib/user.cl" : described->template_name;
    const char *source = user_source ? user_source : clf_template_text(build, name);
    if (!*source)
        BUILD_FAIL(build, CLF_INVALID, "template %s is empty", described->template_name);
    /* The opening checks these, so they come first; but not before a user's text. */
    clf_text_add(&marked, user_source ? "" : clf_text_string(&described->defines));
    replace_markers(build, kernel, source, &marked);

    listing names = clf_listing_start(build, kernel->port_count, &out);
    for (int i = 0; i < described->operand_count; i++)
        clf_listing_symbol(&names, span_of(described->operands[i].name))->kinds |= IS_OPERAND;
    for (int i = 0; i < kernel->number_count; i++)
        clf_listing_symbol(&names, span_of(kernel->numbers[i].name))->kinds |= IS_ARGUMENT;
    clf_template_expand(&names, name, marked.data);
    check_all_declared(&names, name, described);
    clf_listing_finish(&names);
    return (program_source){clf_text_string(&out),
                            clf_hash(out.data, out.length),
                            described->ignores_group_limit,
                            described->rewrite,
                            user_source != NULL,
                            names.may_chain,
                            uses(&names, "LOCAL_MEMORY"),
                            uses(&names, "AWAIT_OPERANDS"),
                            uses(&names, "LAST_ITEM_IDLES"),
                            described->chain_group};
}
