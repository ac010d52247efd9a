#include "spec/words.h"

#include "base/integer.h"
#include "tensor/dtype.h"

const char *const clf_word_keys[WORD_KINDS] = {"dtype", "layout", "storage", "math"};
const char *const clf_word_choices[WORD_KINDS] = {
    ("f32, f16, bf16, i32, i64, i8, u8, bool, or quantised: q4_0, q4_1, q5_0, q5_1, q8_0, iq4_nl, "
     "mxfp4, q2_k, q3_k, q4_k, q5_k, q6_k or iq4_xs"),
    "nchw or nhwc", "auto, buffer or image", "exact, tf32 or rounded"};

/* A type also goes by its own name, which is the one that is written. */
static const struct {
    const char *word;
    word_kind kind;
    int value;
} words[] = {
    {"float32", WORD_DTYPE, CLF_F32},
    {"fp32", WORD_DTYPE, CLF_F32},
    {"float16", WORD_DTYPE, CLF_F16},
    {"fp16", WORD_DTYPE, CLF_F16},
    {"bfloat16", WORD_DTYPE, CLF_BF16},
    {"int32", WORD_DTYPE, CLF_I32},
    {"int64", WORD_DTYPE, CLF_I64},
    {"int8", WORD_DTYPE, CLF_I8},
    {"uint8", WORD_DTYPE, CLF_U8},
    {"nchw", WORD_LAYOUT, CLF_NCHW},
    {"nhwc", WORD_LAYOUT, CLF_NHWC},
    {"auto", WORD_STORAGE, CLF_STORAGE_AUTO},
    {"buffer", WORD_STORAGE, CLF_BUFFER},
    {"image", WORD_STORAGE, CLF_IMAGE},
    {"exact", WORD_MATH, CLF_MATH_EXACT},
    {"tf32", WORD_MATH, CLF_MATH_TF32},
    {"rounded", WORD_MATH, CLF_MATH_ROUNDED},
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
    for (int dtype = CLF_F32; kind == WORD_DTYPE && dtype < DTYPE_COUNT; dtype++)
        if (same_word(word, clf_dtype_name((clf_dtype)dtype)))
            return dtype;
    for (int i = 0; i < COUNT_OF(words); i++)
        if (words[i].kind == kind && same_word(word, words[i].word))
            return words[i].value;
    return -1;
}

const char *clf_word_name(word_kind kind, int value)
{
    if (kind == WORD_DTYPE)
        return clf_dtype_name((clf_dtype)value);
    for (int i = 0; i < COUNT_OF(words); i++)
        if (words[i].kind == kind && words[i].value == value)
            return words[i].word;
    return "auto";
}
