/* Memory that is freed all at once. A zeroed arena is empty and ready. */
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct arena {
    struct arena_block *newest;
    jmp_buf *escape; /* If not NULL, running out of memory jumps there, so that no call fails. */
} arena;

/* Zeroed memory for `count` items, or NULL when there is none. A count of 0 is not a failure. */
void *clf_arena_alloc(arena *pool, size_t count, size_t size);
void *clf_arena_copy(arena *pool, const void *items, size_t count, size_t size);
char *clf_arena_string(arena *pool, const char *string);
/* Makes room for one more zeroed item in an array of `count` that only these two functions have
 * made, and returns the array, which may have moved; or NULL, with the old array still good. */
void *clf_arena_grow(arena *pool, void *items, size_t count, size_t size);
/* A copy that clf_arena_grow can go on with. */
void *clf_arena_copy_growable(arena *pool, const void *items, size_t count, size_t size);
/* Empties it, but may keep a block for what comes next. */
void clf_arena_clear(arena *pool);
void clf_arena_free(arena *pool);

#define ARENA_NEW(pool, type, count) \
    ((type *)clf_arena_alloc((pool), (size_t)(count), sizeof(type)))

/* As clf_arena_grow, given the address of the pointer to the array. False if out of memory. */
static inline bool arena_reserve(arena *pool, void *array_address, size_t count, size_t size)
{
    void *items;
    memcpy(&items, array_address, sizeof items);
    items = clf_arena_grow(pool, items, count, size);
    return items && memcpy(array_address, &items, sizeof items);
}

/* Appends an item to such an array, and counts it. False if out of memory. */
#define ARENA_PUSH(pool, items, count, ...)                               \
    (arena_reserve((pool), &(items), (size_t)(count), sizeof *(items)) && \
     ((items)[(count)++] = __VA_ARGS__, true))
