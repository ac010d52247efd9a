#include "ops/op.h"

#include <math.h>

value read_repeated(op_job *job, view in, shape dims)
{
    shape have = in.shape;
    value x = read_view(job->work, in, have);
    for (int axis = 0; axis < have.rank; axis++) {
        if (have.dims[axis] <= 1 || have.dims[axis] == dims.dims[axis])
            continue;
        const int64_t outer = count_between(have, 0, axis),
                      inner = count_between(have, axis, have.rank);
        x = MAP_OVER(SHAPE(outer, dims.dims[axis] / have.dims[axis], inner), in.dtype, "x",
                     RESHAPE(x, SHAPE(outer, 1, inner)));
        have.dims[axis] = dims.dims[axis];
        x = RESHAPE(x, have);
    }
    return x;
}

value read_mask(op_job *job, const ggml_tensor *mask, shape dims, float max_bias)
{
    const value given = read_repeated(job, view_narrowed(view_of(mask), 2, 0, dims.dims[2]), dims);
    if (max_bias <= 0)
        return given;
    const double first_heads = exp2(floor(log2((double)dims.dims[1])));
    const value slopes =
        MAP_OVER(SHAPE(dims.dims[1], 1, 1), CLF_F32,
                 "pow(2, -step * where(index(0) < first, index(0) + 1, index(0) - first + 0.5))",
                 SCALAR(max_bias / first_heads), SCALAR(first_heads));
    return MAP("mask * slope", given, slopes);
}
