/* The language of the library's templates, which docs/kernels.md describes. */
#include "stage/templates.h"

#include <stdio.h>

enum { MAX_NESTING = 32, MAX_LINE_BYTES = 1024 };

typedef struct expander {
    listing *out;
    const char *file;
    symbol *dollar;
    symbol *block;  /* The function or type that is not closed yet, or the root. */
    symbol *latest; /* Whose the line before was. */
    bool continued; /* That line ended with a backslash. */
    int depth;
    char scratch[MAX_LINE_BYTES + 1]; /* A line that is being substituted. */
} expander;

static const char *run(expander *self, const char *line, bool live);

static void complain(const expander *self, const char *what, span name)
{
    clf_text_format(self->out->out, "#error \"%s %s %.*s\"\n", self->file, what,
                    SPAN_ARGUMENTS(name));
}

static int64_t evaluate(const expander *self, span expression)
{
    const evaluation result = clf_listing_evaluate(self->out, expression, false);
    if (result.unknown.start)
        complain(self, "needs", result.unknown);
    else if (result.failed)
        complain(self, "cannot work out", expression);
    return result.failed ? 0 : result.value;
}

static span trimmed(const char *start, const char *end)
{
    while (start < end && (end[-1] == ' ' || end[-1] == '\r'))
        end--;
    while (start < end && *start == ' ')
        start++;
    return (span){start, end};
}

static span line_at(const char *start)
{
    const char *end = strchr(start, '\n');
    return end ? (span){start, end} : span_of(start);
}

static const char *after(span line)
{
    return *line.end ? line.end + 1 : line.end;
}

static bool starts_with(const char *line, const char *prefix)
{
    while (*prefix && *line == *prefix)
        line++, prefix++;
    return !*prefix;
}

/* These two write to the scratch at `to`, as far as it has room, and return the new end. */
static char *append(expander *self, char *to, span part)
{
    const size_t length = (size_t)min64(part.end - part.start, self->scratch + MAX_LINE_BYTES - to);
    return length ? (char *)memcpy(to, part.start, length) + length : to;
}

/* Writes the value of what stood within ${...}, over it. An argument keeps its name. */
static char *resolve(expander *self, char *to, char *end)
{
    *end = '\0';
    const symbol *named = clf_listing_find(self->out, (span){to, end});
    if (named && named->kinds & IS_ARGUMENT)
        return end;
    if (named && named->body.start && *named->body.start != '(')
        return append(self, to, named->body);
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRId64, evaluate(self, (span){to, end}));
    return append(self, to, (span){digits, digits + length});
}

static span substitute(expander *self, span line)
{
    if (!memchr(line.start, '$', (size_t)(line.end - line.start)))
        return line;
    char *to = self->scratch, *opened[MAX_NESTING];
    int braces = 0;
    for (const char *at = line.start; at < line.end && to < self->scratch + MAX_LINE_BYTES; at++) {
        if (*at == '}' && braces) {
            to = resolve(self, opened[--braces], to);
        } else if (*at != '$' && !braces) {
            const char *next = memchr(at, '$', (size_t)(line.end - at));
            to = append(self, to, (span){at, next ? next : line.end});
            at = (next ? next : line.end) - 1;
        } else if (*at != '$') {
            *to++ = *at;
        } else if (at[1] == '{' && braces < MAX_NESTING) {
            opened[braces++] = to;
            at++;
        } else {
            to = append(self, to, self->dollar->body);
        }
    }
    if (braces || to == self->scratch + MAX_LINE_BYTES)
        complain(self, "cannot substitute in", line);
    return clf_listing_copy(self->out, (span){self->scratch, to});
}

/* What follows a directive's name, less any comment. */
static span arguments_of(expander *self, const char *line)
{
    span rest = line_at(clf_first_word(line, line_at(line).end).end);
    for (const char *at = rest.start; at < rest.end; at++)
        if (at[0] == '/' && at[1] == '/')
            rest.end = at;
    return substitute(self, trimmed(rest.start, rest.end));
}

