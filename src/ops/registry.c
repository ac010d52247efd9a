#include "base/integer.h"
#include "ops/op.h"

#define DEFINITION(name, order, lowered_as) &clf_op_##name,
static const op_definition *const definitions[OP_COUNT] = {EACH_OP(DEFINITION)};

const op_definition *clf_op_definition(op_id op)
{
    return definitions[op];
}

const char *clf_op_name(op_id op)
{
    return definitions[op]->name;
}

clf_status clf_op_find(const char *name, op_id *op, clf_error *error)
{
    if (!name)
        return INVALID(error, "the op's name is NULL");
    for (int i = 0; i < OP_COUNT; i++) {
        if (strcmp(definitions[i]->name, name) == 0) {
            *op = (op_id)i;
            return CLF_OK;
        }
    }
    word_list known = {0};
    for (int i = 0; i < OP_COUNT; i++)
        clf_list_word(&known, definitions[i]->name);
    return INVALID(error, "there is no op \"%.80s\"; the ops are %s", name, known.text);
}

const attr_definition *clf_op_attr(const op_definition *definition, const char *name)
{
    for (const attr_definition *attr = definition->attrs; attr->name; attr++)
        if (strcmp(attr->name, name) == 0)
            return attr;
    return NULL;
}

double clf_node_flops(const clf_graph *graph, const graph_node *node)
{
    if (definitions[node->op]->flops)
        return definitions[node->op]->flops(graph, node);
    int64_t largest = clf_shape_count(result_shape(graph, node));
    for (int i = 0; i < node->input_count; i++)
        largest = max64(largest, clf_shape_count(input_shape(graph, node, i)));
    return (double)largest;
}
