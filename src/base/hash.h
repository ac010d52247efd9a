/* 128-bit hashes of sources, cache entries and plans. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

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

/* Gathers small items, so that most keys take one hash. It allocates nothing. */
typedef struct hasher {
    hash128 earlier;
    size_t length;
    unsigned char pending[1024];
} hasher;

static inline void hasher_start(hasher *state)
{
    state->earlier = (hash128){0, 0};
    state->length = 0;
}

static inline hash128 hasher_end(const hasher *state)
{
    return clf_hash_more(state->earlier, state->pending, state->length);
}

static inline void hasher_add(hasher *state, const void *bytes, size_t length)
{
    if (length <= sizeof state->pending - state->length) {
        memcpy(state->pending + state->length, bytes, length);
        state->length += length;
        return;
    }
    state->earlier = clf_hash_more(hasher_end(state), bytes, length);
    state->length = 0;
}

#define HASHER_ADD_NUMBERS(state, ...) \
    hasher_add((state), (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}))

/* Accepts NULL. */
static inline void hasher_add_text(hasher *state, const char *string)
{
    hasher_add(state, string ? "+" : "-", 1);
    if (string)
        hasher_add(state, string, strlen(string) + 1);
}

/* Number `index` of the SplitMix64 sequence from `seed`. */
static inline uint64_t split_mix(uint64_t seed, int64_t index)
{
    uint64_t z = seed + ((uint64_t)index + 1) * 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}
