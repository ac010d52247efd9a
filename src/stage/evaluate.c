/* The integer expressions of #if, #for and ${...}. */
#include "stage/listing.h"

#include <stdlib.h>

enum { MOST_NESTING = 64 };

typedef struct reader {
    const listing *names;
    span rest;
    bool as_int;
    int depth;
    evaluation result;
} reader;

static const struct binary_operator {
    char sign[3];
    int precedence;
} operators[] = {{"?", 1}, {"||", 2}, {"&&", 3}, {"==", 4}, {"!=", 4}, {"<=", 5}, {">=", 5},
                 {"<", 5}, {">", 5},  {"+", 6},  {"-", 6},  {"*", 7},  {"/", 7},  {"%", 7}};

/* In these, `counts` is false within an operand that ?:, && or || leaves unused. */
static int64_t read_expression(reader *self, int lowest, bool counts);
static int64_t read_operand(reader *self, bool counts);

static bool is_done(reader *self)
{
    while (self->rest.start < self->rest.end && *self->rest.start == ' ')
        self->rest.start++;
    return self->rest.start == self->rest.end;
}

static bool take(reader *self, const char *sign)
{
    const char *at = is_done(self) ? "" : self->rest.start;
    const bool found = at[0] == sign[0] && (!sign[1] || at[1] == sign[1]);
    self->rest.start += found ? strlen(sign) : 0;
    return found;
}

static span take_word(reader *self)
{
    self->result.failed |= is_done(self);
    const span word = clf_first_word(self->rest.start, self->rest.end);
    self->result.failed |= word.start != self->rest.start;
    self->rest.start = word.end;
    return word;
}

/* A macro's body must be one operand, so that it means the same in any expression. */
static int64_t read_word(reader *self, bool counts)
{
    const span word = take_word(self), after = self->rest;
    if (span_is(word, "defined")) {
        const bool enclosed = take(self, "(");
        const symbol *asked = clf_listing_find(self->names, take_word(self));
        self->result.failed |= enclosed && !take(self, ")");
        return asked && asked->kinds;
    }
    if (is_digit(*word.start)) {
        char *end;
        const int64_t number = strtoll(word.start, &end, 0);
        self->result.failed |= end != word.end;
        return number;
    }
    if (self->result.failed || !(counts || self->as_int))
        return 0;
    const symbol *macro = clf_listing_find(self->names, word);
    if (!macro || !macro->body.start) {
        self->result = (evaluation){.failed = true, .unknown = word};
        return 0;
    }
    self->rest = macro->body;
    const int64_t value = read_operand(self, true);
    self->result.failed |= !is_done(self);
    self->rest = after;
    return value;
}

static int64_t read_operand(reader *self, bool counts)
{
    int64_t value = 0;
    if (++self->depth > MOST_NESTING) {
        self->result.failed = true;
    } else if (take(self, "!")) {
        value = !read_operand(self, counts);
    } else if (take(self, "-")) {
        value = (int64_t)(0 - (uint64_t)read_operand(self, counts));
    } else if (take(self, "(")) {
        value = read_expression(self, 0, counts);
        self->result.failed |= !take(self, ")");
    } else {
        value = read_word(self, counts);
    }
    self->depth--;
    self->result.failed |= self->as_int && (value > INT32_MAX || value < -INT32_MAX);
    return value;
}

static int64_t apply(const char *sign, int64_t a, int64_t b)
{
    switch (sign[0]) {
    case '|':
        return a || b;
    case '&':
        return a && b;
    case '+':
    case '-':
        return (int64_t)(sign[0] == '+' ? (uint64_t)a + (uint64_t)b : (uint64_t)a - (uint64_t)b);
    case '*':
        return (int64_t)((uint64_t)a * (uint64_t)b);
    case '/':
    case '%':
        return b <= 0 ? 0 : sign[0] == '/' ? a / b : a % b;
    default: /* A comparison has a sign for each outcome that makes it true. */
        return sign[0] == '!' ? a != b : strchr(sign, a < b ? '<' : a > b ? '>' : '=') != NULL;
    }
}

/* Reads on while operators bind at least as tightly as `lowest`. */
static int64_t read_expression(reader *self, int lowest, bool counts)
{
    int64_t value = read_operand(self, counts);
    for (int i = 0; i < COUNT_OF(operators) && !self->result.failed && !is_done(self); i++) {
        const char *sign = operators[i].sign;
        if (operators[i].precedence < lowest || !take(self, sign))
            continue;
        const bool unused = sign[0] == '|' ? value : strchr("?&", sign[0]) && !value;
        const int64_t next = read_expression(self, sign[0] == '?' ? 0 : operators[i].precedence + 1,
                                             counts && !unused);
        if (sign[0] == '?') {
            self->result.failed |= !take(self, ":");
            const int64_t otherwise = read_expression(self, 0, counts && unused);
            return value ? next : otherwise;
        }
        self->result.failed |= counts && strchr("/%", sign[0]) && next <= 0;
        value = apply(sign, value, next);
        self->result.failed |= self->as_int && (value > INT32_MAX || value < -INT32_MAX);
        i = -1;
    }
    return value;
}

evaluation clf_listing_evaluate(const listing *self, span expression, bool as_int)
{
    reader reading = {.names = self, .rest = expression, .as_int = as_int};
    const int64_t value =
        as_int ? read_operand(&reading, true) : read_expression(&reading, 0, true);
    reading.result.value = value;
    reading.result.failed |= !is_done(&reading);
    return reading.result;
}
