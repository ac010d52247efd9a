/* Mixed precision: which of a 16-bit graph's values stay in f32. docs/op-spec.md has the rule. It
 * follows the flow of values, and knows no layer by its form. */
#include "spec/reader.h"

#include "expr/functions.h"

#include <math.h>

/* A sum of no more terms than this combines coordinates, and is no layer of the model. */
enum { FEW_TERMS = 4 };
/* bf16 counts exactly up to this, and the square of less fits in f16. */
#define SMALL_BOUND 256

/* Each asks for f32 more strongly than the one before. */
typedef enum need {
    NEED_NONE,
    NEED_DIGITS, /* Until it meets a 16-bit value of its own size, or a layer. */
    NEED_SQUARE, /* Until a root, a logarithm or a division brings it back in range. */
    NEED_RANGE,  /* The same, and an output keeps it: a sum of squares, or a number out of range. */
} need;

typedef struct value_facts {
    need need;
    clf_value root; /* What it is a view or a plain copy of, or itself. */
    bool varies;    /* It does not follow from constants alone. */
    bool learned;   /* It comes out of a layer. */
    bool is_angle;
    int readers, angle_readers, sum_readers; /* The last two count those that lead there. */
    bool read_by_map;
} value_facts;

/* Of a part of an expression. */
typedef struct term {
    need need;
    int64_t narrow_size, wide_size; /* The largest varying 16-bit operand, and f32 one, in it. */
    clf_value source;               /* One varying value that it grows with, or 0. */
    bool in_angle;
} term;

typedef struct analysis {
    clf_graph *graph;
    clf_dtype narrow;
    value_facts *facts;
    term *terms; /* Room for the longest expression. */
} analysis;

static bool is_product(op_id op)
{
    return op == OP_matmul || (op >= OP_conv && op <= OP_conv_grad_weight);
}

static bool is_sum(const graph_node *node)
{
    return node->op == OP_avg_pool ||
           (node->op == OP_reduce && node->settings.reduce.kind <= REDUCE_MEAN);
}

/* The other ops give what they were given, moved, mapped or summed. */
static bool is_layer(const clf_graph *graph, const graph_node *node)
{
    if (node->op == OP_matmul) {
        const shape *a = input_shape(graph, node, 0);
        return a->dims[a->rank - (node->settings.matmul.trans_a ? 2 : 1)] > FEW_TERMS;
    }
    return is_product(node->op) || node->op == OP_template ||
           (node->op >= OP_softmax && node->op <= OP_attention);
}

static bool calls_any(const expr_node *node, const char *const *names)
{
    return node->kind == EXPR_CALL && clf_index_among(names, node->function->name) >= 0;
}
#define CALLS(node, ...) calls_any((node), (const char *const[]){__VA_ARGS__, NULL})

static bool feeds_sum(const value_facts *value)
{
    return value->readers && value->sum_readers == value->readers;
}

static void trace_origins(const analysis *self, const graph_node *node)
{
    for (int i = 0; i < node->result_count; i++) {
        value_facts *result = &self->facts[node->results[i]];
        const bool copies = node->input_count == 1 &&
                            (node->op == OP_map ? node->settings.formula.node_count == 1
                                                : node->op >= OP_reshape && node->op <= OP_slice);
        result->root = copies ? self->facts[node->inputs[0]].root : node->results[i];
        result->learned = is_layer(self->graph, node);
        for (int j = 0; j < node->input_count; j++) {
            result->varies |= self->facts[node->inputs[j]].varies;
            result->learned |= self->facts[node->inputs[j]].learned;
        }
    }
}

static void note_reader(const analysis *self, clf_value value, bool as_angle, bool toward_sum,
                        bool by_map)
{
    value_facts *read = &self->facts[value];
    read->readers++;
    read->angle_readers += as_angle;
    read->sum_readers += toward_sum;
    read->read_by_map |= by_map;
    /* A layer's result that has other readers is the model's own stream, and stays narrow. */
    read->is_angle =
        read->angle_readers && (!read->learned || read->angle_readers == read->readers);
}

/* Runs after all of the node's readers have. */
static void trace_uses(const analysis *self, const graph_node *node)
{
    const value_facts *result = &self->facts[node->results[0]];
    if (node->op != OP_map) {
        const bool passes = !is_layer(self->graph, node);
        const bool sums = is_sum(node) || node->op == OP_softmax || node->op == OP_log_softmax;
        for (int i = 0; i < node->input_count; i++)
            note_reader(self, node->inputs[i], passes && result->is_angle,
                        sums || (passes && !is_product(node->op) && feeds_sum(result)),
                        passes && result->read_by_map);
        return;
    }
    const expr *formula = &node->settings.formula;
    bool has_exp = false;
    self->terms[formula->node_count - 1].in_angle = result->is_angle;
    for (int i = formula->node_count - 1; i >= 0; i--) {
        const expr_node *part = &formula->nodes[i];
        has_exp |= CALLS(part, "exp");
        for (int j = 0; j < part->arity; j++)
            self->terms[part->arguments[j]].in_angle =
                self->terms[i].in_angle || CALLS(part, "sin", "cos");
        if (part->kind == EXPR_OPERAND && part->operand < formula->name_count)
            note_reader(self, node->inputs[part->operand], self->terms[i].in_angle,
                        has_exp || feeds_sum(result), true);
    }
}

