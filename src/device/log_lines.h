/* Some compilers ignore #line in their logs, and cite lines of the whole source instead. */
#pragma once

#include "base/text.h"

/* Adds `log` to `out`, with each such citation turned into the file and line that the source's
 * #line directives give. All else stays as it is. */
void clf_log_follow_lines(const char *log, const char *source, text *out);
