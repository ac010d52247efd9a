#include "segment.h"

#include "graph.h"

#include <math.h>

struct tensor_note {
    const ggml_tensor *tensor;
    int segment_number; /* A note of an earlier segment counts as blank. */
    int uses;
    value part; /* The result of a node that writes only some of its root. */
    /* Of a root: */
    value contents; /* All its elements, in order, if the segment has written them. */
    shape shape;    /* Of those. */
    const ggml_tensor *writer;
    value state;    /* The input that `contents` updates in place. */
    bool is_own;    /* A node of this segment made it. */
    bool is_read;   /* From memory. */
    bool is_stale;  /* A part is written, so neither memory nor `contents` has all of it. */
    bool is_needed; /* After the segment. */
};

bool translation_start(translation *self, int node_count, size_t max_alloc)
{
    size_t size = 64;
    while (size < (size_t)node_count * 2 * (GGML_MAX_SRC + 2))
        size *= 2;
    *self = (translation){
        .max_alloc = max_alloc, .notes = calloc(size, sizeof(tensor_note)), .note_mask = size - 1};
    return self->notes;
}

void segment_free(segment *self)
{
    for (int i = 0; i < self->bindings.count; i++)
        clf_tensor_release(self->bindings.items[i].tensor);
    free(self->bindings.items);
    recipe_free(&self->recipe);
}

void translation_free(translation *self)
{
    segment_free(&self->made);
    free(self->notes);
}

static tensor_note *note_of(translation *self, const ggml_tensor *tensor)
{
    size_t place = (uintptr_t)tensor / sizeof *tensor;
    while (self->notes[place &= self->note_mask].tensor && self->notes[place].tensor != tensor)
        place++;
    tensor_note *note = &self->notes[place];
    if (!note->tensor || note->segment_number != self->segment_number)
        *note = (tensor_note){.tensor = tensor, .segment_number = self->segment_number};
    return note;
}

value refuse(translation *self)
{
    self->verdict = VERDICT_UNSUPPORTED;
    return 0;
}

static value cut_before(translation *self)
{
    self->verdict = self->verdict == VERDICT_TAKEN ? VERDICT_CUT_BEFORE : self->verdict;
    return 0;
}

clf_attr sizes_attr(const char *name, shape dims)
{
    clf_attr attr = {.name = name, .count = (size_t)dims.rank};
    for (int axis = 0; axis < dims.rank; axis++)
        attr.numbers[axis] = (double)dims.dims[axis];
    return attr;
}

value add_reshape(translation *self, value in, shape dims)
{
    return recipe_add(&self->made.recipe, CALL_OP,
                      CLF_OP("reshape", CLF_INPUTS(in), CLF_ATTRS(sizes_attr("shape", dims))));
}

value add_slice(translation *self, value in, int axis, int64_t start, int64_t count)
{
    return recipe_add(
        &self->made.recipe, CALL_OP,
        CLF_OP("slice", CLF_INPUTS(in),
               CLF_ATTRS(CLF_NUMBERS("axis", axis), CLF_NUMBERS("start", (double)start),
                         CLF_NUMBERS("stop", (double)(start + count)))));
}

static value add_binding(translation *self, call_kind kind, const clf_op_params *params,
                         binding bound)
{
    bound.call = recipe_add(&self->made.recipe, kind, params);
    self->made.recipe.lacked_memory |= !bound.call || !PUSH(self->made.bindings, bound);
    return bound.call;
}

value scalar(translation *self, double number)
{
    const binding *bound = self->made.bindings.items;
    for (int i = 0; i < self->made.bindings.count; i++)
        if (!bound[i].view.root && bound[i].scalar == (float)number &&
            !signbit(bound[i].scalar) == !signbit(number))
            return bound[i].call;
    return add_binding(self, CALL_SCALAR, CLF_OP(NULL), (binding){.scalar = (float)number});
}

/* A tensor over the allocation limit is in tiles, and serves only as it is. */
static bool can_bind(const translation *self, const view *in)
{
    return ggml_nbytes(in->root) <= self->max_alloc ||
           (view_is_whole(in) && shapes_equal(in->shape, natural_shape_of(in->root)));
}

static value read_memory(translation *self, tensor_note *root, const view *in)
{
    if (!can_bind(self, in))
        return refuse(self);
    for (int i = 0; root->is_read && i < self->made.bindings.count; i++)
        if (views_equal(&self->made.bindings.items[i].view, in))
            return self->made.bindings.items[i].call;
    root->is_read = true;
    return add_binding(self, CALL_INPUT,
                       CLF_OP(NULL, .dtype = in->dtype, CLF_ATTRS(sizes_attr("shape", in->shape))),
                       (binding){.view = *in});
}

