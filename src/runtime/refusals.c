/* The record has a line for each limit: the program's hash as two numbers, and the size. */
#include "runtime/refusals.h"

#include "base/integer.h"
#include "base/text.h"

#include <stdlib.h>

#define RECORD "work-group limits 1"
enum { MOST_KEPT = 4096 };

bool clf_refusals_cover(group_limit_list list, const group_limit *limit)
{
    for (int i = 0; i < list.count; i++)
        if (hash_equal(list.items[i].program, limit->program) && list.items[i].most <= limit->most)
            return true;
    return false;
}

static bool add(refusals *self, const group_limit *limit)
{
    return limit->most < 1 || clf_refusals_cover(self->list, limit) ||
           ARENA_PUSH(&self->pool, self->list.items, self->list.count, *limit);
}

static void load(refusals *self, device_session *session)
{
    arena pool = {0};
    for (char *at = (char *)clf_record_get(session, RECORD, &pool); at && *at;) {
        group_limit limit;
        limit.program.low = strtoull(at, &at, 16);
        limit.program.high = strtoull(at, &at, 16);
        limit.most = strtoll(at, &at, 10);
        if (*at++ != '\n' || !add(self, &limit))
            break;
    }
    clf_arena_free(&pool);
    self->loaded = true;
}

clf_status clf_refusals_get(refusals *self, device_session *session, arena *pool,
                            group_limit_list *list, clf_error *error)
{
    *list = (group_limit_list){0};
    clf_mutex_lock(&self->lock);
    if (!self->loaded)
        load(self, session);
    bool copied = true;
    for (int i = 0; copied && i < self->list.count; i++)
        copied = ARENA_PUSH(pool, list->items, list->count, self->list.items[i]);
    clf_mutex_unlock(&self->lock);
    return copied ? CLF_OK : OUT_OF_MEMORY(error);
}

void clf_refusals_keep(refusals *self, device_session *session, group_limit_list proven)
{
    clf_mutex_lock(&self->lock);
    load(self, session); /* Another process may have added to it. */
    for (int i = 0; i < proven.count; i++)
        (void)add(self, &proven.items[i]);
    text record = {0};
    for (int i = (int)max64(self->list.count - MOST_KEPT, 0); i < self->list.count; i++) {
        const group_limit *limit = &self->list.items[i];
        clf_text_format(&record, "%" PRIx64 " %" PRIx64 " %" PRId64 "\n", limit->program.low,
                        limit->program.high, limit->most);
    }
    if (!record.failed)
        (void)clf_record_put(session, RECORD, clf_text_string(&record), record.length, NULL);
    clf_text_free(&record);
    clf_mutex_unlock(&self->lock);
}
