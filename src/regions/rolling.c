/* Regions that keep rows for the next, in place of computing their halos again.
 *
 * Each value then lags behind the pass's inputs by whole units, and a region has just one step of
 * it. A conv reads the rows that were kept before its operand's new ones, with zeros outside the
 * picture. */
#include "regions/cutting.h"

#include "ops/window.h"

/* A row's number is worked out in floats. */
enum { MOST_ROWS = 1 << 23 };

static int window_axis(const shape *dims, int axis)
{
    return axis + 2 - dims->rank;
}

static bool slides(const graph_node *node, const track *result)
{
    return node->op == OP_conv && result->axis >= 2;
}

/* Whether each unit of the result reads only that unit of the operand. */
static bool stays_in_step(const cutting *work, const graph_node *node, const axis_link *link)
{
    const track *tracks = work->cone.directions[0].tracks;
    const track *in = &tracks[node->inputs[link->input]], *out = &tracks[node->results[0]];
    return link->first >= 0 &&
           (link->scale * (out->scale - 1) + link->last) / link->divisor < in->scale &&
           input_shape(work->graph, node, link->input)->dims[in->axis] * out->scale ==
               result_shape(work->graph, node)->dims[out->axis] * in->scale;
}

/* The rows of an operand that come before its new ones. */
static int64_t rows_before(const clf_graph *graph, const graph_node *node, const track *in,
                           const track *out)
{
    const int64_t pad =
        slides(node, out)
            ? node->settings.window.pad_begin[window_axis(result_shape(graph, node), out->axis)]
            : 0;
    return (out->lag - in->lag) * in->scale + pad;
}

static bool find_lag(const cutting *work, int index)
{
    const graph_node *node = &work->graph->nodes[index];
    const link_list links = work->links[index];
    track *tracks = work->cone.directions[0].tracks, *out = &tracks[node->results[0]];
    bool can_roll = node->op != OP_template && node->result_count == 1;
    for (const axis_link *link = links.items; link < links.items + links.count; link++) {
        if (link->result_axis != out->axis || link->input < 0)
            continue;
        const track *in = &tracks[node->inputs[link->input]];
        const int64_t ahead = slides(node, out) ? max64(link->last + 1 - link->scale, 0) : 0;
        can_roll &= slides(node, out) ? dtype_is_float(work->graph->values[node->inputs[0]].dtype)
                                      : stays_in_step(work, node, link);
        out->lag = max64(out->lag, in->lag + ceil_div(ahead, in->scale));
    }
    return can_roll;
}

static void count_kept(const cutting *work, const graph_node *node, direction *along)
{
    const track *out = &along->tracks[node->results[0]];
    for (int i = 0; i < node->input_count; i++) {
        const track *in = &along->tracks[node->inputs[i]];
        const int64_t rows = in->scale ? rows_before(work->graph, node, in, out) : 0;
        along->keepers += rows > 0;
        along->kept_bytes += rows ? work->facts[node->inputs[i]].bytes * (double)rows /
                                        (double)input_shape(work->graph, node, i)->dims[in->axis]
                                  : 0;
    }
}

bool clf_make_rolling(cutting *work)
{
    const cone *of = &work->cone;
    direction along = of->directions[0];
    bool can_roll = along.units && !of->statistic;
    for (const int *node = of->nodes; node < of->nodes + of->node_count && can_roll; node++)
        if (along.tracks[work->graph->nodes[*node].results[0]].scale) {
            can_roll = find_lag(work, *node);
            count_kept(work, &work->graph->nodes[*node], &along);
        }
    along.units = 0;
    for (const clf_value *value = of->values; value < of->values + of->value_count && can_roll;
         value++) {
        const track *own = &along.tracks[*value];
        const int64_t rows = work->graph->values[*value].shape.dims[own->axis];
        if (!own->scale)
            continue;
        can_roll = rows + own->lag * own->scale < MOST_ROWS;
        along.units = max64(along.units, ceil_div(rows, own->scale) + own->lag);
    }
    along.rolls = can_roll && along.keepers;
    if (along.rolls)
        work->cone.directions[0] = along;
    return along.rolls;
}

typedef struct keeper {
    cutting *work;
    clf_graph *graph;
    clf_value origin;
    int axis;
} keeper;

