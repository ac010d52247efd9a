#include "device/entry.h"

#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PROGRAM_SUFFIX ".clfprogram"
#define RECORD_SUFFIX ".clfrecord"

enum { CHECKSUM_AT = 8, KEY_AT = 24, HEADER_BYTES = 40, KEY_DIGITS = 32, LARGEST_FILE = 256 << 20 };

static const char signature[CHECKSUM_AT] = {'c', 'l', 'f', 'u', 's', 'e', 0, 1};

void clf_entry_name(entry_kind kind, hash128 key, char name[ENTRY_NAME_BYTES])
{
    (void)snprintf(name, ENTRY_NAME_BYTES, "%016" PRIx64 "%016" PRIx64 "%s", key.high, key.low,
                   kind == ENTRY_RECORD ? RECORD_SUFFIX : PROGRAM_SUFFIX);
}

/* `kind` if `rest` is `suffix`, or ENTRY_TEMPORARY if it is that of a writer's file for one. */
static entry_kind match_suffix(const char *rest, const char *suffix, entry_kind kind)
{
    if (strncmp(rest, suffix, strlen(suffix)) != 0)
        return ENTRY_FOREIGN;
    rest += strlen(suffix);
    if (!*rest)
        return kind;
    const bool temporary =
        *rest == '.' && !strcmp(rest + 1 + strspn(rest + 1, "0123456789-"), OS_TEMPORARY_SUFFIX);
    return temporary ? ENTRY_TEMPORARY : ENTRY_FOREIGN;
}

entry_kind clf_entry_kind(const char *name)
{
    if (strspn(name, "0123456789abcdef") != KEY_DIGITS)
        return ENTRY_FOREIGN;
    const entry_kind kind = match_suffix(name + KEY_DIGITS, PROGRAM_SUFFIX, ENTRY_PROGRAM);
    return kind ? kind : match_suffix(name + KEY_DIGITS, RECORD_SUFFIX, ENTRY_RECORD);
}

static void put_hash(char *bytes, hash128 hash)
{
    for (int i = 0; i < 16; i++)
        bytes[i] = (char)((i < 8 ? hash.low : hash.high) >> 8 * (i % 8));
}

static hash128 get_hash(const char *bytes)
{
    hash128 hash = {0, 0};
    for (int i = 0; i < 16; i++)
        *(i < 8 ? &hash.low : &hash.high) |= (uint64_t)(unsigned char)bytes[i] << 8 * (i % 8);
    return hash;
}

/* Its data is NULL when there is no memory. */
static text join(const char *folder, const char *name)
{
    text path = {0};
    clf_text_format(&path, "%s/%s", folder, name);
    return path;
}

/* `file` is followed by a zero byte. */
static bool parse(const char *name, const char *file, size_t length, cache_entry *entry)
{
    if (length < HEADER_BYTES || memcmp(file, signature, sizeof signature) != 0 ||
        !hash_equal(get_hash(file + CHECKSUM_AT), clf_hash(file + KEY_AT, length - KEY_AT)))
        return false;
    char own_name[ENTRY_NAME_BYTES];
    entry->key = get_hash(file + KEY_AT);
    clf_entry_name(clf_entry_kind(name), entry->key, own_name);
    size_t at = HEADER_BYTES;
    entry->device = file + at;
    at += strlen(entry->device) + 1;
    if (at > length || strcmp(name, own_name) != 0)
        return false;
    entry->label = file + at;
    at += strlen(entry->label) + 1;
    entry->payload = file + at;
    entry->length = length - at;
    return at <= length;
}

bool clf_entry_read(const char *folder, const char *name, cache_entry *entry)
{
    *entry = (cache_entry){0};
    text path = join(folder, name);
    size_t length;
    const bool good =
        path.data &&
        clf_file_read(path.data, LARGEST_FILE, &entry->file, &length, NULL) == CLF_OK &&
        parse(name, entry->file, length, entry);
    clf_text_free(&path);
    if (!good)
        clf_entry_free(entry);
    return good;
}

void clf_entry_free(cache_entry *entry)
{
    free(entry->file);
    *entry = (cache_entry){0};
}

static clf_status write_file(const text *path, text *file, hash128 key, clf_error *error)
{
    if (path->failed || file->failed)
        return OUT_OF_MEMORY(error);
    memcpy(file->data, signature, sizeof signature);
    put_hash(file->data + KEY_AT, key);
    put_hash(file->data + CHECKSUM_AT, clf_hash(file->data + KEY_AT, file->length - KEY_AT));
    os_writer *writer;
    TRY(clf_writer_open(path->data, ACCESS_PRIVATE, &writer, error));
    clf_writer_add(writer, file->data, file->length);
    return clf_writer_commit(writer, error);
}

clf_status clf_entry_write(const char *folder, const char *name, const cache_entry *entry,
                           clf_error *error)
{
    text path = join(folder, name), file = {0};
    clf_text_append(&file, (char[HEADER_BYTES]){0}, HEADER_BYTES);
    clf_text_append(&file, entry->device, strlen(entry->device) + 1);
    clf_text_append(&file, entry->label, strlen(entry->label) + 1);
    if (entry->length)
        clf_text_append(&file, entry->payload, entry->length);
    const clf_status status = write_file(&path, &file, entry->key, error);
    clf_text_free(&path);
    clf_text_free(&file);
    return status;
}

uint64_t clf_entry_bytes(const cache_entry *entry)
{
    return HEADER_BYTES + strlen(entry->device) + 1 + strlen(entry->label) + 1 + entry->length;
}

bool clf_entry_is_ours(const char *folder, const char *name)
{
    text path = join(folder, name);
    const bool ours = path.data && clf_path_info(path.data).is_ours;
    clf_text_free(&path);
    return ours;
}

void clf_entry_touch(const char *folder, const char *name)
{
    text path = join(folder, name);
    if (path.data)
        clf_path_touch(path.data);
    clf_text_free(&path);
}

clf_status clf_entry_remove(const char *folder, const char *name, clf_error *error)
{
    text path = join(folder, name);
    const clf_status status = path.data ? clf_path_remove(path.data, error) : OUT_OF_MEMORY(error);
    clf_text_free(&path);
    return status;
}
