/* cJSON has no limits, cuts a string at \u0000, and places some faults one character late or not at
 * all. A scan that allocates nothing settles these before it runs. */
#include "spec/json.h"

#include <errno.h>
#include <math.h>

typedef struct scanner {
    const char *start, *at, *end;
    char open[MAX_JSON_DEPTH]; /* The brackets that are not closed yet. */
    int depth, items;
    clf_error *error;
} scanner;

static clf_status at_position(const scanner *in, clf_status status)
{
    int line = 1, column = 1;
    for (const char *at = in->start; at < in->at; at++) {
        if (*at == '\n' || (*at == '\r' && (at + 1 == in->end || at[1] != '\n'))) {
            line++;
            column = 1;
        } else if (((unsigned char)*at & 0xC0) != 0x80) {
            column++;
        }
    }
    clf_error_prefix(in->error, "line %d, column %d: ", line, column);
    return status;
}

#define BAD_TEXT(in, ...) at_position((in), INVALID((in)->error, __VA_ARGS__))

static bool is_one_of(char letter, const char *set)
{
    return letter && strchr(set, letter);
}

static bool looks_at(const scanner *in, const char *prefix)
{
    const size_t length = strlen(prefix);
    return (size_t)(in->end - in->at) >= length && memcmp(in->at, prefix, length) == 0;
}

/* Returns false at the end of the text. */
static bool skip_space(scanner *in)
{
    while (in->at < in->end && (*in->at == ' ' || is_one_of(*in->at, "\t\r\n")))
        in->at++;
    return in->at < in->end;
}

static clf_status unexpected(const scanner *in, const char *rule)
{
    int length = 0;
    while (length < 20 && in->at + length < in->end && (unsigned char)in->at[length] >= ' ')
        length++;
    if (!length)
        return BAD_TEXT(in, "syntax error: byte 0x%02x is not JSON", (unsigned char)*in->at);
    if (*in->at == '/' || *in->at == '#')
        rule = "JSON has no comments; use a \"comment\" key";
    else if (looks_at(in, "NaN") || looks_at(in, "Infinity") || looks_at(in, "-Infinity"))
        rule = "write \"nan\", \"inf\" or \"-inf\", in quotes";
    return BAD_TEXT(in, "syntax error at `%.*s`: %s", length, in->at, rule);
}

static clf_status scan_string(scanner *in)
{
    const char *opening = in->at;
    for (in->at++; in->at < in->end && *in->at != '"' && *in->at != '\n'; in->at++) {
        if (!*in->at || (*in->at == '\\' && looks_at(in, "\\u0000")))
            return BAD_TEXT(in, "a string may not hold a zero character");
        if (*in->at == '\\' && in->at + 1 < in->end && !is_one_of(*++in->at, "\"\\/bfnrtu")) {
            in->at--;
            return unexpected(in, "a backslash in a string is written twice");
        }
    }
    if (in->at == in->end || *in->at != '"') {
        in->at = opening;
        return BAD_TEXT(in, "syntax error: this string is not closed on its line");
    }
    in->at++;
    return CLF_OK;
}

/* A number, true, false or null. cJSON checks its form. */
static clf_status scan_word(scanner *in)
{
    const char *first = in->at;
    while (in->at < in->end && ((*in->at >= '0' && *in->at <= '9') ||
                                (*in->at >= 'a' && *in->at <= 'z') || is_one_of(*in->at, "+-.E")))
        in->at++;
    if (in->at > first && !(in->at == first + 1 && *first == '-'))
        return CLF_OK;
    in->at = first;
    return unexpected(in, "expected a number, a string in double quotes, true, false, [ or {");
}

static clf_status scan_item(scanner *in)
{
    if (++in->items > MAX_JSON_ITEMS)
        return BAD_TEXT(in, "over the limit of %d keys and values; put large data in a .npy file",
                        MAX_JSON_ITEMS);
    if (*in->at == '"')
        return scan_string(in);
    if (*in->at != '[' && *in->at != '{')
        return scan_word(in);
    if (in->depth == MAX_JSON_DEPTH)
        return BAD_TEXT(in, "nesting is deeper than the limit of %d", MAX_JSON_DEPTH);
    in->open[in->depth++] = *in->at++;
    return CLF_OK;
}

