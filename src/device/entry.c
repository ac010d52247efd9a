#include "device/entry.h"

#include "base/file.h"
#include "base/text.h"

#include <stdio.h>

#define KEY_FORMAT "%016" PRIx64 "%016" PRIx64

enum { CHECKSUM_AT = 8, KEY_AT = 24, HEADER_BYTES = 40, KEY_DIGITS = 32, LARGEST_FILE = 256 << 20 };

static const char signature[CHECKSUM_AT] = {'c', 'l', 'f', 'u', 's', 'e', 0, 1};
static const char *const suffixes[] = {
    [ENTRY_PROGRAM] = ".clfprogram", [ENTRY_RECORD] = ".clfrecord"};

const char *clf_entry_path(arena *pool, const char *folder, entry_kind kind, hash128 key)
{
    return clf_arena_format(pool, "%s/" KEY_FORMAT "%s", folder, key.high, key.low, suffixes[kind]);
}

entry_kind clf_entry_kind(const path_info *file)
{
    if (!file->is_file || strspn(file->name, "0123456789abcdef") != KEY_DIGITS)
        return ENTRY_FOREIGN;
    for (entry_kind kind = ENTRY_PROGRAM; kind <= ENTRY_RECORD; kind++) {
        if (strncmp(file->name + KEY_DIGITS, suffixes[kind], strlen(suffixes[kind])) != 0)
            continue;
        const char *rest = file->name + KEY_DIGITS + strlen(suffixes[kind]);
        if (!*rest)
            return kind;
        if (*rest == '.' &&
            !strcmp(rest + 1 + strspn(rest + 1, "0123456789-"), OS_TEMPORARY_SUFFIX))
            return ENTRY_TEMPORARY;
    }
    return ENTRY_FOREIGN;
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

bool clf_entry_read(const char *path, arena *pool, cache_entry *entry)
{
    char *file;
    size_t length;
    if (clf_file_read(path, LARGEST_FILE, pool, &file, &length, NULL) != CLF_OK ||
        length < HEADER_BYTES || memcmp(file, signature, sizeof signature) != 0 ||
        !hash_equal(get_hash(file + CHECKSUM_AT), clf_hash(file + KEY_AT, length - KEY_AT)))
        return false;
    char digits[KEY_DIGITS + 1];
    entry->key = get_hash(file + KEY_AT);
    (void)snprintf(digits, sizeof digits, KEY_FORMAT, entry->key.high, entry->key.low);
    size_t at = HEADER_BYTES;
    entry->device = file + at;
    at += strlen(entry->device) + 1;
    if (at > length || strncmp(strrchr(path, '/') + 1, digits, KEY_DIGITS) != 0)
        return false;
    entry->label = file + at;
    at += strlen(entry->label) + 1;
    entry->payload = file + at;
    entry->length = length - at;
    return at <= length;
}

static clf_status write_file(const char *path, text *file, hash128 key, clf_error *error)
{
    TRY_ALLOC(!file->failed, error);
    memcpy(file->data, signature, sizeof signature);
    put_hash(file->data + KEY_AT, key);
    put_hash(file->data + CHECKSUM_AT, clf_hash(file->data + KEY_AT, file->length - KEY_AT));
    os_writer *writer;
    TRY(clf_writer_open(path, ACCESS_PRIVATE, &writer, error));
    clf_writer_add(writer, file->data, file->length);
    return clf_writer_commit(writer, error);
}

clf_status clf_entry_write(const char *path, const cache_entry *entry, uint64_t *bytes,
                           clf_error *error)
{
    text file = {0};
    clf_text_append(&file, (char[HEADER_BYTES]){0}, HEADER_BYTES);
    clf_text_append(&file, entry->device, strlen(entry->device) + 1);
    clf_text_append(&file, entry->label, strlen(entry->label) + 1);
    if (entry->length)
        clf_text_append(&file, entry->payload, entry->length);
    const clf_status status = write_file(path, &file, entry->key, error);
    *bytes = file.length;
    clf_text_free(&file);
    return status;
}
