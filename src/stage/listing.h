/* A program's lines, each with the name that it helps to define, so that only those which the
 * kernel reaches are printed. Private to stage/. */
#pragma once

#include "stage/builder.h"

typedef struct span {
    const char *start, *end;
} span;

static inline span span_of(const char *string)
{
    return (span){string, string + strlen(string)};
}

static inline bool span_is(span word, const char *string)
{
    const size_t length = strlen(string);
    return word.start && (size_t)(word.end - word.start) == length &&
           memcmp(word.start, string, length) == 0;
}

static inline bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

/* For "%.*s". */
#define SPAN_ARGUMENTS(text) (int)((text).end - (text).start), (text).start

enum { IS_MACRO = 1, IS_CODE = 2, IS_OPERAND = 4, IS_ARGUMENT = 8 };

typedef struct symbol {
    span name;
    span body; /* Of a macro without parameters, or a loop's variable; or else NULL. */
    unsigned kinds;
    bool declared, reached;
    struct listed_line *lines;
    struct symbol *next_in_bucket;
} symbol;

/* It lives in the builder's source_pool. */
typedef struct listing {
    builder *build;
    text *out;
    symbol **buckets;
    size_t bucket_count;
    symbol root; /* Has the lines that are always printed. */
    struct listed_line *first, *last;
    bool may_chain; /* The template has said so. */
} listing;

/* The first run of letters, digits and underscores; empty, and at the end, if there is none. */
span clf_first_word(const char *from, const char *end);

/* The count of operands says how many names to expect. */
listing clf_listing_start(builder *build, int operands, text *out);
/* NULL if the name is unknown. */
symbol *clf_listing_find(const listing *self, span name);
/* Finds the name, or adds it. The spans given to a listing must last as long as it does. */
symbol *clf_listing_symbol(listing *self, span name);
span clf_listing_copy(listing *self, span original);
void clf_listing_add(listing *self, symbol *owner, span line);
/* Prints the root's lines and all that they mention. */
void clf_listing_finish(listing *self);

typedef struct evaluation {
    int64_t value;
    bool failed;
    span unknown; /* The name that has no number, if that is why. */
} evaluation;
/* Works out an integer expression of macros, with `defined` and all of C's operators but those on
 * bits. If `as_int`, it fails unless the compiler would give the same `int` wherever it stands. */
evaluation clf_listing_evaluate(const listing *self, span expression, bool as_int);