/* A view as a box in a dense array: one whose axes are the view's own, by falling stride. */
typedef struct box {
    shape array;
    int64_t start[CLF_MAX_RANK], size[CLF_MAX_RANK];
    clf_attr perm; /* From the array's axes to the view's. */
    bool is_permuted, is_sliced;
} box;

static bool find_box(const view *in, box *found)
{
    *found = (box){.perm.name = "perm"};
    int order[CLF_MAX_RANK + 1], place_of[CLF_MAX_RANK], count = 0;
    for (int axis = 0; axis < in->shape.rank; axis++) {
        if (in->shape.dims[axis] == 1)
            continue;
        int place = count++;
        for (; place > 0 && in->strides[order[place - 1]] < in->strides[axis]; place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
    /* Elements that are not neighbours need one more axis, of which the box has one index. */
    found->array.rank = count + (!count || in->strides[order[count - 1]] != 1);
    if (found->array.rank > CLF_MAX_RANK)
        return false;
    int64_t outer = ggml_nelements(in->root);
    for (int i = 0; i < found->array.rank; i++) {
        const int64_t stride = i < count ? in->strides[order[i]] : 1;
        if (!stride || outer % stride)
            return false;
        found->array.dims[i] = outer / stride;
        found->start[i] = in->offset % outer / stride;
        found->size[i] = i < count ? in->shape.dims[order[i]] : 1;
        if (found->start[i] + found->size[i] > found->array.dims[i])
            return false;
        found->is_sliced |= found->size[i] < found->array.dims[i];
        found->is_permuted |= i && i < count && order[i] < order[i - 1];
        if (i < count)
            place_of[order[i]] = i;
        outer = stride;
    }
    for (int axis = 0; axis < in->shape.rank; axis++)
        if (in->shape.dims[axis] != 1)
            found->perm.numbers[found->perm.count++] = place_of[axis];
    if (count < found->array.rank)
        found->perm.numbers[found->perm.count++] = count;
    return true;
}

static bool keeps_blocks(const view *in, const box *found, shape dims)
{
    const int64_t length = ggml_blck_size(in->root->type);
    const int last = found->array.rank - 1;
    return length == 1 ||
           (found->size[last] == found->array.dims[last] && found->size[last] % length == 0 &&
            found->perm.numbers[last] == last && dims.dims[dims.rank - 1] % length == 0);
}

static value read_contents(translation *self, const tensor_note *root, const view *in, shape dims)
{
    box found;
    if (view_is_whole(in) && shapes_equal(dims, root->shape))
        return root->contents;
    if (!count_of(dims) || !find_box(in, &found) || !keeps_blocks(in, &found, dims))
        return cut_before(self);
    value part = root->contents;
    if (found.is_sliced || found.is_permuted)
        part = add_reshape(self, part, found.array);
    for (int axis = 0; axis < found.array.rank; axis++)
        if (found.size[axis] < found.array.dims[axis])
            part = add_slice(self, part, axis, found.start[axis], found.size[axis]);
    if (found.is_permuted)
        part = recipe_add(&self->made.recipe, CALL_OP,
                          CLF_OP("transpose", CLF_INPUTS(part), CLF_ATTRS(found.perm)));
    return add_reshape(self, part, dims);
}

value read_view(translation *self, view in, shape dims)
{
    tensor_note *root = note_of(self, in.root);
    if (!in.dtype)
        return refuse(self);
    if (root->is_stale)
        return cut_before(self);
    if (root->contents)
        return read_contents(self, root, &in, dims);
    const bool is_strided = view_reshape(&in, dims, &in);
    const value input = read_memory(self, root, &in);
    return is_strided ? input : add_reshape(self, input, dims);
}

value read_scatter_base(translation *self, const ggml_tensor *target, shape dims)
{
    const view whole = view_of(target);
    tensor_note *root = note_of(self, whole.root);
    if (!view_is_whole(&whole) || root->contents)
        return read_view(self, whole, dims);
    /* An input that is updated may share its memory with no other. */
    return root->is_read ? cut_before(self) : (root->state = read_view(self, whole, dims));
}

static void write_result(translation *self, const ggml_tensor *node, value result, shape dims)
{
    const view target = view_of(node);
    tensor_note *root = note_of(self, target.root);
    const bool is_whole = view_is_whole(&target), is_update = root->state && !root->contents;
    if (!is_update && (!target.dtype || ggml_nbytes(target.root) > self->max_alloc))
        refuse(self);
    else if (is_whole ? root->is_stale || (root->state && !is_update) : root->contents)
        cut_before(self);
    if (self->verdict != VERDICT_TAKEN)
        return;
    if (is_whole) {
        root->contents = result;
        root->shape = dims;
        root->writer = node;
        root->is_own |= node == target.root;
    } else {
        note_of(self, node)->part =
            shapes_equal(dims, target.shape) ? result : add_reshape(self, result, target.shape);
        root->is_stale = true;
    }
}

void write_node(translation *self, const ggml_tensor *node, value result, shape dims)
{
    if (self->verdict == VERDICT_TAKEN && result)
        write_result(self, node, result, dims);
    tensor_note *root = note_of(self, root_of(node));
    root->state = root->contents ? root->state : 0;
    for (int i = 0; self->verdict == VERDICT_TAKEN && i < GGML_MAX_SRC; i++)
        if (node->src[i])
            note_of(self, node->src[i])->uses++;
}

/* A scheduler with a callback hands over parts that have no uid. Each ends with a node whose
 * operands the callback may read, as llama-imatrix does. */
static bool may_be_inspected(const struct ggml_cgraph *graph, const ggml_tensor *node)
{
    for (int i = 0; !uid_of(graph) && i < GGML_MAX_SRC; i++)
        if (graph->nodes[graph->n_nodes - 1]->src[i] == node)
            return true;
    return false;
}

/* By ggml's own rule for fusion. Graphs that it has copied have no counts. */
static bool is_used_elsewhere(translation *self, const struct ggml_cgraph *graph,
                              const ggml_tensor *node)
{
    if (!graph || !graph->visited_hash_set.size || node->flags & GGML_TENSOR_FLAG_OUTPUT ||
        may_be_inspected(graph, node))
        return true;
    const size_t place = ggml_hash_find(&graph->visited_hash_set, node);
    const int uses =
        place != GGML_HASHSET_FULL && ggml_bitset_get(graph->visited_hash_set.used, place)
            ? graph->use_counts[place]
            : 0;
    const int own = note_of(self, node)->uses;
    /* A cast counts itself among its operands. */
    return uses != own || own == (node->src[1] == node);
}

static void add_output(translation *self, value result, const view *target)
{
    recipe *calls = &self->made.recipe;
    /* Nodes that repeat each other have one value, but each needs its own output. */
    for (int i = 0; i < self->made.bindings.count; i++) {
        const value bound = self->made.bindings.items[i].call;
        if (bound == result || calls->calls.items[bound - 1].operands[0] == result)
            result = recipe_add(calls, CALL_OP,
                                CLF_OP("map", CLF_INPUTS(result), CLF_ATTRS(CLF_TEXT("expr", "x")),
                                       .dtype = target->dtype));
    }
    add_binding(self, CALL_OUTPUT, CLF_OP(NULL, CLF_INPUTS(result)), (binding){.view = *target});
}

static bool share_bytes(const view *a, const view *b)
{
    const uintptr_t a_start = (uintptr_t)a->root->data, b_start = (uintptr_t)b->root->data;
    return a->root->buffer == b->root->buffer &&
           a_start + view_first_byte(a) < b_start + view_end_byte(b) &&
           b_start + view_first_byte(b) < a_start + view_end_byte(a);
}

/* ggml gives a result the memory of tensors that earlier nodes have done with, but a plan may read
 * its inputs at any time. */
static void stage_overlapping_outputs(segment *made, int first_output)
{
    const binding *bound = made->bindings.items;
    for (int i = first_output; i < made->bindings.count; i++)
        for (int j = 0; j < made->bindings.count; j++)
            if (j != i && bound[j].view.root && share_bytes(&bound[i].view, &bound[j].view))
                made->recipe.calls.items[bound[i].call - 1].kind = CALL_STAGED_OUTPUT;
}

void finish_segment(translation *self, const struct ggml_cgraph *graph,
                    const ggml_tensor *const *nodes, int count, segment *finished)
{
    const int first_output = self->made.bindings.count;
    for (int i = 0; i < count; i++)
        note_of(self, root_of(nodes[i]))->is_needed |= is_used_elsewhere(self, graph, nodes[i]);
    for (int i = 0; i < count; i++) {
        const tensor_note *root = note_of(self, root_of(nodes[i]));
        const value part = note_of(self, nodes[i])->part;
        view target = view_of(nodes[i]);
        if (part)
            add_output(self, part, &target);
        else if (root->writer == nodes[i] && root->state)
            recipe_add(&self->made.recipe, CALL_UPDATE,
                       CLF_OP(NULL, CLF_INPUTS(root->state, root->contents)));
        else if (root->writer == nodes[i] && (root->is_needed || !root->is_own) &&
                 view_reshape(&target, root->shape, &target))
            add_output(self, root->contents, &target);
    }
    if (graph)
        stage_overlapping_outputs(&self->made, first_output);
    *finished = self->made;
    self->made = (segment){0};
    self->segment_number++;
}
