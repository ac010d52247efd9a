#include "runtime/winners.h"

#include "base/text.h"

#include <stdlib.h>

/* The record's name, and its first line. Each other line is a key, a space and a name. */
#define FORMAT "clfuse tuning 1"

enum { HALF_KEY_DIGITS = 16, KEY_DIGITS = 2 * HALF_KEY_DIGITS };

bool clf_choices_equal(const tuned_choice *a, const tuned_choice *b)
{
    return hash_equal(a->key, b->key) && strcmp(a->name.text, b->name.text) == 0;
}

static uint64_t parse_half_key(const char *digits)
{
    char half[HALF_KEY_DIGITS + 1] = "";
    memcpy(half, digits, HALF_KEY_DIGITS);
    return strtoull(half, NULL, 16);
}

static bool parse_line(const char *line, size_t length, tuned_choice *item)
{
    if (strspn(line, "0123456789abcdef") != KEY_DIGITS || line[KEY_DIGITS] != ' ' ||
        length - KEY_DIGITS > sizeof item->name.text)
        return false;
    *item = (tuned_choice){
        .key = {.high = parse_half_key(line), .low = parse_half_key(line + HALF_KEY_DIGITS)}};
    memcpy(item->name.text, line + KEY_DIGITS + 1, length - KEY_DIGITS - 1);
    return true;
}

/* Passes over what it does not understand. False if out of memory. */
static bool read_record(device_session *session, arena *pool, winner_list *list)
{
    const char *record = clf_record_get(session, FORMAT, pool);
    const char *line =
        record && strncmp(record, FORMAT "\n", strlen(FORMAT "\n")) == 0 ? record : "";
    bool whole = true;
    while (whole && *line) {
        const size_t length = strcspn(line, "\n");
        tuned_choice item;
        whole =
            !parse_line(line, length, &item) || ARENA_PUSH(pool, list->items, list->count, item);
        line += length + (line[length] == '\n');
    }
    return whole;
}

static clf_status write_record(device_session *session, winner_list list, arena *scratch,
                               clf_error *error)
{
    text record = {.pool = scratch};
    clf_text_add(&record, FORMAT "\n");
    for (const tuned_choice *item = list.items; item < list.items + list.count; item++)
        clf_text_format(&record, "%016" PRIx64 "%016" PRIx64 " %s\n", item->key.high, item->key.low,
                        item->name.text);
    TRY_ALLOC(!record.failed, error);
    return clf_record_put(session, FORMAT, record.data, record.length, error);
}

clf_status clf_winners_get(winners *self, device_session *session, winner_list *list,
                           clf_error *error)
{
    clf_mutex_lock(&self->lock);
    if (!self->loaded) {
        self->list = (winner_list){0};
        self->loaded = read_record(session, &self->pool, &self->list);
    }
    const bool loaded = self->loaded;
    *list = self->list;
    clf_mutex_unlock(&self->lock);
    return loaded ? CLF_OK : OUT_OF_MEMORY(error);
}

/* `merged` has room. */
static void merge(winner_list *merged, winner_list older)
{
    for (int i = 0; i < older.count; i++) {
        int same = 0;
        while (same < merged->count && !clf_choices_equal(&merged->items[same], &older.items[i]))
            same++;
        if (same == merged->count)
            merged->items[merged->count++] = older.items[i];
    }
}

static clf_status add(winners *self, device_session *session, winner_list added, arena *scratch,
                      clf_error *error)
{
    winner_list recorded = {0}, merged = {0};
    if (read_record(session, scratch, &recorded))
        merged.items =
            ARENA_NEW(&self->pool, tuned_choice, added.count + recorded.count + self->list.count);
    TRY_ALLOC(merged.items, error);
    merge(&merged, added);
    merge(&merged, recorded);
    merge(&merged, self->list);
    self->list = merged;
    self->loaded = true;
    atomic_fetch_add(&self->changes, 1);
    return *clf_session_cache(session).cache_dir ? write_record(session, merged, scratch, error)
                                                 : CLF_OK;
}

clf_status clf_winners_add(winners *self, device_session *session, winner_list added,
                           clf_error *error)
{
    arena scratch = {0};
    clf_mutex_lock(&self->lock);
    const clf_status status = add(self, session, added, &scratch, error);
    clf_mutex_unlock(&self->lock);
    clf_arena_free(&scratch);
    return status;
}
