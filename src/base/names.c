#include "base/names.h"

#include "base/hash.h"

struct name_slot {
    const char *name;
    int number;
};

/* The slot that holds the name, or else the empty one where it belongs. */
static struct name_slot *slot_for(const name_table *table, const char *name)
{
    size_t at = (size_t)clf_hash(name, strlen(name)).low % table->capacity;
    while (table->slots[at].name && strcmp(table->slots[at].name, name) != 0)
        at = (at + 1) % table->capacity;
    return &table->slots[at];
}

static bool grow(name_table *table, arena *pool)
{
    name_table larger = {.count = table->count, .capacity = 2 * table->capacity + 16};
    larger.slots = ARENA_NEW(pool, struct name_slot, larger.capacity);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].name)
            *slot_for(&larger, table->slots[i].name) = table->slots[i];
    *table = larger;
    return true;
}

int clf_names_find(const name_table *table, const char *name)
{
    return table->capacity ? slot_for(table, name)->number : 0;
}

bool clf_names_add(name_table *table, arena *pool, const char *name, int number)
{
    if (2 * table->count >= table->capacity && !grow(table, pool))
        return false;
    *slot_for(table, name) = (struct name_slot){name, number};
    table->count++;
    return true;
}

size_t clf_name_length(const char *source)
{
    return strspn(source, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789");
}

bool clf_name_is_valid(const char *name)
{
    return *name && (*name < '0' || *name > '9') && !name[clf_name_length(name)];
}
