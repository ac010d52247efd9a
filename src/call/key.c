/* The key of a call: a hash of all that its plan depends on, made with no allocation. */
#include "call/call.h"

#include "base/file.h"
#include "base/integer.h"
#include "ops/op.h"

#include <string.h>

/* Gathers small items, so that most keys take one hash. */
typedef struct hasher {
    hash128 earlier;
    size_t length;
    unsigned char pending[512];
} hasher;

static void add(hasher *state, const void *bytes, size_t length)
{
    if (length <= sizeof state->pending - state->length) {
        memcpy(state->pending + state->length, bytes, length);
        state->length += length;
        return;
    }
    state->earlier = clf_hash_more(state->earlier, state->pending, state->length);
    state->earlier = clf_hash_more(state->earlier, bytes, length);
    state->length = 0;
}

static void add_count(hasher *state, size_t count)
{
    add(state, &count, sizeof count);
}

static void add_text(hasher *state, const char *string)
{
    add(state, string ? "+" : "-", 1);
    if (string)
        add(state, string, strlen(string) + 1);
}

static void add_tensor(hasher *state, const clf_tensor *tensor)
{
    add(state, tensor ? &tensor->hash : &(hash128){0, 0}, sizeof(hash128));
}

/* A file that cannot be read adds less, and is reported when the graph is built. */
static void add_file(hasher *state, const char *path)
{
    enum { MOST_BYTES = 1 << 24 }; /* More than any file that an op accepts. */
    os_file file;
    if (clf_file_open(path, &file, NULL) != CLF_OK)
        return;
    add_count(state, (size_t)file.bytes);
    char piece[4096];
    for (uint64_t at = 0; at < file.bytes && at < MOST_BYTES; at += sizeof piece) {
        const size_t length = (size_t)min64(sizeof piece, (int64_t)(file.bytes - at));
        if (clf_file_read_at(&file, at, piece, length, NULL) == CLF_OK)
            add(state, piece, length);
    }
    clf_file_close(&file);
}

static bool names_file(const char *op_name, const clf_attr *attr)
{
    op_id op;
    if (!attr->name || !attr->text || clf_op_find(op_name, &op, NULL) != CLF_OK)
        return false;
    const attr_definition *definition = clf_op_attr(clf_op_definition(op), attr->name);
    return definition && definition->kind == ATTR_PATH;
}

static void add_op(hasher *state, const call *request)
{
    add_text(state, request->op);
    add_count(state, request->input_count);
    add_count(state, request->attr_count);
    for (size_t i = 0; i < request->attr_count; i++) {
        const clf_attr *attr = &request->attrs[i];
        add_text(state, attr->name);
        add_text(state, attr->text);
        add_count(state, attr->count);
        if (attr->count <= CLF_MAX_ATTR_NUMBERS)
            add(state, attr->numbers, attr->count * sizeof *attr->numbers);
        if (names_file(request->op, attr))
            add_file(state, attr->text);
    }
}

plan_key clf_call_key(const call *request)
{
    plan_key key = {{0, 0}, {0, 0}};
    hasher state;
    state.earlier = key.work;
    state.length = 0;
    add_op(&state, request);
    for (int i = 0; i < MAX_CALL_MAPS; i++) {
        add_text(&state, request->maps[i] ? request->maps[i]->text : NULL);
        add_count(&state, request->maps[i] ? request->maps[i]->operand_count : 0);
    }
    for (int i = 0; i < CLF_MAX_RESULTS; i++)
        add_tensor(&state, request->results[i]);
    const size_t count = clf_call_operand_count(request);
    for (size_t i = 0; i < count; i++) {
        const clf_operand operand = clf_call_operand(request, i);
        add_text(&state, operand.name);
        add_tensor(&state, operand.tensor);
        add(&state, clf_call_overwrites(request, &operand) ? "=" : "!", 1);
        const bool packs = operand.tensor && clf_packs_wanted(operand.tensor);
        add(&state, &packs, sizeof packs);
        if (packs)
            key.constants = clf_hash_more(key.constants, &operand.tensor->serial, sizeof(uint64_t));
    }
    key.work = clf_hash_more(state.earlier, state.pending, state.length);
    return key;
}
