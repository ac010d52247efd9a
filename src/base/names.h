/* A hash table from names to numbers. A zeroed table is empty and ready. */
#pragma once

#include "base/arena.h"

typedef struct name_table {
    struct name_slot *slots;
    size_t count, capacity;
} name_table;

/* 0 for a name that is not there. */
int clf_names_find(const name_table *table, const char *name);
/* `name` is new and outlives the table, and `number` is not 0. False if out of memory. */
bool clf_names_add(name_table *table, arena *pool, const char *name, int number);
/* The count of letters, digits and underscores at the start. */
size_t clf_name_length(const char *source);
/* Whether it matches [A-Za-z_][A-Za-z0-9_]*. */
bool clf_name_is_valid(const char *name);
