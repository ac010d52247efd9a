/* What the three markers of a template become. */
#pragma once

#include "stage/form.h"

void clf_form_prefix(const builder *build, const form *kernel, text *out);
void clf_form_args(const form *kernel, text *out);
/* What starts the kernel's body where its numbers are packed. */
void clf_form_unpack(const form *kernel, text *out);
void clf_form_binop(builder *build, const form *kernel, text *out);
