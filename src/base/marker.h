/* The three comments in a template that stand for generated code. */
#pragma once

/* In the order in which a template has them. */
typedef enum marker { MARKER_PREFIX, MARKER_ARGS, MARKER_BINOP, NO_MARKER } marker;

/* Such as "//ARGS". */
const char *clf_marker_name(marker which);
/* The marker that the line's comment starts with. If there is one, `start` (which may be NULL)
 * receives its place. */
marker clf_marker_on(const char *line, const char *end, const char **start);
