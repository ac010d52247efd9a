/* Files of tensors: .gguf, .safetensors, the .safetensors.index.json of a model in shards, and
 * .npy, whose one tensor has the name "". Opening one checks its header, and reads no data.
 *
 * An archive is for one thread at a time. Its strings last as long as it does. */
#ifndef CLFUSE_ARCHIVE_H
#define CLFUSE_ARCHIVE_H

#include <clfuse/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct clf_archive clf_archive;

CLF_API clf_status clf_archive_open(const char *path, clf_archive **archive, clf_error *error);
CLF_API void clf_archive_release(clf_archive *archive);

/* The names of its tensors, and the keys of its metadata, in the file's order. NULL past the last.
 */
CLF_API const char *clf_archive_name(const clf_archive *archive, size_t index);
CLF_API const char *clf_archive_key(const clf_archive *archive, size_t index);

/* Fills in the shape, and the type that holds the file's values best. The caller sets `size`. */
CLF_API clf_status clf_archive_describe(clf_archive *archive, const char *name,
                                        clf_tensor_params *params, clf_error *error);
/* Gives all `count` elements in row-major order, converted to `host_type`. */
CLF_API clf_status clf_archive_read(clf_archive *archive, const char *name, clf_dtype host_type,
                                    void *data, size_t count, clf_error *error);
/* Fills a tensor of the same shape, and of any type, a few megabytes at a time. */
CLF_API clf_status clf_archive_load(clf_archive *archive, const char *name, clf_tensor *tensor,
                                    clf_error *error);

/* A key has one value or a list of them, all numbers or all text. This counts them: 0 if it is
 * absent. */
CLF_API size_t clf_archive_count(const clf_archive *archive, const char *key);
/* Reads all `count` numbers of a key, converted to `host_type`. A boolean is 0 or 1. */
CLF_API clf_status clf_archive_numbers(const clf_archive *archive, const char *key,
                                       clf_dtype host_type, void *data, size_t count,
                                       clf_error *error);
/* One text of a key. It ends in a zero, and may hold others. `length` may be NULL. */
CLF_API clf_status clf_archive_text(const clf_archive *archive, const char *key, size_t index,
                                    const char **bytes, size_t *length, clf_error *error);

#ifdef __cplusplus
}
#endif
#endif
