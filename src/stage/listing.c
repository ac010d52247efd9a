#include "stage/listing.h"

#include "base/integer.h"

#include <stdio.h>

enum { BUCKETS_AN_OPERAND = 128, FEWEST_BUCKETS = 512 };

struct listed_line {
    span text;
    const symbol *owner;
    struct listed_line *next, *next_of_owner;
};

/* A bit for each ASCII letter, digit and the underscore, since this is where the time goes. */
static bool is_in_word(unsigned char letter)
{
    static const uint64_t bits[4] = {0x03ff000000000000, 0x07fffffe87fffffe};
    return bits[letter / 64] >> letter % 64 & 1;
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

static void *allocate(listing *self, size_t count, size_t size)
{
    void *memory = clf_arena_alloc(&self->pool, count, size);
    if (!memory)
        BUILD_OUT_OF_MEMORY(self->build);
    return memory;
}

listing clf_listing_start(builder *build, int operands, text *out)
{
    listing made = {.build = build, .out = out};
    made.bucket_count = (size_t)ceil_pow2(FEWEST_BUCKETS + (int64_t)operands * BUCKETS_AN_OPERAND);
    made.buckets = allocate(&made, made.bucket_count, sizeof(symbol *));
    return made;
}

/* Where the name's symbol is, or would go. */
static symbol **place_of(const listing *self, span name)
{
    const ptrdiff_t length = name.end - name.start;
    size_t hash = 0;
    for (const char *letter = name.start; letter < name.end; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    symbol **place = &self->buckets[hash & (self->bucket_count - 1)];
    while (*place && ((*place)->name.end - (*place)->name.start != length ||
                      memcmp((*place)->name.start, name.start, (size_t)length) != 0))
        place = &(*place)->next_in_bucket;
    return place;
}

symbol *clf_listing_find(const listing *self, span name)
{
    return self->buckets ? *place_of(self, name) : NULL;
}

symbol *clf_listing_symbol(listing *self, span name)
{
    symbol **place = self->buckets ? place_of(self, name) : NULL;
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
        for (span word = {NULL, line->text.start}; word.end < line->text.end;) {
            word = clf_first_word(word.end, line->text.end);
            symbol *mentioned = clf_listing_find(self, word);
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
    clf_arena_free(&self->pool);
}
