/* Recursive descent. Only nesting recurses; a run of operators is a loop. */
#include "base/names.h"
#include "expr/functions.h"

#include <math.h>

enum { LONGEST_QUOTE = 40 };

typedef struct parser {
    const char *source, *at;
    int nesting;
    /* No array can fill up, since each node and name takes at least a byte of the source. */
    expr made;
    name_table known; /* To indices into `names`, plus 1. */
    arena *pool;
    clf_error *error;
} parser;

#define FAIL_AT(p, place, ...)                            \
    (clf_error_set((p)->error, CLF_INVALID, __VA_ARGS__), \
     clf_error_prefix((p)->error, "column %d: ", (int)((place) - (p)->source) + 1), CLF_INVALID)

static clf_status parse_level(parser *p, precedence level);

static int quoted_length(size_t length)
{
    return length < LONGEST_QUOTE ? (int)length : LONGEST_QUOTE;
}

/* Skips white space, and returns the next character. */
static char peek(parser *p)
{
    p->at += strspn(p->at, " \t\r\n");
    return *p->at;
}

static bool take(parser *p, char wanted)
{
    const bool found = peek(p) == wanted;
    p->at += found;
    return found;
}

static clf_status unexpected(parser *p, const char *wanted)
{
    const unsigned char found = (unsigned char)peek(p);
    if (!found)
        return FAIL_AT(p, p->at, "expected %s, but the expression ends", wanted);
    if (found < ' ' || found > '~')
        return FAIL_AT(p, p->at, "expected %s, but found the byte 0x%02x", wanted, found);
    const size_t length = clf_name_length(p->at);
    return FAIL_AT(p, p->at, "expected %s, but found \"%.*s\"", wanted,
                   length ? quoted_length(length) : 1, p->at);
}

static void add_call(parser *p, const expr_function *function, const int *arguments)
{
    expr_node *node = &p->made.nodes[p->made.node_count++];
    *node = (expr_node){.kind = EXPR_CALL, .function = function, .arity = function->arity};
    memcpy(node->arguments, arguments, (size_t)function->arity * sizeof *arguments);
}

static clf_status add_operand(parser *p, const char *start, size_t length)
{
    const char *name = clf_arena_format(p->pool, "%.*s", (int)length, start);
    TRY_ALLOC(name, p->error);
    if (!clf_names_find(&p->known, name)) {
        p->made.names[p->made.name_count++] = name;
        TRY_ALLOC(clf_names_add(&p->known, p->pool, name, p->made.name_count), p->error);
    }
    p->made.nodes[p->made.node_count++] =
        (expr_node){EXPR_OPERAND, .operand = clf_names_find(&p->known, name) - 1};
    return CLF_OK;
}

static clf_status parse_nested(parser *p, precedence level)
{
    if (++p->nesting > MAX_EXPR_NESTING)
        return FAIL_AT(p, p->at - 1, "the nesting is deeper than the limit of %d levels",
                       MAX_EXPR_NESTING);
    TRY(parse_level(p, level));
    p->nesting--;
    return CLF_OK;
}

/* Its operand is below 0 until the names have been counted. */
static clf_status parse_index(parser *p)
{
    const int sign = take(p, '-') ? -1 : 1, axis = sign * (peek(p) - '0');
    if (peek(p) < '0' || peek(p) > '9' || axis < -CLF_MAX_RANK || axis >= CLF_MAX_RANK)
        return unexpected(p, "an axis, such as 0 or -1");
    p->at++;
    int place = 0;
    while (place < p->made.index_count && p->made.index_axes[place] != axis)
        place++;
    p->made.index_axes[place] = (signed char)axis;
    p->made.index_count += place == p->made.index_count;
    p->made.nodes[p->made.node_count++] = (expr_node){EXPR_OPERAND, .operand = -1 - place};
    return take(p, ')') ? CLF_OK : unexpected(p, "\")\"");
}

/* Starts after the opening parenthesis. */
static clf_status parse_call(parser *p, const char *name, size_t length)
{
    if (length == strlen("index") && strncmp(name, "index", length) == 0)
        return parse_index(p);
    const expr_function *function = clf_expr_function(name, length, false);
    if (!function)
        return FAIL_AT(p, name, "there is no function \"%.*s\"", quoted_length(length), name);
    int arguments[MAX_EXPR_ARITY] = {0}, count = 0;
    for (bool more = peek(p) != ')'; more; more = take(p, ',')) {
        TRY(parse_nested(p, LEVEL_OR));
        if (count < MAX_EXPR_ARITY)
            arguments[count] = p->made.node_count - 1;
        count++;
    }
    if (!take(p, ')'))
        return unexpected(p, "an operator, \",\" or \")\"");
    if (count != function->arity)
        return FAIL_AT(p, name, "%s takes %d argument%s, but has %d", function->name,
                       function->arity, function->arity == 1 ? "" : "s", count);
    add_call(p, function, arguments);
    return CLF_OK;
}