/* Whether 16 bits would make an infinity of the number. */
static bool is_out_of_range(clf_dtype dtype, double size)
{
    return isfinite(size) && isinf(clf_dtype_round(dtype, size));
}

static term term_of(const analysis *self, clf_value value)
{
    const graph_value *declared = &self->graph->values[value];
    const value_facts *facts = &self->facts[value];
    const int64_t size = clf_shape_count(&declared->shape);
    const bool is_float = !dtype_is_integer(declared->dtype);
    const need own = is_float                           ? facts->need
                     : dtype_bytes(declared->dtype) > 1 ? NEED_DIGITS
                                                        : NEED_NONE;
    return (term){own, is_float && !own && facts->varies ? size : 0, own ? size : 0,
                  facts->varies ? facts->root : 0, false};
}

static term joined(term a, term b)
{
    return (term){a.need > b.need ? a.need : b.need, max64(a.narrow_size, b.narrow_size),
                  max64(a.wide_size, b.wide_size), a.source ? a.source : b.source, false};
}

static term raised(term whole, need least)
{
    whole.need = whole.need > least ? whole.need : least;
    whole.wide_size = max64(whole.wide_size, whole.narrow_size);
    whole.narrow_size = 0;
    return whole;
}

/* Any product of two varying values counts as a square where a sum is all that it leads to. */
static bool is_square(term a, term b, bool toward_sum)
{
    return a.source && b.source && (a.source == b.source || toward_sum);
}

static term term_of_call(const analysis *self, const expr *formula, const expr_node *call,
                         bool toward_sum)
{
    const term first = self->terms[call->arguments[0]];
    const expr_node *last = &formula->nodes[call->arguments[call->arity - 1]];
    const bool last_is_small =
        last->kind == EXPR_NUMBER && last->number > 0 && last->number <= SMALL_BOUND;
    term all = {0};
    if (call->function->family >= FAMILY_COMPARISON)
        return all;
    for (int i = 0; i < call->arity; i++)
        all = is_condition(call, i) ? all : joined(all, self->terms[call->arguments[i]]);
    if ((last_is_small && CALLS(call, "min", "clamp")) ||
        CALLS(call, "sin", "cos", "tanh", "erf", "sigmoid", "hardsigmoid", "relu6"))
        return (term){.narrow_size = max64(all.narrow_size, all.wide_size)};
    const term other = self->terms[last - formula->nodes];
    const bool is_root = CALLS(call, "pow") &&
                         (last->kind == EXPR_NUMBER ? last->number < 1 : CALLS(last, "negate"));
    if (is_root || CALLS(call, "sqrt", "rsqrt", "log") ||
        (CALLS(call, "divide") && other.need >= NEED_SQUARE && other.source))
        all.need = all.need ? NEED_DIGITS : NEED_NONE;
    else if (CALLS(call, "pow") || (CALLS(call, "multiply") && is_square(first, other, toward_sum)))
        return raised(all, NEED_SQUARE);
    return CALLS(call, "exp") ? raised(all, NEED_DIGITS) : all;
}

static term term_of_map(const analysis *self, const graph_node *node, bool toward_sum)
{
    const expr *formula = &node->settings.formula;
    const clf_dtype dtype = self->graph->values[node->results[0]].dtype;
    for (int i = 0; i < formula->node_count; i++) {
        const expr_node *part = &formula->nodes[i];
        if (part->kind == EXPR_CALL)
            self->terms[i] = term_of_call(self, formula, part, toward_sum);
        else if (part->kind == EXPR_NUMBER)
            self->terms[i] =
                (term){.need = is_out_of_range(dtype, part->number) ? NEED_RANGE : NEED_NONE};
        else if (part->operand < formula->name_count)
            self->terms[i] = term_of(self, node->inputs[part->operand]);
        else
            self->terms[i] = (term){.need = NEED_DIGITS, .wide_size = 1};
    }
    return self->terms[formula->node_count - 1];
}

static bool is_index(const graph_node *node, int operand)
{
    return operand == 1 && (node->op == OP_gather || node->op == OP_scatter);
}

