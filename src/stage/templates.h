/* The text of the files in templates/. */
#pragma once

#include "stage/builder.h"

typedef struct template_file {
    const char *name, *source;
} template_file;

/* Ends with a NULL name. The build writes it. */
extern const template_file clf_embedded_templates[];
/* NULL if there is none of that name. */
const char *clf_embedded_template(const char *name);

/* From the builder's templates folder if it has one, else embedded. On failure, "". */
const char *clf_template_text(builder *build, const char *name);
/* Appends a template without its comment lines, and with `operand`, unless it is NULL, for each
 * dollar sign. A line `#include "file" [operand]` becomes that template. */
void clf_template_include(builder *build, const char *name, const char *operand, text *out);
/* Appends a line of a library template, which ends at `end`, in the same way. */
void clf_template_add_line(builder *build, const char *line, const char *end, const char *operand,
                           text *out);
