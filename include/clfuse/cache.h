/* Looking into, and emptying, a folder of cached programs. In each call a NULL `folder` means the
 * default one, and a folder that does not exist is empty. */
#ifndef CLFUSE_CACHE_H
#define CLFUSE_CACHE_H

#include <clfuse/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Filled in by the library. Its strings last until the visitor returns. */
typedef struct clf_cache_entry {
    size_t size;
    const char *file;   /* Its name in the folder. */
    const char *device; /* The device and driver that it is for; "" if it is damaged. */
    const char *label;  /* A program's kernel, or a record's name; "" if it is damaged. */
    bool is_record;     /* A self-check's answer or a tuning result, not a program. */
    bool damaged;       /* Or in the format of another version. It will be rebuilt. */
    uint64_t bytes;
    int64_t last_used; /* In seconds since 1970. */
} clf_cache_entry;

typedef void clf_cache_visitor(const clf_cache_entry *entry, void *user);

/* Writes the path of the default folder: CLFUSE_CACHE_DIR, else clfuse in the user's cache folder,
 * else "" where the environment names none. */
CLF_API clf_status clf_cache_default_folder(char *path, size_t capacity, clf_error *error);
CLF_API clf_status clf_cache_list(const char *folder, clf_cache_visitor *visit, void *user,
                                  clf_error *error);
/* Removes the library's own files, records included, and nothing else. `removed` may be NULL. */
CLF_API clf_status clf_cache_clear(const char *folder, size_t *removed, clf_error *error);

#ifdef __cplusplus
}
#endif
#endif
