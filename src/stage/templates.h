/* The text of the files in templates/. */
#pragma once

#include "stage/listing.h"

typedef struct template_file {
    const char *name, *source;
} template_file;

/* Ends with a NULL name. The build writes it. */
extern const template_file clf_embedded_templates[];
/* NULL if there is none of that name. */
const char *clf_embedded_template(const char *name);

/* From the builder's templates folder if it has one, else embedded. */
const char *clf_template_text(builder *build, const char *name);

/* Starts a line that is passed on as it stands. */
enum { VERBATIM = '\1' };
/* Carries out the directives and substitutions of `source`, which errors call `name`, and lists
 * what is left. A mistake in the text becomes an #error. */
void clf_template_expand(listing *out, const char *name, const char *source);
