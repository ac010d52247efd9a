#include "regions/links.h"

#include "ops/template.h"
#include "ops/window.h"

/* A template is told where its region starts by a float. */
enum { LONGEST_TEMPLATE_AXIS = 1 << 24 };

typedef struct linker {
    const clf_graph *graph;
    const graph_node *node;
    const shape *result;
    arena *pool;
    link_list links;
} linker;

static const shape *input_of(const linker *self, int input)
{
    return input_shape(self->graph, self->node, input);
}

static void add(linker *self, axis_link link)
{
    if (self->result->dims[link.result_axis] > 1)
        (void)ARENA_PUSH(self->pool, self->links.items, self->links.count, link);
}

static void add_halo(linker *self, int input, int input_axis, int result_axis, int64_t first,
                     int64_t last)
{
    add(self, (axis_link){input, input_axis, result_axis, 1, first, last, 1});
}

static void add_same(linker *self, int input, int input_axis, int result_axis)
{
    add_halo(self, input, input_axis, result_axis, 0, 0);
}

/* The given axes of the result, to those of an input that is broadcast to it. */
static void add_aligned(linker *self, int input, axis_set axes)
{
    const shape *dims = input_of(self, input);
    const int shift = self->result->rank - dims->rank;
    for (int axis = (int)max64(shift, 0); axis < self->result->rank; axis++)
        if (axes & AXIS(axis) && dims->dims[axis - shift] > 1)
            add_same(self, input, axis - shift, axis);
}

static void add_all_aligned(linker *self, axis_set axes)
{
    for (int i = 0; i < self->node->input_count; i++)
        add_aligned(self, i, axes);
}

static void link_map(linker *self)
{
    const expr *formula = &self->node->settings.formula;
    axis_set axes = ALL_AXES;
    for (int i = 0; i < formula->index_count; i++)
        axes &= ~AXIS((formula->index_axes[i] + self->result->rank) % self->result->rank);
    add_all_aligned(self, axes);
    for (int axis = 0; axis < self->result->rank; axis++)
        if (axes & AXIS(axis))
            add_same(self, -1, 0, axis);
}

static void link_windows(linker *self, bool is_transposed)
{
    const window_settings *window = &self->node->settings.window;
    add_aligned(self, 0, AXIS(0));
    for (int axis = 2; axis < self->result->rank; axis++) {
        const int i = axis + 2 - self->result->rank;
        const int64_t stride = window->stride[i], pad = window->pad_begin[i],
                      span = clf_window_span(window, i);
        add(self, is_transposed ? (axis_link){0, axis, axis, 1, pad - span + stride, pad, stride}
                                : (axis_link){0, axis, axis, stride, -pad, span - 1 - pad, 1});
    }
}

static void link_upsample(linker *self)
{
    const upsample_settings *settings = &self->node->settings.upsample;
    add_aligned(self, 0, AXIS(0) | AXIS(1));
    for (int axis = 2; axis < self->result->rank; axis++) {
        const int64_t in = input_of(self, 0)->dims[axis] - settings->align_corners,
                      out = self->result->dims[axis] - settings->align_corners;
        if (in < 1 || out < 1)
            continue;
        const int64_t from = in / gcd(in, out), to = out / gcd(in, out);
        if (!settings->bilinear || settings->align_corners)
            add(self, (axis_link){0, axis, axis, from, 0, settings->bilinear * to, to});
        else
            add(self, (axis_link){0, axis, axis, 2 * from, from - to, from + to, 2 * to});
    }
}

/* Two axes follow each other if as many elements lie outside both. */
static void link_reshape(linker *self)
{
    const shape *in = input_of(self, 0), *out = self->result;
    int64_t in_left = clf_shape_count(in);
    for (int i = 0; i < in->rank && in_left; in_left /= in->dims[i++]) {
        int64_t out_left = clf_shape_count(out);
        for (int j = 0; j < out->rank; out_left /= out->dims[j++]) {
            const int64_t inner = in_left / in->dims[i], own = out_left / out->dims[j],
                          common = gcd(inner, own);
            if (in_left == out_left && in->dims[i] > 1)
                add(self, (axis_link){0, i, j, own / common, 0, own / common - 1, inner / common});
        }
    }
}

static void link_matmul(linker *self)
{
    const matmul_settings *settings = &self->node->settings.matmul;
    const int rows = self->result->rank - 2;
    add_all_aligned(self, AXIS(rows) - 1);
    add_same(self, 0, input_of(self, 0)->rank - 2 + settings->trans_a, rows);
    add_same(self, 1, input_of(self, 1)->rank - 1 - settings->trans_b, rows + 1);
}

static void link_attention(linker *self)
{
    const attention_settings *settings = &self->node->settings.attention;
    const axis_set queries = AXIS(self->result->rank) >> 2;
    if (!settings->lengths && settings->group == 1)
        add_all_aligned(self, queries - 1);
    if (settings->causal)
        return;
    add_aligned(self, 0, queries);
    if (settings->mask)
        add_aligned(self, settings->mask, queries);
}