static clf_value add_op(const keeper *self, clf_op_params *params, clf_value like)
{
    clf_value result;
    params->dtype = self->graph->values[like].dtype;
    CUTTING_TRY(self->work, clf_graph_op(self->graph, params, &result, self->work->error));
    self->graph->values[result].name = self->graph->values[like].name;
    return result;
}

static clf_value sliced(const keeper *self, clf_value value, int64_t start, int64_t count)
{
    return add_op(self,
                  &(clf_op_params){sizeof(clf_op_params), "slice", CLF_INPUTS(value),
                                   CLF_ATTRS(CLF_NUMBERS("axis", self->axis),
                                             CLF_NUMBERS("start", (double)start),
                                             CLF_NUMBERS("stop", (double)(start + count)))},
                  value);
}

/* The formula names the origin, if at all, before x. */
static clf_value mapped(const keeper *self, const char *formula, clf_value x)
{
    const bool has_origin = strstr(formula, "origin") != NULL;
    return add_op(self,
                  &(clf_op_params){sizeof(clf_op_params), "map",
                                   (clf_value[]){self->origin, x} + !has_origin, 1 + has_origin,
                                   CLF_ATTRS(CLF_TEXT("expr", formula))},
                  x);
}

static clf_value zeroed_outside(const keeper *self, clf_value x, const track *along, int64_t length)
{
    const int64_t lag = along->lag * along->scale;
    arena *pool = &self->work->pool;
    const char *row =
        clf_arena_format(pool, "index(%d) + origin * %" PRId64, self->axis, along->scale);
    return mapped(self,
                  clf_arena_format(pool, "where(%s >= %" PRId64 " && %s < %" PRId64 ", x, 0)", row,
                                   lag, row, lag + length),
                  x);
}

/* x after `rows` from the regions before, which are zeros in the first. */
static clf_value after_kept(const keeper *self, clf_value x, int64_t rows)
{
    graph_value state = self->graph->values[x];
    const int64_t step = state.shape.dims[self->axis];
    state.shape.dims[self->axis] = rows;
    state = (graph_value){state.name,
                          VALUE_INPUT,
                          state.shape,
                          .dtype = state.dtype,
                          .layout = state.layout,
                          .storage = CLF_BUFFER,
                          .producer = -1};
    clf_value kept;
    CUTTING_TRY(self->work, clf_graph_add_values(self->graph, &state, 1, &kept, self->work->error));
    const clf_value all =
        add_op(self,
               &(clf_op_params){sizeof(clf_op_params), "concat",
                                CLF_INPUTS(mapped(self, "where(origin > 0, x, 0)", kept), x),
                                CLF_ATTRS(CLF_NUMBERS("axis", self->axis))},
               x);
    const clf_value next = mapped(self, "x", sliced(self, all, step, rows));
    self->graph->values[kept].update = next;
    return all;
}

void clf_keep_rows(cutting *work, const graph_node *whole, clf_value origin, graph_node *node,
                   clf_value *inputs)
{
    const track *tracks = work->cone.directions[0].tracks, *out = &tracks[whole->results[0]];
    for (int i = 0; i < whole->input_count && out->scale; i++) {
        const track *in = &tracks[whole->inputs[i]];
        if (!in->scale)
            continue;
        const keeper self = {work, work->trial, origin, in->axis};
        int64_t needed = self.graph->values[inputs[i]].shape.dims[in->axis];
        if (slides(whole, out)) {
            window_settings *window = &node->settings.window;
            const shape *dims = input_shape(work->graph, whole, i);
            const int axis = window_axis(dims, in->axis);
            if (window->pad_begin[axis] || window->pad_end[axis])
                inputs[i] = zeroed_outside(&self, inputs[i], in, dims->dims[in->axis]);
            window->pad_begin[axis] = window->pad_end[axis] = 0;
            needed += clf_window_span(window, axis) - window->stride[axis];
        }
        const int64_t rows = rows_before(work->graph, whole, in, out);
        if (rows)
            inputs[i] = after_kept(&self, inputs[i], rows);
        if (self.graph->values[inputs[i]].shape.dims[in->axis] > needed)
            inputs[i] = sliced(&self, inputs[i], 0, needed);
    }
}