/* Runs the lines from `first` for each word of `list`, or of the macros that it names. */
static void run_for_each(expander *self, symbol *variable, span list, const char *first, bool outer)
{
    for (span word = clf_first_word(list.start, list.end); word.start < list.end;
         word = clf_first_word(word.end, list.end)) {
        const symbol *macro = outer ? clf_listing_find(self->out, word) : NULL;
        if (macro && macro->body.start) {
            run_for_each(self, variable, macro->body, first, false);
        } else {
            variable->body = word;
            run(self, first, true);
        }
    }
}

/* These two return the line that closes the directive. */
static const char *run_for(expander *self, const char *line, bool live)
{
    const char *first = after(line_at(line));
    if (!live)
        return run(self, first, false);
    const span heading = arguments_of(self, line),
               name = clf_first_word(heading.start, heading.end);
    symbol *variable = clf_listing_symbol(self->out, name);
    const span before = variable->body;
    int64_t count = 0;
    if (starts_with(name.end, " in"))
        run_for_each(self, variable, (span){name.end + 3, heading.end}, first, true);
    else if (starts_with(name.end, " <"))
        count = evaluate(self, (span){name.end + 2, heading.end});
    else
        complain(self, "cannot loop over", heading);
    for (int i = 0; i < count; i++) {
        char digits[12];
        variable->body = (span){digits, digits + snprintf(digits, sizeof digits, "%d", i)};
        run(self, first, true);
    }
    variable->body = before;
    return run(self, first, false);
}

static const char *run_if(expander *self, const char *line, bool live)
{
    do {
        bool holds = live;
        if (live && (starts_with(line, "#ifdef") || starts_with(line, "#ifndef"))) {
            const symbol *asked = clf_listing_find(self->out, arguments_of(self, line));
            holds = (asked && asked->kinds) == starts_with(line, "#ifdef");
        } else if (live && !starts_with(line, "#else")) {
            holds = evaluate(self, arguments_of(self, line));
        }
        line = run(self, after(line_at(line)), holds);
        live &= !holds;
    } while (starts_with(line, "#el"));
    return line;
}

static void include(expander *self, span arguments)
{
    const char *quote = memchr(arguments.start + 1, '"', (size_t)(arguments.end - arguments.start));
    const span name = {arguments.start + 1, quote ? quote : arguments.start + 1};
    const span words = trimmed(name.end + 1, arguments.end), dollar = self->dollar->body;
    const char *includer = self->file;
    self->file = clf_listing_copy(self->out, name).start;
    const char *source = clf_template_text(self->out->build, self->file);
    if (words.start < words.end)
        run_for_each(self, self->dollar, words, source, true);
    else
        run(self, source, true);
    self->dollar->body = dollar;
    self->file = includer;
}

/* Brackets enclose the optional names, which come last. */
static void declare(expander *self, span names, unsigned kinds)
{
    const char *optional = memchr(names.start, '[', (size_t)(names.end - names.start));
    for (span name = clf_first_word(names.start, names.end); name.start < names.end;
         name = clf_first_word(name.end, names.end)) {
        symbol *named = clf_listing_symbol(self->out, name);
        named->declared = true;
        if (!(named->kinds & kinds) && !(optional && optional < name.start))
            complain(self, "needs", name);
    }
}

/* The function, type or table that a line starts to define, or else the root. */
static symbol *defined_by(expander *self, span line, const char *as_written)
{
    const bool is_type = starts_with(line.start, "typedef ");
    const bool is_table = starts_with(line.start, "constant ");
    if (!is_type && !is_table && !starts_with(line.start, "INLINE ") &&
        !starts_with(line.start, "APART "))
        return &self->out->root;
    const char *closing = is_type && line.end[-1] == '{' ? strstr(as_written, "\n}") : NULL;
    if (closing)
        line = line_at(closing + 1);
    span name = clf_first_word(line.start, line.end);
    while (name.end < line.end && *name.end != (is_type ? ';' : is_table ? '[' : '('))
        name = clf_first_word(name.end, line.end);
    symbol *defined = name.end < line.end ? clf_listing_symbol(self->out, name) : &self->out->root;
    defined->kinds |= IS_CODE;
    return defined;
}

