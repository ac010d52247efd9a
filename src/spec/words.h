/* The words by which a spec names types, layouts, storage and math. */
#pragma once

#include "base/error.h"

/* Each is also the key that takes such a word. */
typedef enum word_kind { WORD_DTYPE, WORD_LAYOUT, WORD_STORAGE, WORD_MATH, WORD_KINDS } word_kind;

extern const char *const clf_word_keys[WORD_KINDS];
extern const char *const clf_word_choices[WORD_KINDS]; /* For messages. */
/* The value of the public enum, or -1. Ignores case. */
int clf_word_find(word_kind kind, const char *word);
const char *clf_word_name(word_kind kind, int value);
