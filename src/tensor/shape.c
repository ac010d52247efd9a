#include "tensor/shape.h"

#include <stdio.h>

clf_status clf_shape_check(const shape *dims, clf_error *error)
{
    if (dims->rank < 0 || dims->rank > CLF_MAX_RANK)
        return INVALID(error, "the rank is %d, but must be 0 to %d", dims->rank, CLF_MAX_RANK);
    int64_t count = 1;
    for (int i = 0; i < dims->rank; i++) {
        if (dims->dims[i] < 0)
            return INVALID(error, "shape %s has a negative size", clf_shape_name(dims).text);
        if (!checked_mul(count, max64(dims->dims[i], 1), &count) || count > MAX_ELEMENTS)
            return INVALID(error, "shape %s is too large: the limit is 2^48 elements",
                           clf_shape_name(dims).text);
    }
    return CLF_OK;
}

int64_t clf_shape_count(const shape *dims)
{
    int64_t count = 1;
    for (int i = 0; i < dims->rank; i++)
        count *= dims->dims[i];
    return count;
}

bool clf_shape_equal(const shape *a, const shape *b)
{
    bool equal = a->rank == b->rank;
    for (int i = 0; equal && i < a->rank; i++)
        equal = a->dims[i] == b->dims[i];
    return equal;
}

axis_set clf_shape_difference(const shape *a, const shape *b)
{
    axis_set axes = 0;
    for (int i = 0; i < a->rank; i++)
        axes |= a->dims[i] != b->dims[i] ? AXIS(i) : 0;
    return axes;
}

bool clf_shape_broadcast(const shape *a, const shape *b, shape *result)
{
    shape both = {.rank = a->rank > b->rank ? a->rank : b->rank};
    for (int back = 1; back <= both.rank; back++) {
        const int64_t in_a = back <= a->rank ? a->dims[a->rank - back] : 1;
        const int64_t in_b = back <= b->rank ? b->dims[b->rank - back] : 1;
        if (in_a != in_b && in_a != 1 && in_b != 1)
            return false;
        both.dims[both.rank - back] = in_a == 1 ? in_b : in_a;
    }
    *result = both;
    return true;
}

shape_name clf_shape_name(const shape *dims)
{
    shape_name name = {"["};
    size_t length = 1;
    for (int i = 0; i < dims->rank && i < MAX_AXES; i++)
        length += (size_t)snprintf(name.text + length, sizeof name.text - length, "%s%" PRId64,
                                   i ? ", " : "", dims->dims[i]);
    name.text[length] = ']';
    return name;
}

axis_order clf_order_row_major(void)
{
    axis_order order;
    for (int i = 0; i < MAX_AXES; i++)
        order.axes[i] = i;
    return order;
}

axis_order clf_order_channels_last(int rank)
{
    axis_order order = clf_order_row_major();
    for (int i = 1; i < rank; i++)
        order.axes[i] = i + 1 < rank ? i + 1 : 1;
    return order;
}

axis_order clf_order_of(const shape *dims, const int64_t *strides)
{
    axis_order order = clf_order_row_major();
    int64_t keys[MAX_AXES];
    for (int axis = 0; axis < dims->rank; axis++) {
        keys[axis] = dims->dims[axis] == 1 || strides[axis] == 0 ? INT64_MAX : strides[axis];
        int place = axis;
        for (; place > 0 && keys[order.axes[place - 1]] < keys[axis]; place--)
            order.axes[place] = order.axes[place - 1];
        order.axes[place] = axis;
    }
    return order;
}