static need need_of(const analysis *self, const graph_node *node)
{
    const value_facts *result = &self->facts[node->results[0]];
    const clf_dtype dtype = self->graph->values[node->results[0]].dtype;
    term all = node->op == OP_map ? term_of_map(self, node, feeds_sum(result)) : (term){0};
    for (int i = 0; node->op != OP_map && i < node->input_count; i++)
        if (!is_index(node, i))
            all = joined(all, term_of(self, node->inputs[i]));
    if (node->op == OP_cumsum)
        return all.need >= NEED_SQUARE ? NEED_RANGE : NEED_DIGITS;
    if (node->op == OP_pad && is_out_of_range(dtype, node->settings.pad.value))
        return NEED_RANGE;
    if (is_product(node->op) || is_sum(node)) {
        const term a = term_of(self, node->inputs[0]);
        if (all.need >= NEED_SQUARE ||
            (is_product(node->op) &&
             is_square(a, term_of(self, node->inputs[1]), feeds_sum(result))))
            return NEED_RANGE;
    }
    if (is_layer(self->graph, node))
        return NEED_NONE;
    /* A mean cannot overflow, so its digits matter only to a map, such as one that subtracts it. */
    if (node->op == OP_reduce && is_sum(node))
        return node->settings.reduce.kind == REDUCE_SUM || result->read_by_map || all.need
                   ? NEED_DIGITS
                   : NEED_NONE;
    return all.need == NEED_DIGITS && all.narrow_size >= all.wide_size && !feeds_sum(result)
               ? NEED_NONE
               : all.need;
}

/* The caller's own types stay where they are part of an interface. */
static void settle(const analysis *self, clf_value value, need own)
{
    graph_value *declared = &self->graph->values[value];
    value_facts *facts = &self->facts[value];
    facts->need = !own && facts->is_angle ? NEED_DIGITS : own;
    bool may_widen = !declared->update && declared->kind != VALUE_INPUT && !declared->is_output;
    if (self->narrow && !declared->update)
        may_widen = !declared->is_output || facts->need == NEED_RANGE || facts->readers;
    if (facts->need && may_widen && dtype_is_float(declared->dtype))
        declared->dtype = CLF_F32;
}

static clf_status settle_input(const analysis *self, const spec_input *input, clf_error *error)
{
    const graph_value *declared = &self->graph->values[input->value];
    const data_source *data = &input->data;
    double largest = 0;
    const bool is_as_narrow =
        data->kind == DATA_FILE && clf_stored_is_native(&data->file, declared->dtype);
    if (dtype_bytes(declared->dtype) == 2 && !is_as_narrow)
        TRY(clf_data_largest(data, &declared->shape, &largest, error));
    /* An epsilon would vanish, or keep few of its digits. */
    const bool is_tiny = declared->dtype == CLF_F16 && largest > 0 && largest < 0x1p-14;
    settle(self, input->value,
           is_out_of_range(declared->dtype, largest) ? NEED_RANGE
           : is_tiny                                 ? NEED_DIGITS
                                                     : NEED_NONE);
    return CLF_OK;
}

/* A value that steps hand on has one type with all its sources: f32 if any of them needs it. */
static void settle_joins(const flow *all, graph_value *values)
{
    const flow_step *end = all->steps + all->step_count;
    for (const flow_step *step = all->steps; step < end; step++)
        if (step->to && values[step->from].dtype == CLF_F32)
            values[step->to].dtype = CLF_F32;
    for (const flow_step *step = all->steps; step < end; step++)
        if (step->to)
            values[step->from].dtype = values[step->to].dtype;
}

clf_status clf_assign_precision(spec_reader *in, clf_dtype narrow)
{
    clf_graph *graph = in->spec->graph;
    int64_t longest = 0;
    for (const graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        longest = max64(longest, node->op == OP_map ? node->settings.formula.node_count : 0);
    const analysis self = {graph, narrow, ARENA_NEW(&in->scratch, value_facts, graph->value_count),
                           ARENA_NEW(&in->scratch, term, longest)};
    TRY_ALLOC(self.facts && self.terms, in->error);
    for (clf_value value = 1; value < graph->value_count; value++) {
        graph_value *declared = &graph->values[value];
        declared->dtype = narrow && dtype_is_float(declared->dtype) ? narrow : declared->dtype;
        self.facts[value] = (value_facts){.root = value, .varies = declared->kind == VALUE_INPUT};
    }
    for (int i = 0; i < graph->node_count; i++)
        trace_origins(&self, &graph->nodes[i]);
    for (int i = graph->node_count - 1; i >= 0; i--)
        trace_uses(&self, &graph->nodes[i]);
    for (int i = 0; i < in->spec->input_count; i++)
        TRY(settle_input(&self, &in->spec->inputs[i], in->error));
    for (const graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const need own = need_of(&self, node);
        for (int i = 0; i < node->result_count; i++)
            settle(&self, node->results[i], own);
    }
    for (clf_value input = 1; input <= in->spec->input_count; input++)
        if (graph->values[input].update)
            graph->values[graph->values[input].update].dtype = graph->values[input].dtype;
    settle_joins(&in->spec->flow, graph->values);
    return CLF_OK;
}
