/* The op "template": a user's kernel, and what it reads of each input. */
#include "ops/template.h"

#include "base/file.h"
#include "base/marker.h"
#include "ops/op.h"

#include <stdlib.h>

enum { MAX_SOURCE_BYTES = 1 << 20, MAX_TEAM = 256 };

/* Makes LF of CRLF and CR, and drops a byte-order mark. */
static const char *tidy_source(char *source)
{
    const char *in = source + (strncmp(source, "\xEF\xBB\xBF", 3) ? 0 : 3);
    char *out = source;
    for (; *in; in++)
        if (*in != '\r')
            *out++ = *in;
        else if (in[1] != '\n')
            *out++ = '\n';
    *out = '\0';
    return source;
}

static clf_status load_source(op_check *op, template_settings *user)
{
    const clf_attr *file = clf_attr_find(op, "file"), *source = clf_attr_find(op, "source");
    const clf_attr *name = clf_attr_find(op, "name");
    if (!file == !source)
        return BAD_OP(op, "exactly one of file and source must be given");
    op->fault = file ? "file" : "source";
    size_t length = source ? strlen(source->text) : 0;
    if (length > MAX_SOURCE_BYTES)
        return BAD_OP(op, "source has %zu bytes; the most is %d", length, MAX_SOURCE_BYTES);
    char *own_source = source ? clf_arena_string(op->pool, source->text) : NULL;
    if (file)
        TRY(clf_file_read(file->text, MAX_SOURCE_BYTES, op->pool, &own_source, &length, op->error));
    user->name = clf_arena_string(op->pool, name ? name->text : file ? file->text : "template");
    TRY_ALLOC(own_source && user->name, op->error);
    if (strlen(own_source) != length)
        return BAD_OP(op, "%s holds a zero byte; a template is UTF-8 text", user->name);
    user->source = tidy_source(own_source);
    return CLF_OK;
}

static clf_status check_markers(op_check *op, const template_settings *user)
{
    marker due = MARKER_PREFIX;
    int number = 0, lines[NO_MARKER] = {0};
    for (const char *line = user->source; *line;) {
        const char *end = line + strcspn(line, "\n");
        const marker found = clf_marker_on(line, end, NULL);
        line = *end ? end + 1 : end;
        number++;
        if (found == NO_MARKER)
            continue;
        if (found < due)
            return BAD_OP(op, "%s:%d: %s is repeated; it is already on line %d", user->name, number,
                          clf_marker_name(found), lines[found]);
        if (found > due)
            return BAD_OP(op, "%s:%d: %s is missing; it must come before this %s", user->name,
                          number, clf_marker_name(due), clf_marker_name(found));
        if (found == MARKER_BINOP && !strstr(line, "STORE"))
            return BAD_OP(op, "%s:%d: STORE(at, value) is missing; it must follow this //BINOP",
                          user->name, number);
        lines[due++] = number;
    }
    if (due != NO_MARKER)
        return BAD_OP(op, "%s:%d: %s is missing; it must come before the template ends", user->name,
                      number ? number : 1, clf_marker_name(due));
    return CLF_OK;
}

static bool take_integer(const char **at, int64_t *value)
{
    clf_text_take(at, "");
    const size_t digits = strspn(*at, "0123456789");
    if (digits < 1 || digits > 9)
        return false;
    *value = strtol(*at, NULL, 10);
    *at += digits;
    return true;
}

static clf_status expected(op_check *op, const char *reads, const char *at, const char *what)
{
    return BAD_OP(op, "reads is \"%.200s\"; column %d must hold %s", reads, (int)(at - reads) + 1,
                  what);
}

/* Parses "*", "i2" or "i2+-1". */
static clf_status parse_axis(op_check *op, const char *reads, const char **at, template_read *read)
{
    *read = (template_read){WHOLE_AXIS, 0};
    if (clf_text_take(at, "*"))
        return CLF_OK;
    int64_t axis = 0;
    if (!clf_text_take(at, "i") || !take_integer(at, &axis))
        return expected(op, reads, *at, "*, or an axis of the result such as i0 or i0+-1");
    if (axis >= op->results[0].rank)
        return BAD_OP(op, "reads names i%d, but the result has rank %d", (int)axis,
                      op->results[0].rank);
    read->axis = (int)axis;
    if (clf_text_take(at, "+-") && !take_integer(at, &read->halo))
        return expected(op, reads, *at, "a halo of at most 9 digits");
    if (read->axis == op->node->settings.user->channel_axis)
        *read = (template_read){WHOLE_AXIS, 0};
    return CLF_OK;
}