static symbol *define_macro(expander *self, span line)
{
    const span name = clf_first_word(clf_first_word(line.start, line.end).end, line.end);
    symbol *macro = clf_listing_symbol(self->out, name);
    const bool defines = line.start[1] == 'd';
    macro->kinds = defines ? macro->kinds | IS_MACRO : 0;
    macro->body = defines && *name.end != '(' ? trimmed(name.end, line.end) : (span){0};
    return macro;
}

static void add_line(expander *self, span as_written)
{
    as_written.end = trimmed(as_written.start, as_written.end).end;
    const span line = substitute(self, as_written);
    const int last = line.start < line.end ? line.end[-1] : 0;
    symbol *root = &self->out->root;
    if (!last && !self->continued)
        return;
    if (self->continued) {
        /* It goes with the line before. */
    } else if (starts_with(line.start, "#define ") || starts_with(line.start, "#undef ")) {
        self->latest = define_macro(self, line);
    } else if (self->block != root) {
        self->latest = self->block;
        self->block = *line.start == '}' ? root : self->block;
    } else {
        self->latest = defined_by(self, line, as_written.start);
        self->block = last == '}' || last == ';' ? root : self->latest;
    }
    clf_listing_add(self->out, self->latest, line);
    if (*line.start == '}' && self->latest != root)
        clf_listing_add(self->out, self->latest, span_of(""));
    self->continued = last == '\\';
}

static void run_directive(expander *self, span line)
{
    const span directive = clf_first_word(line.start, line.end);
    if (span_is(directive, "include"))
        include(self, arguments_of(self, line.start));
    else if (span_is(directive, "operands"))
        declare(self, arguments_of(self, line.start), IS_OPERAND);
    else if (span_is(directive, "constants"))
        declare(self, arguments_of(self, line.start), IS_MACRO);
    else if (span_is(directive, "arguments"))
        declare(self, arguments_of(self, line.start), IS_ARGUMENT | IS_MACRO);
    else if (span_is(directive, "uses"))
        declare(self, arguments_of(self, line.start), IS_CODE | IS_MACRO);
    else if (span_is(directive, "chains"))
        self->out->may_chain = true;
    else
        add_line(self, line);
}

/* Runs lines, or unless `live` skips them, and returns the first that ends a branch or a loop. */
static const char *run(expander *self, const char *line, bool live)
{
    if (++self->depth > MAX_NESTING)
        BUILD_FAIL(self->out->build, CLF_INVALID, "template %s includes itself", self->file);
    while (*line && !starts_with(line, "#el") && !starts_with(line, "#end")) {
        const bool branches = starts_with(line, "#if");
        if (branches || starts_with(line, "#for ")) {
            line = branches ? run_if(self, line, live) : run_for(self, line, live);
            if (!starts_with(line, branches ? "#endif" : "#endfor"))
                complain(self, "lacks an", span_of(branches ? "#endif" : "#endfor"));
            line = after(line_at(line));
            continue;
        }
        const span whole = line_at(line);
        if (live && *line == VERBATIM)
            clf_listing_add(self->out, &self->out->root, (span){line + 1, whole.end});
        else if (live && *line == '#')
            run_directive(self, whole);
        else if (live && !starts_with(trimmed(line, whole.end).start, "//"))
            add_line(self, whole);
        line = after(whole);
    }
    self->depth--;
    return line;
}

void clf_template_expand(listing *out, const char *name, const char *source)
{
    expander self = {out, name, clf_listing_symbol(out, span_of("$")), .block = &out->root,
                     .latest = &out->root};
    self.dollar->body = self.dollar->name;
    const char *stray = run(&self, source, true);
    if (*stray)
        complain(&self, "has a stray", line_at(stray));
}
