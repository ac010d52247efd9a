/* Arrays in .npy and .safetensors files. Finding one reads only the file's header, and checks that
 * all of the data is there. */
#pragma once

#include "base/file.h"
#include "base/names.h"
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
/* Decodes `count` elements from `first` on, in the order that the file has them. */
clf_status clf_stored_read(const stored_array *array, const os_file *file, int64_t first, int count,
                           double *numbers, clf_error *error);

/* `path` must outlive the array. */
clf_status clf_npy_find(const char *path, stored_array *array, clf_error *error);
/* Replaces the file atomically. f16 stays f16, and bf16 is written as f32. */
clf_status clf_npy_write(const char *path, const host_tensor *tensor, clf_error *error);

/* The header of a .safetensors file. */
typedef struct safetensors {
    name_table keys; /* To the index of an array, plus 1. */
    stored_array *arrays;
} safetensors;

/* All of `out` lives in `pool`, but for `path`, which must outlive it. */
clf_status clf_safetensors_open(const char *path, arena *pool, safetensors *out, clf_error *error);
clf_status clf_safetensors_find(const safetensors *header, const char *key, stored_array *array,
                                clf_error *error);
