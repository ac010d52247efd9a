/* The text of the files in templates/. */
#pragma once

#include "base/embedded.h"
#include "stage/listing.h"

extern const embedded_file clf_embedded_templates[];
/* NULL if there is none of that name. */
const char *clf_embedded_template(const char *name);

/* From the builder's templates folder if it has one, else embedded. */
const char *clf_template_text(builder *build, const char *name);

/* Starts a line that is passed on as it stands. */
enum { VERBATIM = '\1' };
/* Carries out the directives and substitutions of `source`, which errors call `name`, and lists
 * what is left. A mistake in the text becomes an #error. */
void clf_template_expand(listing *out, const char *name, const char *source);
