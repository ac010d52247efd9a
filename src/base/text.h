/* A growing string. Running out of memory is remembered, so that a writer checks once, at its end.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/hash.h"

/* A zeroed text is empty and ready. */
typedef struct text {
    char *data;
    size_t length, capacity;
    bool failed;
    arena *pool; /* If not NULL, it grows there, and is not to be freed. */
} text;

void clf_text_append(text *out, const char *bytes, size_t length);
void clf_text_add(text *out, const char *string);
/* Not for floating-point numbers, whose form would follow the locale. */
void clf_text_format(text *out, const char *format, ...) PRINTF_LIKE(2);
/* An OpenCL C expression for exactly this float, or this long. */
void clf_text_add_float(text *out, float number);
void clf_text_add_long(text *out, int64_t number);
/* The contents, never NULL. */
const char *clf_text_string(const text *in);
void clf_text_free(text *in);

/* A new string in `pool`, or NULL if out of memory. */
char *clf_arena_format(arena *pool, const char *format, ...) PRINTF_LIKE(2);

/* Moves past white space, and past `token` if that comes next. */
bool clf_text_take(const char **at, const char *token);

/* "a, b, c", for messages. A zeroed list is empty. */
typedef struct word_list {
    char text[512];
} word_list;
void clf_list_word(word_list *list, const char *word);
/* For these two, `words` ends with NULL. The index of a word that is not there is -1. */
word_list clf_list_of(const char *const *words);
int clf_index_among(const char *const *words, const char *word);

/* A build step: turns the binary that the driver gives for a source into the one to load. */
typedef clf_status binary_rewrite(const char *binary, text *out, clf_error *error);

/* A text with exactly one kernel, as the planner hands it to the device. */
typedef struct program_source {
    const char *source;
    hash128 hash;
    bool ignores_group_limit; /* The driver understates the work-group that it can have. */
    binary_rewrite *rewrite;  /* Or NULL. */
    bool from_user;           /* A compile error is the caller's fault. */
    /* Whether it can be a function of a chain, and then which of the prelude's means it uses. */
    bool may_chain, has_local_memory, awaits, has_idle_item;
    int chain_group; /* Unless 0, the only work-group of a chain that suits its registers. */
} program_source;
