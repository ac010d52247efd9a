#include "stage/templates.h"

#include "base/file.h"

enum { MAX_TEMPLATE_BYTES = 1 << 20 };

static const char *read_from_folder(builder *build, const char *name)
{
    const char *path = BUILD_NAME(build, "%s/%s", build->options->templates_dir, name);
    char **source = clf_build_memo(build, clf_hash(path, strlen(path)), sizeof *source);
    if (!*source)
        BUILD_TRY(build, clf_file_read(path, MAX_TEMPLATE_BYTES, &build->files, source, NULL,
                                       build->error));
    return *source;
}

const char *clf_embedded_template(const char *name)
{
    const embedded_file *file = clf_embedded_templates;
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    return file->source;
}

const char *clf_template_text(builder *build, const char *name)
{
    const char *source =
        build->options->templates_dir ? read_from_folder(build, name) : clf_embedded_template(name);
    if (!source)
        BUILD_FAIL(build, CLF_INVALID, "there is no template %s", name);
    return source;
}
