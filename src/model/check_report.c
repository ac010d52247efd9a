/* Putting the findings of a check into words. */
#include "model/check.h"

#include "base/number.h"

#include <math.h>

/* Three digits are enough for an error. */
static number_name rough(double value)
{
    if (!isfinite(value) || value < 1e-30 || value > 1e30)
        return clf_number_name(value);
    const double unit = pow(10, floor(log10(value)) - 2);
    return clf_float_name((float)(round(value / unit) * unit));
}

static void add_difference(text *out, const graph_value *value, const difference *found,
                           tolerance limit)
{
    shape place = value->shape;
    int64_t rest = found->worst;
    for (int axis = place.rank - 1; axis >= 0; axis--) {
        place.dims[axis] = rest % value->shape.dims[axis];
        rest /= value->shape.dims[axis];
    }
    clf_text_format(out, "NMSE %s (limit %s)", rough(clf_difference_nmse(found)).text,
                    clf_number_name(limit.nmse).text);
    if (isfinite(limit.max_abs))
        clf_text_format(out, ", max_abs %s (limit %s)", rough(found->max_abs).text,
                        clf_number_name(limit.max_abs).text);
    if (found->misplaced)
        clf_text_format(out, ", NaN or infinity misplaced in %" PRId64 " elements",
                        found->misplaced);
    clf_text_format(out, "; worst element at index %" PRId64 " %s: got %s, want %s\n", found->worst,
                    clf_shape_name(&place).text, clf_element_name(found->worst_got).text,
                    clf_element_name(found->worst_want).text);
}

static void add_op(text *out, const clf_graph *graph, int node)
{
    clf_text_format(out, "ops[%d] (%s, giving \"%s\")", node, clf_op_name(graph->nodes[node].op),
                    graph->values[graph->nodes[node].results[0]].name);
}

static void add_fault(text *out, const clf_graph *graph, const group_fault *fault)
{
    const graph_value *value = &graph->values[fault->value];
    if (fault->first_node < 0)
        clf_text_format(out, "the update from \"%s\"", value->name);
    else
        add_op(out, graph, fault->first_node);
    if (value->producer != fault->first_node) {
        clf_text_add(out, ", fused up to ");
        add_op(out, graph, value->producer);
    }
    clf_text_add(out, ": ");
    add_difference(out, value, &fault->found, fault->limit);
}

static bool is_wrong(const clf_model *model, int output)
{
    return !clf_difference_within(&model->verdicts[output].found,
                                  model->spec->outputs[output].limit);
}

void clf_report_findings(clf_model *model, const group_fault *fault, int template_node,
                         clf_check_result *result)
{
    const clf_spec *spec = model->spec;
    bool fault_told = !fault->value;
    result->ok = !fault->value;
    result->checked = CLF_CHECKED_FULL;
    for (int i = 0; i < spec->output_count; i++) {
        const graph_value *value = &spec->graph->values[spec->outputs[i].value];
        if (model->verdicts[i].checked < result->checked)
            result->checked = model->verdicts[i].checked;
        if (model->verdicts[i].has_other_shape) {
            result->ok = false;
            clf_text_format(&model->mismatch, "output \"%s\" has shape %s, but %s is expected\n",
                            value->name, clf_shape_name(&model->verdicts[i].shape).text,
                            clf_shape_name(&spec->outputs[i].expected_shape).text);
        }
        if (!is_wrong(model, i))
            continue;
        result->ok = false;
        fault_told |= fault->value == spec->outputs[i].value;
        clf_text_format(&model->mismatch, "output \"%s\" is wrong: ", value->name);
        add_difference(&model->mismatch, value, &model->verdicts[i].found, spec->outputs[i].limit);
    }
    if (!fault_told) {
        clf_text_add(&model->mismatch, "a launch is wrong for its own inputs: ");
        add_fault(&model->mismatch, spec->graph, fault);
    }
    if (result->checked == CLF_CHECKED_NONE && template_node >= 0) {
        add_op(&model->note, spec->graph, template_node);
        clf_text_add(&model->note, " has no reference, so only the other launches were checked; "
                                   "give the outputs \"expect\" entries\n");
    }
}

void clf_report_explanation(clf_model *model, const group_fault *fault, int template_node)
{
    const clf_spec *spec = model->spec;
    text *out = &model->explanation;
    if (fault->value) {
        clf_text_add(out, "the first op that goes wrong is ");
        add_fault(out, spec->graph, fault);
        return;
    }
    int first_wrong = spec->graph->node_count;
    for (int i = 0; i < spec->output_count; i++) {
        const int producer = spec->graph->values[spec->outputs[i].value].producer;
        if (is_wrong(model, i) && producer < first_wrong)
            first_wrong = producer;
    }
    if (first_wrong < spec->graph->node_count) {
        clf_text_add(out, "the first op with a wrong output is ");
        add_op(out, spec->graph, first_wrong);
        clf_text_add(out, ", but ");
    }
    clf_text_add(out, "each launch agrees with the reference on its own inputs: the expectation is "
                      "wrong, or rounding errors add up");
    if (template_node >= 0) {
        clf_text_add(out, ", or the fault is in a template, which has no reference; the first is ");
        add_op(out, spec->graph, template_node);
    }
    clf_text_add(out, "\n");
}
