/* 128-bit hashes of sources, cache entries and plans. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct hash128 {
    uint64_t low, high;
} hash128;

hash128 clf_hash(const void *bytes, size_t length);
/* The hash of a sequence: all that `before` covers, then these bytes as one more item. */
hash128 clf_hash_more(hash128 before, const void *bytes, size_t length);

static inline bool hash_equal(hash128 a, hash128 b)
{
    return a.low == b.low && a.high == b.high;
}
