/* Writes a chain's source from the finished sources of its bodies. */
#include "stage/chain.h"

#include "stage/form.h"
#include "stage/templates.h"

#define TEMPLATE "chain.cl"
#define SERIAL_TEMPLATE "cpu/chain.cl"
#define BODIES_MARKER "//BODIES"

/* The template defines these anew for each body. */
static const char *const replaced[] = {"KERNEL",         "LOCAL_MEMORY",    "AWAIT_OPERANDS",
                                       "IN_CHAIN",       "LAST_ITEM_IDLES", "get_group_id",
                                       "get_num_groups", "get_local_id",    "barrier"};

int clf_launch_row_longs(const launch *one)
{
    int longs = CHAIN_ROW_HEAD;
    for (int i = 0; i < one->argument_count; i++)
        longs += one->arguments[i].kind != ARGUMENT_OFFSET;
    return longs;
}

int clf_chain_row_longs(const chain_form *made)
{
    int64_t longs = CHAIN_ROW_HEAD;
    for (int i = 0; i < made->body_count; i++)
        longs = max64(longs, clf_launch_row_longs(made->bodies[i].example));
    return (int)longs;
}

static bool is_replaced(span word)
{
    for (int i = 0; i < COUNT_OF(replaced); i++)
        if (span_is(word, replaced[i]))
            return true;
    return false;
}

/* Gives each name that the body defines a suffix, outside strings. */
static void add_renamed(const listing *names, span line, int body, text *out)
{
    bool in_string = false;
    for (span word; line.start < line.end; line.start = word.end) {
        word = clf_first_word(line.start, line.end);
        for (const char *at = line.start; at < word.start; at++)
            in_string ^= *at == '"';
        clf_text_append(out, line.start, (size_t)(word.end - line.start));
        const symbol *named = clf_listing_find(names, word);
        if (!in_string && ((named && named->lines) || is_replaced(word)))
            clf_text_format(out, "_s%d", body);
    }
}

static void add_body(builder *build, const char *source, int body, text *out)
{
    text unused = {.pool = &build->source_pool};
    listing names = clf_listing_start(build, MAX_STAGE_OPERANDS, &unused);
    clf_template_expand(&names, TEMPLATE, source);
    for (span line; *source; source = line.end + 1) {
        line = (span){source, strchr(source, '\n')};
        const span first = clf_first_word(line.start, line.end);
        if (*source == '#' && is_replaced(clf_first_word(first.end, line.end)))
            continue;
        clf_text_append(out, &(char){VERBATIM}, 1);
        /* The kernel's own name and bracket go. */
        add_renamed(&names, span_is(first, "KERNEL") ? first : line, body, out);
        clf_text_add(out, "\n");
    }
}

static void define_arguments(const schedule *steps, const launch *one, int body, text *out)
{
    clf_text_format(out, "#define ARGUMENTS_%d ", body);
    for (int i = 0, place = 0; i < one->argument_count; i++) {
        const launch_argument *given = &one->arguments[i];
        const bool is_float = given->kind == ARGUMENT_SCALAR && steps->stores[given->store].value;
        clf_text_add(out, i ? ", " : "");
        if (one->packed && i == one->first_packed)
            clf_text_format(out, "(long%d)(", one->packed);
        if (given->kind == ARGUMENT_OFFSET)
            clf_text_add(out, "0l");
        else
            clf_text_format(out, "%s(%d)",
                            given->kind == ARGUMENT_TILE ? "POINTER"
                            : is_float                   ? "FLOAT"
                                                         : "NUMBER",
                            place++);
    }
    for (int i = one->argument_count - one->first_packed; i < one->packed; i++)
        clf_text_add(out, ", 0l");
    clf_text_add(out, one->packed ? ")\n" : "\n");
}

static void define_all(const builder *build, const chain_form *made, text *out)
{
    const int row_longs = clf_chain_row_longs(made);
    clf_text_format(out,
                    "#define CHAIN_GROUP %" PRId64 "\n#define BUFFERS %d\n#define HEADER_LONGS %d\n"
                    "#define ROW_LONGS %d\n#define WINDOW_ROWS %d\n#define BODIES %d\n",
                    made->group_size, CHAIN_BUFFERS, CHAIN_HEADER_LONGS, row_longs,
                    CHAIN_WINDOW_LONGS / row_longs, made->body_count);
    if (build->limits->dialect)
        clf_text_format(out, "#define DIALECT %s\n", build->limits->dialect);
    for (int i = 0; i < made->body_count; i++) {
        const launch *one = made->bodies[i].example;
        clf_text_format(out, "#define GROUP_OF_%d %zu\n#define GROUPS_A_PIECE_%d %" PRId64 "\n", i,
                        one->group_size, i, made->bodies[i].groups_a_piece);
        const program_source *program = &build->out->programs[one->program];
        clf_text_format(out, "#define HAS_LOCAL_%d %d\n#define AWAITS_%d %d\n", i,
                        program->has_local_memory, i, program->awaits);
        clf_text_format(out, "#define LOOPS_%d %d\n#define DRAWS_%d %d\n", i, made->bodies[i].loops,
                        i, program->has_idle_item);
        define_arguments(build->out, one, i, out);
    }
}

static program_source write_program(builder *build, const void *what)
{
    const chain_form *made = what;
    clf_arena_clear(&build->source_pool);
    text marked = {.pool = &build->source_pool}, out = marked;
    const char *name = made->is_serial ? SERIAL_TEMPLATE : TEMPLATE,
               *source = clf_template_text(build, name), *marker = strstr(source, BODIES_MARKER);
    if (!marker)
        BUILD_FAIL(build, CLF_INVALID, "template %s has no " BODIES_MARKER, name);
    define_all(build, made, &marked);
    clf_text_append(&marked, source, (size_t)(marker - source));
    binary_rewrite *rewrite = NULL;
    for (int i = 0; i < made->body_count; i++) {
        const program_source *body = &build->out->programs[made->bodies[i].example->program];
        add_body(build, body->source, i, &marked);
        rewrite = body->rewrite ? body->rewrite : rewrite;
    }
    clf_text_add(&marked, marker);
    listing names = clf_listing_start(build, made->body_count, &out);
    clf_template_expand(&names, name, marked.data);
    clf_listing_finish(&names);
    return (program_source){clf_text_string(&out), clf_hash(out.data, out.length),
                            .ignores_group_limit = build->limits->large_groups, .rewrite = rewrite};
}

int clf_chain_program(builder *build, const chain_form *made)
{
    hasher state;
    hasher_start(&state);
    hasher_add_text(&state, TEMPLATE);
    HASHER_ADD_NUMBERS(&state, made->is_serial, made->group_size);
    for (int i = 0; i < made->body_count; i++) {
        hasher_add(&state, &build->out->programs[made->bodies[i].example->program].hash,
                   sizeof(hash128));
        HASHER_ADD_NUMBERS(&state, made->bodies[i].loops);
    }
    return clf_find_program(build, hasher_end(&state), write_program, made);
}
