#include "spec/words.h"

#include "base/integer.h"

const char *const clf_word_keys[WORD_KINDS] = {"dtype", "layout", "storage", "math"};
const char *const clf_word_choices[WORD_KINDS] = {"f32, f16, bf16, i32, i64, i8, u8 or bool",
                                                  "nchw or nhwc", "auto, buffer or image",
                                                  "exact or tf32"};

/* The first word for a value is the one that is written. */
static const struct {
    const char *word;
    word_kind kind;
    int value;
} words[] = {
    {"f32", WORD_DTYPE, CLF_F32},         {"float32", WORD_DTYPE, CLF_F32},
    {"fp32", WORD_DTYPE, CLF_F32},        {"f16", WORD_DTYPE, CLF_F16},
    {"float16", WORD_DTYPE, CLF_F16},     {"fp16", WORD_DTYPE, CLF_F16},
    {"bf16", WORD_DTYPE, CLF_BF16},       {"bfloat16", WORD_DTYPE, CLF_BF16},
    {"i32", WORD_DTYPE, CLF_I32},         {"int32", WORD_DTYPE, CLF_I32},
    {"i64", WORD_DTYPE, CLF_I64},         {"int64", WORD_DTYPE, CLF_I64},
    {"i8", WORD_DTYPE, CLF_I8},           {"int8", WORD_DTYPE, CLF_I8},
    {"u8", WORD_DTYPE, CLF_U8},           {"uint8", WORD_DTYPE, CLF_U8},
    {"bool", WORD_DTYPE, CLF_BOOL},       {"nchw", WORD_LAYOUT, CLF_NCHW},
    {"nhwc", WORD_LAYOUT, CLF_NHWC},      {"auto", WORD_STORAGE, CLF_STORAGE_AUTO},
    {"buffer", WORD_STORAGE, CLF_BUFFER}, {"image", WORD_STORAGE, CLF_IMAGE},
    {"exact", WORD_MATH, CLF_MATH_EXACT}, {"tf32", WORD_MATH, CLF_MATH_TF32},
};

/* Not tolower, which follows the locale. */
static bool same_word(const char *given, const char *lower_case)
{
    for (; *lower_case; given++, lower_case++)
        if ((*given >= 'A' && *given <= 'Z' ? *given - 'A' + 'a' : *given) != *lower_case)
            return false;
    return !*given;
}

int clf_word_find(word_kind kind, const char *word)
{
    for (int i = 0; i < COUNT_OF(words); i++)
        if (words[i].kind == kind && same_word(word, words[i].word))
            return words[i].value;
    return -1;
}

const char *clf_word_name(word_kind kind, int value)
{
    for (int i = 0; i < COUNT_OF(words); i++)
        if (words[i].kind == kind && words[i].value == value)
            return words[i].word;
    return "auto";
}
