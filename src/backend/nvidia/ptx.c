/* NVIDIA's OpenCL front end refuses the instructions of sm_90a, but keeps comments in inline PTX,
 * and loads PTX text as a binary. */
#include "backend/nvidia/nvidia.h"

#include <stdlib.h>

#define OPEN "/*90a"
#define OPEN_ENTRY "/*90a-entry"
#define CLOSE "90a*/"

static bool starts_with(const char *whole, const char *start)
{
    return !strncmp(whole, start, strlen(start));
}

/* The first `directive` that is a word of its own and outside line comments. */
static const char *find_directive(const char *ptx, const char *directive)
{
    for (const char *at = ptx; *at; at += starts_with(at, "//") ? strcspn(at, "\n") : 1)
        if (*at == '.' && starts_with(at, directive) && strspn(at + strlen(directive), " \t\r\n"))
            return at;
    return NULL;
}

static bool is_recent(const char *version)
{
    char *end;
    const long major = strtol(version + strlen(".version"), &end, 10);
    return major > 8 || (major == 8 && *end == '.' && strtol(end + 1, NULL, 10) >= 3);
}

static bool has_line(const text *lines, const char *line, size_t length)
{
    for (const char *at = clf_text_string(lines); *at; at += strcspn(at, "\n") + 1)
        if (!strncmp(at, line, length) && at[length] == '\n')
            return true;
    return false;
}

/* Copies `ptx` to `code`, but for the entry's directives. Unrolling may have repeated those. */
static clf_status uncover(const char *ptx, text *code, text *directives, clf_error *error)
{
    for (const char *open; (open = strstr(ptx, OPEN));) {
        const bool for_entry = starts_with(open, OPEN_ENTRY);
        const char *start = open + strlen(for_entry ? OPEN_ENTRY : OPEN);
        const char *close = strstr(start, CLOSE);
        if (!close)
            return FAIL(error, CLF_DEVICE_ERROR, "the PTX has a " OPEN " with no " CLOSE);
        const size_t length = (size_t)(close - start);
        clf_text_append(code, ptx, (size_t)(open - ptx));
        if (!for_entry) {
            clf_text_append(code, start, length);
        } else if (!has_line(directives, start, length)) {
            clf_text_append(directives, start, length);
            clf_text_add(directives, "\n");
        }
        ptx = close + strlen(CLOSE);
    }
    clf_text_add(code, ptx);
    return code->failed || directives->failed ? OUT_OF_MEMORY(error) : CLF_OK;
}

static clf_status rewrite(const char *code, const char *directives, text *out, clf_error *error)
{
    const char *version = find_directive(code, ".version");
    const char *directive = version ? find_directive(version, ".target") : NULL;
    const char *machine = directive ? strstr(directive, "sm_") : NULL;
    const char *entry = machine ? find_directive(machine, ".entry") : NULL;
    const char *body = entry ? strchr(entry, '{') : NULL;
    if (!body)
        return FAIL(error, CLF_DEVICE_ERROR, "the driver's binary is not the PTX of a kernel");
    const char *rest = code;
    if (!is_recent(version)) {
        clf_text_append(out, code, (size_t)(version - code));
        clf_text_add(out, ".version 8.3");
        rest = version + strlen(".version");
        rest += strspn(rest, " \t");
        rest += strspn(rest, "0123456789.");
    }
    clf_text_append(out, rest, (size_t)(machine - rest));
    clf_text_add(out, "sm_90a");
    rest = machine + strspn(machine, "sm_0123456789a");
    clf_text_append(out, rest, (size_t)(body - rest));
    clf_text_add(out, directives);
    clf_text_add(out, body);
    return out->failed ? OUT_OF_MEMORY(error) : CLF_OK;
}

clf_status clf_ptx_retarget(const char *ptx, text *out, clf_error *error)
{
    text code = {0}, directives = {0};
    clf_status status = uncover(ptx, &code, &directives, error);
    if (status == CLF_OK)
        status = rewrite(clf_text_string(&code), clf_text_string(&directives), out, error);
    clf_text_free(&code);
    clf_text_free(&directives);
    return status;
}
