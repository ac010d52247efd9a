/* Arrays in .npy, .safetensors and .gguf files. Finding one reads only the file's header, and
 * checks that all of the data is there. */
#pragma once

#include "base/file.h"
#include "reference/reference.h"

typedef enum number_kind {
    NUMBER_FLOAT,
    NUMBER_BFLOAT,
    NUMBER_SIGNED,
    NUMBER_UNSIGNED,
    NUMBER_BOOLEAN
} number_kind;

typedef enum array_format { FORMAT_NPY, FORMAT_SAFETENSORS } array_format;

typedef struct stored_array {
    const char *path;
    uint64_t offset;
    shape shape;
    number_kind kind;
    int element_bytes;
    bool big_endian, fortran_order;
    clf_dtype quantised; /* Unless 0, it takes the place of the kind and the width. */
} stored_array;

static inline bool host_is_big_endian(void)
{
    const uint16_t one = 1;
    return *(const unsigned char *)&one == 0;
}

/* The unsigned integer in `count` bytes. */
uint64_t clf_bytes_value(const unsigned char *bytes, int count, bool big_endian);
/* Sets the kind and width, or returns false if the format has no such type that can be read. */
bool clf_stored_set_type(stored_array *array, array_format format, const char *name);
/* Refuses an array that runs past the end of its file. */
clf_status clf_stored_check_size(const stored_array *array, const os_file *file, clf_error *error);
/* Refuses, by what they are, the files that people mistake for arrays. */
clf_status clf_stored_check_kind(const os_file *file, clf_error *error);
/* Whether the file has the very bytes that the host would for this type. */
bool clf_stored_is_native(const stored_array *array, clf_dtype dtype);
/* The type that holds its values best. */
clf_dtype clf_stored_type(const stored_array *array);
int64_t clf_stored_size(const stored_array *array, int64_t count);
/* Decodes `count` elements, which are whole blocks, from `first` on, in the order that the file has
 * them. */
clf_status clf_stored_read(const stored_array *array, const os_file *file, int64_t first, int count,
                           exact_number *numbers, clf_error *error);

/* `path` must outlive the array. */
clf_status clf_npy_find(const char *path, stored_array *array, clf_error *error);
/* Replaces the file atomically. bf16 and blocks are written as f32. */
clf_status clf_npy_write(const char *path, const host_tensor *tensor, clf_error *error);
