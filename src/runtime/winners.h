/* The results of tuning that a context knows, and their record on disk. Any thread may call any
 * function. */
#pragma once

#include "device/session.h"
#include "stage/options.h"

#include <stdatomic.h>

/* Newest first. A key may have several names, of which a choice takes the first that it offers, so
 * that tuning one core leaves the winners of the others alone. */
typedef struct winner_list {
    tuned_choice *items;
    int count;
} winner_list;

typedef struct winners {
    atomic_uint changes;
    os_mutex lock;
    arena pool; /* Keeps the earlier lists too, since other threads may be planning with them. */
    winner_list list;
    bool loaded;
} winners;

/* Reads the record the first time. The list lasts as long as `self`. */
clf_status clf_winners_get(winners *self, device_session *session, winner_list *list,
                           clf_error *error);
/* Puts `added` before those that are known or recorded by now, and writes the record if the session
 * has a cache folder. They are in force even if writing fails. */
clf_status clf_winners_add(winners *self, device_session *session, winner_list added,
                           clf_error *error);

bool clf_choices_equal(const tuned_choice *a, const tuned_choice *b);
