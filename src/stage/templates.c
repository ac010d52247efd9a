#include "stage/templates.h"

#include "base/file.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TEMPLATE_BYTES = 1 << 20, MAX_INCLUDE_DEPTH = 8, MAX_NAME_BYTES = 128 };

static const char *read_from_folder(builder *build, const char *name)
{
    for (int i = 0; i < build->files_read_count; i++)
        if (strcmp(build->files_read[i].name, name) == 0)
            return build->files_read[i].source;
    text path = {0};
    clf_text_format(&path, "%s/%s", build->options->templates_dir, name);
    char *bytes = NULL;
    build->status = path.failed
                        ? OUT_OF_MEMORY(build->error)
                        : clf_file_read(path.data, MAX_TEMPLATE_BYTES, &bytes, NULL, build->error);
    clf_text_free(&path);
    if (build->status != CLF_OK)
        return "";
    const template_file file = {clf_arena_string(&build->pool, name),
                                clf_arena_string(&build->pool, bytes)};
    free(bytes);
    template_file *files = clf_arena_grow(&build->pool, build->files_read,
                                          (size_t)build->files_read_count, sizeof *files);
    if (!files || !file.name || !file.source) {
        BUILD_OUT_OF_MEMORY(build);
        return "";
    }
    build->files_read = files;
    files[build->files_read_count++] = file;
    return file.source;
}

const char *clf_embedded_template(const char *name)
{
    const template_file *file = clf_embedded_templates;
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    return file->source;
}

const char *clf_template_text(builder *build, const char *name)
{
    if (build->status != CLF_OK)
        return "";
    if (build->options->templates_dir)
        return read_from_folder(build, name);
    const char *source = clf_embedded_template(name);
    if (source)
        return source;
    BUILD_FAIL(build, CLF_INVALID, "there is no template %s", name);
    return "";
}

/* Copies up to the first of `stops`, and returns what follows any quote and space there. */
static const char *take_word(const char *from, const char *stops, char word[MAX_NAME_BYTES])
{
    const size_t length = strcspn(from, stops), kept = length < MAX_NAME_BYTES ? length : 0;
    memcpy(word, from, kept);
    word[kept] = '\0';
    return from + length + strspn(from + length, "\" ");
}

void clf_template_add_line(builder *build, const char *line, const char *end, const char *operand,
                           text *out)
{
    static const char directive[] = "#include \"";
    if (strncmp(line, directive, strlen(directive)) == 0) {
        char name[MAX_NAME_BYTES], named[MAX_NAME_BYTES];
        take_word(take_word(line + strlen(directive), "\"\n", name), " \r\n", named);
        clf_template_include(build, name, *named ? named : operand, out);
        return;
    }
    if (strncmp(line, "//", 2) == 0)
        return;
    for (const char *sign; operand && (sign = memchr(line, '$', (size_t)(end - line)));
         line = sign + 1) {
        clf_text_append(out, line, (size_t)(sign - line));
        clf_text_add(out, operand);
    }
    clf_text_append(out, line, (size_t)(end - line));
    clf_text_add(out, "\n");
}

void clf_template_include(builder *build, const char *name, const char *operand, text *out)
{
    if (++build->include_depth > MAX_INCLUDE_DEPTH)
        BUILD_FAIL(build, CLF_INVALID, "template %s includes itself", name);
    for (const char *line = clf_template_text(build, name); *line;) {
        const char *end = line + strcspn(line, "\n");
        clf_template_add_line(build, line, end, operand, out);
        line = *end ? end + 1 : end;
    }
    build->include_depth--;
}