/* Parses "[i0, *]". */
static clf_status parse_input(op_check *op, const char *reads, const char **at, int input,
                              template_read *axes)
{
    const shape *dims = operand_shape(op, input);
    if (!clf_text_take(at, "["))
        return expected(op, reads, *at, "[");
    int count = 0;
    for (; !clf_text_take(at, "]"); count++) {
        template_read read;
        if (count && !clf_text_take(at, ","))
            return expected(op, reads, *at, "a comma or ]");
        TRY(parse_axis(op, reads, at, &read));
        if (count < dims->rank)
            axes[count] = read;
    }
    if (count != dims->rank)
        return BAD_OP(op, "reads lists %d axes for input %d, but its shape is %s", count, input,
                      clf_shape_name(dims).text);
    return CLF_OK;
}

static clf_status parse_reads(op_check *op, template_settings *user)
{
    const clf_attr *given = clf_attr_find(op, "reads");
    const char *reads = given ? given->text : "", *at = reads;
    const int inputs = op->node->input_count;
    op->fault = "reads";
    int count = 0;
    for (; clf_text_take(&at, "") && *at && count < inputs; count++) {
        if (count && !clf_text_take(&at, ","))
            return expected(op, reads, at, "a comma");
        TRY(parse_input(op, reads, &at, count, user->reads[count]));
    }
    if (count < inputs || *at)
        return BAD_OP(
            op,
            "reads is \"%.200s\"; it must have one list such as [i0, *] for each of the %d "
            "inputs",
            reads, inputs);
    return CLF_OK;
}

static clf_status read_channels(op_check *op, template_settings *user)
{
    const shape *result = &op->results[0];
    int64_t axis = -1;
    const bool has_pixels = clf_attr_find(op, "channel_axis") != NULL;
    if (has_pixels != (strstr(user->source, "EACH_PIXEL") != NULL) &&
        !strstr(user->source, has_pixels ? "EACH_PIXEL" : "EACH_ELEMENT"))
        return BAD_OP(op, "%s must have EACH_PIXEL if channel_axis is given, and only then",
                      user->name);
    TRY(clf_attr_integer(op, "channel_axis", -result->rank, result->rank - 1, &axis));
    user->channel_axis = (int)(has_pixels && axis < 0 ? axis + result->rank : axis);
    if (has_pixels && result->dims[user->channel_axis] > MAX_PIXEL_CHANNELS)
        return BAD_ATTR(op, "channel_axis",
                        "channel_axis has size %" PRId64 ", but a pixel has at most %d channels",
                        result->dims[user->channel_axis], MAX_PIXEL_CHANNELS);
    return CLF_OK;
}

static clf_status check(op_check *op)
{
    template_settings *user = ARENA_NEW(op->pool, template_settings, 1);
    TRY_ALLOC(user, op->error);
    user->team = 1;
    user->integer = clf_attr_number(op, "integer", 0) != 0;
    op->dtype = user->integer ? CLF_I64 : op->dtype;
    TRY(clf_attr_shape(op, "shape", &op->results[0]));
    TRY(clf_attr_integer(op, "team", 1, MAX_TEAM, &user->team));
    TRY(load_source(op, user));
    TRY(check_markers(op, user));
    TRY(read_channels(op, user));
    int64_t results = 1;
    TRY(clf_attr_integer(op, "results", 1, CLF_MAX_RESULTS, &results));
    user->result_count = op->node->result_count = (int)results;
    op->results[1] = op->results[2] = op->results[0];
    op->node->settings.user = user;
    TRY(parse_reads(op, user));
    op->fault = NULL;
    return CLF_OK;
}

DEFINE_OP(template, 0, MAX_TEMPLATE_INPUTS, 1, check,
          ATTRS(OPTIONAL_ATTR("file", PATH), OPTIONAL_ATTR("source", TEXT),
                OPTIONAL_ATTR("name", TEXT), REQUIRED_ATTR("shape", LIST),
                OPTIONAL_ATTR("reads", TEXT), OPTIONAL_ATTR("team", NUMBER),
                OPTIONAL_ATTR("integer", BOOLEAN), OPTIONAL_ATTR("channel_axis", NUMBER),
                OPTIONAL_ATTR("results", NUMBER)),
          .types = TYPES_COMPUTED);