static void link_reduce(linker *self)
{
    const reduce_settings *settings = &self->node->settings.reduce;
    for (int axis = 0, kept = 0; axis < input_of(self, 0)->rank; axis++) {
        if (!(settings->axes & AXIS(axis)))
            add_same(self, 0, axis, kept);
        kept += settings->keep || !(settings->axes & AXIS(axis));
    }
}

static void link_gather(linker *self)
{
    const int gathered = self->node->settings.axis, indices = input_of(self, 1)->rank;
    for (int axis = 0; axis < self->result->rank; axis++)
        if (axis >= gathered && axis < gathered + indices)
            add_same(self, 1, axis - gathered, axis);
        else
            add_same(self, 0, axis < gathered ? axis : axis - indices + 1, axis);
}

/* A reflection reads as far inward as it pads outward. */
static void link_pad(linker *self)
{
    const pad_settings *settings = &self->node->settings.pad;
    for (int axis = 0; axis < self->result->rank; axis++) {
        const int64_t begin = settings->begin[axis];
        const int64_t inward =
            settings->mode == PAD_REFLECT ? max64(max64(begin, settings->end[axis]), 0) : 0;
        add_halo(self, 0, axis, axis, -begin - inward, -begin + inward);
    }
}

static void link_template(linker *self)
{
    const template_settings *user = self->node->settings.user;
    for (int axis = 0; axis < self->result->rank; axis++) {
        if (axis == user->channel_axis || self->result->dims[axis] > LONGEST_TEMPLATE_AXIS)
            continue;
        add_same(self, -1, 0, axis);
        for (int i = 0; i < self->node->input_count; i++)
            for (int own = 0; own < input_of(self, i)->rank; own++)
                if (user->reads[i][own].axis == axis)
                    add_halo(self, i, own, axis, -user->reads[i][own].halo,
                             user->reads[i][own].halo);
    }
}

static void link_slice(linker *self)
{
    const slice_settings *slice = &self->node->settings.slice;
    add_aligned(self, 0, ~AXIS(slice->axis));
    add(self, (axis_link){0, slice->axis, slice->axis, slice->step, slice->start, slice->start, 1});
}

static void link_node(linker *self)
{
    const op_settings *settings = &self->node->settings;
    switch (self->node->op) {
    case OP_map:
        link_map(self);
        break;
    case OP_max_pool:
    case OP_avg_pool:
        add_aligned(self, 0, AXIS(1));
        link_windows(self, false);
        break;
    case OP_conv:
    case OP_conv_transpose:
    case OP_conv_grad_input:
        link_windows(self, self->node->op != OP_conv);
        break;
    case OP_upsample:
        link_upsample(self);
        break;
    case OP_reshape:
        link_reshape(self);
        break;
    case OP_transpose:
        for (int axis = 0; axis < self->result->rank; axis++)
            add_same(self, 0, settings->perm[axis], axis);
        break;
    case OP_slice:
        link_slice(self);
        break;
    case OP_concat:
        add_all_aligned(self, ~AXIS(settings->concat.axis));
        break;
    case OP_pad:
        link_pad(self);
        break;
    case OP_gather:
        link_gather(self);
        break;
    case OP_matmul:
        if (self->node->input_count == 2)
            link_matmul(self);
        break;
    case OP_attention:
        link_attention(self);
        break;
    case OP_reduce:
        link_reduce(self);
        break;
    case OP_softmax:
    case OP_log_softmax:
    case OP_softmax_grad:
    case OP_cumsum:
        add_all_aligned(self, ~AXIS(settings->axis));
        break;
    case OP_layer_norm:
    case OP_rms_norm:
        add_aligned(self, 0, AXIS(self->result->rank - 1) - 1);
        break;
    case OP_group_norm:
        add_aligned(self, 0, AXIS(0));
        break;
    case OP_template:
        link_template(self);
        break;
    default:
        break;
    }
}

link_list clf_node_links(const clf_graph *graph, const graph_node *node, arena *pool)
{
    linker self = {graph, node, result_shape(graph, node), pool, {0}};
    link_node(&self);
    return self.links;
}

void clf_node_shorten(const clf_graph *graph, graph_node *node)
{
    const bool is_transposed = node->op == OP_conv_transpose || node->op == OP_conv_grad_input;
    if (!is_transposed && node->op != OP_conv && node->op != OP_max_pool && node->op != OP_avg_pool)
        return;
    window_settings *window = &node->settings.window;
    spatial_sizes(input_shape(graph, node, 0), is_transposed ? window->positions : window->image);
    spatial_sizes(result_shape(graph, node), is_transposed ? window->image : window->positions);
}
