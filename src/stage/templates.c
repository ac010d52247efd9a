#include "stage/templates.h"

#include "base/file.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TEMPLATE_BYTES = 1 << 20 };

static const char *read_from_folder(builder *build, const char *name)
{
    for (int i = 0; i < build->files_read_count; i++)
        if (strcmp(build->files_read[i].name, name) == 0)
            return build->files_read[i].source;
    const char *path = clf_build_name(build, "%s/%s", build->options->templates_dir, name);
    char *bytes = NULL;
    if (build->status == CLF_OK)
        build->status = clf_file_read(path, MAX_TEMPLATE_BYTES, &bytes, NULL, build->error);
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
