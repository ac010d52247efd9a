#include "base/arena.h"

#include "base/integer.h"

#include <stdint.h>
#include <stdlib.h>

enum { BLOCK_BYTES = 32768, SMALLEST_ARRAY = 4 };

struct arena_block {
    struct arena_block *older;
    size_t used, capacity;
    max_align_t data[];
};

void *clf_arena_alloc(arena *pool, size_t count, size_t size)
{
    const bool too_large = size && count > SIZE_MAX / 2 / size;
    const size_t unit = _Alignof(max_align_t), bytes = (count * size + unit - 1) / unit * unit;
    struct arena_block *block = pool->newest;
    if (too_large || !block || block->capacity - block->used < bytes) {
        const size_t capacity = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;
        block = too_large ? NULL : calloc(1, sizeof *block + capacity);
        if (!block && pool->escape)
            longjmp(*pool->escape, 1);
        if (!block)
            return NULL;
        block->older = pool->newest;
        block->capacity = capacity;
        pool->newest = block;
    }
    block->used += bytes;
    return (char *)block->data + block->used - bytes;
}

void *clf_arena_copy(arena *pool, const void *items, size_t count, size_t size)
{
    void *copy = clf_arena_alloc(pool, count, size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

char *clf_arena_string(arena *pool, const char *string)
{
    return clf_arena_copy(pool, string, strlen(string) + 1, 1);
}

void *clf_arena_grow(arena *pool, void *items, size_t count, size_t size)
{
    /* Capacities are powers of two, so the count alone says when the array is full. */
    if (count && (count < SMALLEST_ARRAY || (count & (count - 1))))
        return items;
    void *larger = clf_arena_alloc(pool, count ? 2 * count : SMALLEST_ARRAY, size);
    return larger && count ? memcpy(larger, items, count * size) : larger;
}

void *clf_arena_copy_growable(arena *pool, const void *items, size_t count, size_t size)
{
    void *copy =
        clf_arena_alloc(pool, (size_t)max64(ceil_pow2((int64_t)count), SMALLEST_ARRAY), size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

void clf_arena_clear(arena *pool)
{
    struct arena_block *kept = pool->newest;
    if (!kept)
        return;
    clf_arena_free(&(arena){.newest = kept->older});
    memset(kept->data, 0, kept->used);
    kept->older = NULL;
    kept->used = 0;
}

void clf_arena_free(arena *pool)
{
    while (pool->newest) {
        struct arena_block *block = pool->newest;
        pool->newest = block->older;
        free(block);
    }
}
