/* The key of a call: a hash of all that its plan depends on, made with no allocation. */
#include "call/call.h"

#include "base/file.h"
#include "ops/op.h"

static void add_tensor(hasher *state, const clf_tensor *tensor)
{
    hasher_add(state, tensor ? &tensor->hash : &(hash128){0, 0}, sizeof(hash128));
}

/* A file that cannot be read adds less, and is reported when the graph is built. */
static void add_file(hasher *state, const char *path)
{
    enum { MOST_BYTES = 1 << 24 }; /* More than any file that an op accepts. */
    os_file file;
    if (clf_file_open(path, &file, NULL) != CLF_OK)
        return;
    HASHER_ADD_NUMBERS(state, file.bytes);
    char piece[4096];
    for (uint64_t at = 0; at < file.bytes && at < MOST_BYTES; at += sizeof piece) {
        const size_t length = (size_t)min64(sizeof piece, (int64_t)(file.bytes - at));
        if (clf_file_read_at(&file, at, piece, length, NULL) == CLF_OK)
            hasher_add(state, piece, length);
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

static void add_work(hasher *state, const call *request)
{
    hasher_add_text(state, request->op);
    HASHER_ADD_NUMBERS(state, request->input_count);
    HASHER_ADD_NUMBERS(state, request->attr_count);
    for (size_t i = 0; i < request->attr_count; i++) {
        const clf_attr *attr = &request->attrs[i];
        hasher_add_text(state, attr->name);
        hasher_add_text(state, attr->text);
        HASHER_ADD_NUMBERS(state, attr->count);
        if (attr->count <= CLF_MAX_ATTR_NUMBERS)
            hasher_add(state, attr->numbers, attr->count * sizeof *attr->numbers);
        if (names_file(request->op, attr))
            add_file(state, attr->text);
    }
    for (int i = 0; i < MAX_CALL_MAPS; i++) {
        hasher_add_text(state, request->maps[i] ? request->maps[i]->text : NULL);
        HASHER_ADD_NUMBERS(state, request->maps[i] ? request->maps[i]->operand_count : 0);
    }
}

plan_key clf_call_key(const call *request)
{
    plan_key key = {{0, 0}, {0, 0}};
    hasher state;
    hasher_start(&state);
    add_work(&state, request);

    for (int i = 0; i < CLF_MAX_RESULTS; i++)
        add_tensor(&state, request->results[i]);
    const size_t count = clf_call_operand_count(request);
    for (size_t i = 0; i < count; i++) {
        const clf_operand operand = clf_call_operand(request, i);
        hasher_add_text(&state, operand.name);
        add_tensor(&state, operand.tensor);
        const bool packs = operand.tensor && clf_packs_wanted(operand.tensor);
        HASHER_ADD_NUMBERS(&state, clf_call_overwrites(request, &operand), packs);
        if (packs)
            key.constants = clf_hash_more(key.constants, &operand.tensor->serial, sizeof(uint64_t));
    }
    key.work = hasher_end(&state);
    return key;
}

hash128 clf_call_family(const call *request)
{
    const bool has_filter = request->op && (strcmp(request->op, "conv") == 0 ||
                                            strcmp(request->op, "conv_transpose") == 0);
    hasher state;
    hasher_start(&state);
    add_work(&state, request);
    for (size_t i = 0; i < clf_call_operand_count(request); i++) {
        const clf_tensor *tensor = clf_call_operand(request, i).tensor;
        if (tensor && ((has_filter && i == 1) || clf_packs_wanted(tensor)))
            add_tensor(&state, tensor);
        else if (tensor)
            HASHER_ADD_NUMBERS(&state, tensor->placement.view.dtype,
                               tensor->placement.view.shape.rank);
    }
    return hasher_end(&state);
}
