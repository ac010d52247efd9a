#include "stage/listing.h"

#include <stdio.h>

enum { BUCKETS_AN_OPERAND = 128, FEWEST_BUCKETS = 512 };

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

listing clf_listing_start(builder *build, int operands, text *out)
{
    listing made = {.build = build, .out = out};
    made.bucket_count = (size_t)ceil_pow2(FEWEST_BUCKETS + (int64_t)operands * BUCKETS_AN_OPERAND);
    made.buckets = ARENA_NEW(&build->source_pool, symbol *, made.bucket_count);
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
    return *place_of(self, name, hash_of(name));
}

symbol *clf_listing_symbol(listing *self, span name)
{
    symbol **place = place_of(self, name, hash_of(name));
    if (!*place)
        (*place = ARENA_NEW(&self->build->source_pool, symbol, 1))->name = name;
    return *place;
}

span clf_listing_copy(listing *self, span original)
{
    const size_t length = (size_t)(original.end - original.start);
    char *copy = ARENA_NEW(&self->build->source_pool, char, length + 1);
    return (span){memcpy(copy, original.start, length), copy + length};
}

void clf_listing_add(listing *self, symbol *owner, span line)
{
    struct listed_line *added = ARENA_NEW(&self->build->source_pool, struct listed_line, 1);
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
    reach_from(self, &self->root);
    for (const struct listed_line *line = self->first; line; line = line->next) {
        if (!line->owner->reached)
            continue;
        clf_text_append(self->out, line->text.start, (size_t)(line->text.end - line->text.start));
        clf_text_append(self->out, "\n", 1);
    }
}
