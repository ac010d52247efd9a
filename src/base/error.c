#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void clf_error_set(clf_error *error, clf_status status, const char *format, ...)
{
    if (!error)
        return;
    error->status = status;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void clf_error_prefix(clf_error *error, const char *format, ...)
{
    if (!error)
        return;
    char place[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    const size_t length = strlen(place);
    memmove(error->message + length, error->message, sizeof error->message - length - 1);
    memcpy(error->message, place, length);
    error->message[sizeof error->message - 1] = '\0';
}
