#include "base/marker.h"

#include <string.h>

const char *clf_marker_name(marker which)
{
    static const char *const names[] = {"//PREFIX", "//ARGS", "//BINOP", ""};
    return names[which];
}

marker clf_marker_on(const char *line, const char *end, const char **start)
{
    const char *comment = line;
    while (comment < end && strncmp(comment, "//", 2) != 0)
        comment++;
    for (marker which = MARKER_PREFIX; which != NO_MARKER; which++) {
        const size_t length = strlen(clf_marker_name(which));
        if ((size_t)(end - comment) < length ||
            memcmp(comment, clf_marker_name(which), length) != 0)
            continue;
        if (comment + length < end && !strchr(" \t\r", comment[length]))
            continue;
        if (start)
            *start = comment;
        return which;
    }
    return NO_MARKER;
}
