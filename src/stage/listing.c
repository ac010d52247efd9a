#include "stage/listing.h"

#include "base/integer.h"

#include <stdio.h>

enum { BUCKETS_AN_OPERAND = 128, FEWEST_BUCKETS = 512, CHUNK_BYTES = 96 << 10 };

struct listed_line {
    span text;
    const symbol *owner;
    struct listed_line *next, *next_of_owner;
};

/* By a table, since this is where the time goes. */
static bool is_in_word(unsigned char letter)
{
    static const char marks[256] =
        "................................................0123456789......"
        ".ABCDEFGHIJKLMNOPQRSTUVWXYZ...._.abcdefghijklmnopqrstuvwxyz";
    return marks[letter] > '.';
}

span clf_first_word(const char *from, const char *end)
{
    while (from < end && !is_in_word(*from))
        from++;
    span word = {from, from};
    while (word.end < end && is_in_word(*word.end))
        word.end++;
    return word;
}

/* Thousands of small pieces come from a few large chunks. */
static void *allocate(listing *self, size_t count, size_t size)
{
    const size_t bytes = (count * size + sizeof(void *) - 1) & ~(sizeof(void *) - 1);
    if (bytes > self->room) {
        self->chunk = clf_arena_alloc(&self->pool, bytes + CHUNK_BYTES, 1);
        self->room = self->chunk ? bytes + CHUNK_BYTES : 0;
    }
    if (!self->chunk)
        BUILD_OUT_OF_MEMORY(self->build);
    return self->chunk ? self->chunk + (self->room -= bytes) : NULL;
}

listing clf_listing_start(builder *build, int operands, text *out)
{
    listing made = {.build = build, .out = out};
    made.bucket_count = (size_t)ceil_pow2(FEWEST_BUCKETS + (int64_t)operands * BUCKETS_AN_OPERAND);
    made.buckets = allocate(&made, made.bucket_count, sizeof(symbol *));
    return made;
}

static size_t hash_with(size_t hash, unsigned char letter)
{
    return hash * 33 + letter;
}

static size_t hash_of(span name)
{
    size_t hash = 0;
    while (name.start < name.end)
        hash = hash_with(hash, *name.start++);
    return hash;
}

/* Where the name's symbol is, or would go. */
static inline symbol **place_of(const listing *self, span name, size_t hash)
{
    const ptrdiff_t length = name.end - name.start;
    symbol **place = &self->buckets[hash & (self->bucket_count - 1)];
    while (*place && ((*place)->name.end - (*place)->name.start != length ||
                      memcmp((*place)->name.start, name.start, (size_t)length) != 0))
        place = &(*place)->next_in_bucket;
    return place;
}

symbol *clf_listing_find(const listing *self, span name)
{
    return self->buckets ? *place_of(self, name, hash_of(name)) : NULL;
}

symbol *clf_listing_symbol(listing *self, span name)
{
    symbol **place = self->buckets ? place_of(self, name, hash_of(name)) : NULL;
    if (place && !*place && (*place = allocate(self, 1, sizeof **place)))
        (*place)->name = name;
    return place && *place ? *place : &self->root;
}

span clf_listing_copy(listing *self, span original)
{
    const size_t length = (size_t)(original.end - original.start);
    char *copy = allocate(self, length + 1, 1);
    return copy ? (span){memcpy(copy, original.start, length), copy + length} : span_of("");
}

void clf_listing_add(listing *self, symbol *owner, span line)
{
    struct listed_line *added = allocate(self, 1, sizeof *added);
    if (!added)
        return;
    *added = (struct listed_line){line, owner, NULL, owner->lines};
    *(self->last ? &self->last->next : &self->first) = added;
    self->last = owner->lines = added;
}

/* Prints a macro as its number, where it has one. What it was made of may then be dropped. */
static void work_out(listing *self, const symbol *macro)
{
    const evaluation result = clf_listing_evaluate(self, macro->body, true);
    char line[128];
    if (!result.failed &&
        snprintf(line, sizeof line, result.value < 0 ? "#define %.*s (%d)" : "#define %.*s %d",
                 SPAN_ARGUMENTS(macro->name), (int)result.value) < (int)sizeof line)
        macro->lines->text = clf_listing_copy(self, span_of(line));
}

static void reach_from(listing *self, symbol *from)
{
    from->reached = true;
    if (from->body.start && !is_digit(*from->body.start) && from->lines &&
        !from->lines->next_of_owner)
        work_out(self, from);
    for (const struct listed_line *line = from->lines; line; line = line->next_of_owner)
        for (const char *at = line->text.start; at < line->text.end; at++) {
            const char *start = at;
            size_t hash = 0;
            while (is_in_word(*at))
                hash = hash_with(hash, *at++);
            symbol *mentioned = at > start ? *place_of(self, (span){start, at}, hash) : NULL;
            if (mentioned && !mentioned->reached)
                reach_from(self, mentioned);
        }
}

void clf_listing_finish(listing *self)
{
    if (self->buckets)
        reach_from(self, &self->root);
    for (const struct listed_line *line = self->first; line; line = line->next) {
        if (!line->owner->reached)
            continue;
        clf_text_append(self->out, line->text.start, (size_t)(line->text.end - line->text.start));
        clf_text_append(self->out, "\n", 1);
    }
    clf_arena_free(&self->pool);
}
