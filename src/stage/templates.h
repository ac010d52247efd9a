/* The text of the files in templates/. */
#ifndef CLF_STAGE_TEMPLATES_H
#define CLF_STAGE_TEMPLATES_H

#include "stage/builder.h"

typedef struct template_file {
    const char *name, *source;
} template_file;

/* Ends with a NULL name. The build writes it. */
extern const template_file clf_embedded_templates[];

/* From the builder's templates folder if it has one, else embedded. On failure, "". */
const char *clf_template_text(builder *build, const char *name);

#endif
