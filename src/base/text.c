#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool reserve(text *out, size_t extra)
{
    if (out->failed || extra < out->capacity - out->length)
        return !out->failed;
    const size_t capacity = 2 * (out->length + extra) + 256;
    char *data = out->pool ? ARENA_NEW(out->pool, char, capacity) : realloc(out->data, capacity);
    if (!data) {
        out->failed = true;
        return false;
    }
    out->data = out->pool && out->data ? memcpy(data, out->data, out->length) : data;
    out->capacity = capacity;
    return true;
}

void clf_text_append(text *out, const char *bytes, size_t length)
{
    if (!reserve(out, length))
        return;
    memcpy(out->data + out->length, bytes, length);
    out->length += length;
    out->data[out->length] = '\0';
}

void clf_text_add(text *out, const char *string)
{
    clf_text_append(out, string, strlen(string));
}

void clf_text_format(text *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t room = out->failed ? 0 : out->capacity - out->length;
    const int length = vsnprintf(room ? out->data + out->length : NULL, room, format, arguments);
    va_end(arguments);
    out->failed |= length < 0;
    if (!reserve(out, (size_t)length)) {
        if (room)
            out->data[out->length] = '\0';
        return;
    }
    va_start(arguments, format);
    if ((size_t)length >= room)
        (void)vsnprintf(out->data + out->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    out->length += (size_t)length;
}

void clf_text_add_float(text *out, float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    clf_text_format(out, "as_float(0x%08" PRIx32 "u)", bits);
}

void clf_text_add_long(text *out, int64_t number)
{
    clf_text_format(out, "as_long(0x%" PRIx64 "ul)", (uint64_t)number);
}

const char *clf_text_string(const text *in)
{
    return in->data ? in->data : "";
}

void clf_text_free(text *in)
{
    free(in->data);
    *in = (text){0};
}

char *clf_arena_format(arena *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *string = ARENA_NEW(pool, char, bytes);
    va_start(arguments, format);
    (void)vsnprintf(string, string ? bytes : 0, format, arguments);
    va_end(arguments);
    return string;
}

bool clf_text_take(const char **at, const char *token)
{
    *at += strspn(*at, " \t\r\n");
    const bool found = strncmp(*at, token, strlen(token)) == 0;
    *at += found ? strlen(token) : 0;
    return found;
}

void clf_list_word(word_list *list, const char *word)
{
    const size_t length = strlen(list->text);
    (void)snprintf(list->text + length, sizeof list->text - length, "%s%s", length ? ", " : "",
                   word);
}

word_list clf_list_of(const char *const *words)
{
    word_list list = {0};
    for (; *words; words++)
        clf_list_word(&list, *words);
    return list;
}

int clf_index_among(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return -1;
}