static clf_status parse_unary(parser *p)
{
    const expr_function *prefix = peek(p) ? clf_expr_function(p->at, 1, true) : NULL;
    if (prefix) {
        p->at++;
        TRY(parse_nested(p, LEVEL_UNARY));
        add_call(p, prefix, (int[MAX_EXPR_ARITY]){p->made.node_count - 1});
        return CLF_OK;
    }
    if (take(p, '(')) {
        TRY(parse_nested(p, LEVEL_OR));
        return take(p, ')') ? CLF_OK : unexpected(p, "an operator or \")\"");
    }
    const char *start = p->at;
    exact_number number = {0};
    p->at += *start == '+' ? 0 : clf_exact_parse(start, &number);
    if (p->at != start) {
        p->made.nodes[p->made.node_count++] = (expr_node){.kind = EXPR_NUMBER,
                                                          .number = (float)number.real,
                                                          .integer = number.integer,
                                                          .is_whole = number.is_integer};
        return CLF_OK;
    }
    const size_t length = clf_name_length(start);
    if (!length)
        return unexpected(p, "a number, a name or \"(\"");
    p->at += length;
    return take(p, '(') ? parse_call(p, start, length) : add_operand(p, start, length);
}

/* The next token if it is an operator of this level, or else NULL. */
static const expr_function *peek_operator(parser *p, precedence level)
{
    if (!peek(p) || !strchr("|&^<>=!+-*/%", *p->at))
        return NULL;
    const expr_function *found = p->at[1] ? clf_expr_function(p->at, 2, false) : NULL;
    found = found ? found : clf_expr_function(p->at, 1, false);
    return found && found->level == level ? found : NULL;
}

static clf_status parse_level(parser *p, precedence level)
{
    if (level == LEVEL_UNARY)
        return parse_unary(p);
    TRY(parse_level(p, level + 1));
    for (bool first = true;; first = false) {
        const expr_function *function = peek_operator(p, level);
        if (!function)
            return CLF_OK;
        if (level == LEVEL_COMPARISON && !first)
            return FAIL_AT(p, p->at, "comparisons cannot be chained; write a < b && b < c");
        p->at += strlen(function->spelling);
        const int left = p->made.node_count - 1;
        TRY(parse_level(p, level + 1));
        add_call(p, function, (int[MAX_EXPR_ARITY]){left, p->made.node_count - 1});
    }
}

clf_status clf_expr_parse(const char *source, arena *pool, expr *out, clf_error *error)
{
    if (!source)
        return INVALID(error, "the expression is NULL");
    const size_t length = strlen(source);
    if (length > MAX_EXPR_LENGTH)
        return INVALID(error, "the expression is %zu bytes long, but the limit is %d", length,
                       MAX_EXPR_LENGTH);
    parser p = {source,
                source,
                .made.nodes = ARENA_NEW(pool, expr_node, length),
                .made.names = ARENA_NEW(pool, const char *, length),
                .pool = pool,
                .error = error};
    TRY_ALLOC(p.made.nodes && p.made.names, error);
    TRY(parse_level(&p, LEVEL_OR));
    if (peek(&p))
        return unexpected(&p, "an operator");
    *out = p.made;
    for (expr_node *node = out->nodes; node < out->nodes + out->node_count; node++)
        if (node->operand < 0)
            node->operand = out->name_count - 1 - node->operand;
    return CLF_OK;
}

int clf_expr_find(const expr *formula, const char *name)
{
    for (int i = 0; i < formula->name_count; i++)
        if (strcmp(formula->names[i], name) == 0)
            return i;
    return -1;
}

void clf_expr_take_infinity(expr *formula)
{
    const int place = clf_expr_find(formula, "inf");
    if (place < 0)
        return;
    for (expr_node *node = formula->nodes; node < formula->nodes + formula->node_count; node++)
        if (node->kind == EXPR_OPERAND && node->operand == place)
            *node = (expr_node){EXPR_NUMBER, .number = INFINITY};
        else
            node->operand -= node->operand > place;
    formula->name_count--;
    for (int i = place; i < formula->name_count; i++)
        formula->names[i] = formula->names[i + 1];
}