static clf_status scan(scanner *in)
{
    char last = '\0';
    while (skip_space(in)) {
        const char next = *in->at;
        const bool closes = next == ']' || next == '}';
        const bool in_object = in->depth && in->open[in->depth - 1] == '{';
        if (last && !in->depth)
            return unexpected(in, "the document has already ended");
        if (closes && last == ',')
            return unexpected(in, "the comma before it must be left out");
        if (closes && (!in->depth || in_object != (next == '}')))
            return unexpected(in, "it does not match the bracket that is open");
        if (in_object && (last == '{' || last == ',') && !closes && next != '"')
            return unexpected(in, "expected a key in double quotes");
        if (closes || next == ',' || next == ':') {
            in->depth -= closes;
            in->at++;
        } else {
            TRY(scan_item(in));
        }
        last = next;
    }
    if (!last)
        return BAD_TEXT(in, "syntax error: the text is empty, but must be a JSON object");
    if (in->depth)
        return BAD_TEXT(in, "syntax error: the text ends with a `%c` still open",
                        in->open[in->depth - 1]);
    return CLF_OK;
}

/* Walks the text beside its items, which come in the same order. False if out of memory. */
static bool keep_long_numbers(scanner *in, cJSON *item)
{
    for (; item; item = item->next) {
        if (!keep_long_numbers(in, item->child))
            return false;
        if (!cJSON_IsNumber(item))
            continue;
        while (!is_one_of(*in->at, "-0123456789"))
            if (*in->at == '"')
                (void)scan_string(in);
            else
                in->at++;
        const char *first = in->at;
        (void)scan_word(in);
        const size_t length = (size_t)(in->at - first);
        if (fabs(item->valuedouble) < 0x1p53)
            continue;
        if (!(item->valuestring = cJSON_malloc(length + 1)))
            return false;
        ((char *)memcpy(item->valuestring, first, length))[length] = '\0';
    }
    return true;
}

static clf_status parse_utf8(const char *bytes, size_t length, cJSON **document, clf_error *error)
{
    scanner in = {.start = bytes, .at = bytes, .end = bytes + length, .error = error};
    if (looks_at(&in, "\xEF\xBB\xBF"))
        in.start = in.at += 3;
    TRY(scan(&in));
    errno = 0;
    *document = cJSON_ParseWithLengthOpts(in.start, (size_t)(in.end - in.start), &in.at, false);
    if (!*document && errno == ENOMEM)
        return OUT_OF_MEMORY(error);
    const bool is_whole = *document && !skip_space(&in);
    if (is_whole && keep_long_numbers(&(scanner){in.start, in.start, .end = in.end}, *document))
        return CLF_OK;
    cJSON_Delete(*document);
    *document = NULL;
    return is_whole ? OUT_OF_MEMORY(error)
                    : unexpected(&in, "a comma, colon or value is missing or malformed");
}

static void add_utf8(text *out, uint32_t code)
{
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    const int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    char bytes[4] = {(char)(leads[tail] | code >> 6 * tail)};
    for (int i = 1; i <= tail; i++)
        bytes[i] = (char)(0x80 | (code >> 6 * (tail - i) & 0x3F));
    clf_text_append(out, bytes, (size_t)tail + 1);
}

static void add_utf16(text *out, const unsigned char *bytes, size_t length)
{
    const size_t high = bytes[0] == 0xFF;
    uint32_t first_half = 0;
    for (size_t i = 2; i + 1 < length; i += 2) {
        const uint32_t unit = (uint32_t)bytes[i + high] << 8 | bytes[i + 1 - high];
        if (unit >> 10 == 0x36)
            first_half = unit & 0x3FF;
        else
            add_utf8(out,
                     unit >> 10 == 0x37 ? 0x10000 + (first_half << 10 | (unit & 0x3FF)) : unit);
    }
}

clf_status clf_json_parse(const char *bytes, size_t length, cJSON **document, clf_error *error)
{
    *document = NULL;
    if (length > MAX_JSON_BYTES)
        return INVALID(error, "has %zu bytes, over the limit of %d", length, MAX_JSON_BYTES);
    if (length < 2 || (memcmp(bytes, "\xFF\xFE", 2) != 0 && memcmp(bytes, "\xFE\xFF", 2) != 0))
        return parse_utf8(bytes, length, document, error);
    text utf8 = {0};
    add_utf16(&utf8, (const unsigned char *)bytes, length);
    const clf_status status =
        utf8.failed ? OUT_OF_MEMORY(error)
                    : parse_utf8(clf_text_string(&utf8), utf8.length, document, error);
    clf_text_free(&utf8);
    return status;
}
