#include "base/hash.h"

/* Inlined, so that programs need no xxHash library at run time. */
#define XXH_INLINE_ALL
#include <xxhash.h>

hash128 clf_hash(const void *bytes, size_t length)
{
    const XXH128_hash_t hash = XXH3_128bits(bytes, length);
    return (hash128){hash.low64, hash.high64};
}

hash128 clf_hash_more(hash128 before, const void *bytes, size_t length)
{
    const hash128 pair[2] = {before, clf_hash(bytes, length)};
    return clf_hash(pair, sizeof pair);
}
