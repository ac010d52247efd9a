/* --vs: another library on the same work. */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include "suite.h"
#include "timing.h"

/* A spec that is one matmul or conv. Its arrays are dense, in logical order. */
typedef struct peer_task {
    bool is_conv;
    clf_dtype dtype;
    clf_spec_value a, b, y;
    float *a_data, *b_data, *y_data; /* The peer fills in y_data. */
    /* Of a matmul. An operand that all the products share has a batch stride of 0. */
    size_t m, n, k, batch, a_stride, b_stride;
    bool trans_a, trans_b;
    /* Of a conv: height, then width. */
    size_t image[2], kernel[2], stride[2], dilation[2], pad[2];
} peer_task;

/* Each gives CLF_UNSUPPORTED, and the reason, for work that it cannot do. */
clf_status time_clblast(job *work, const peer_task *task, timing *time);
clf_status time_openblas(job *work, const peer_task *task, timing *time);

#define CANNOT(work, ...) FAIL(&(work)->error, CLF_UNSUPPORTED, __VA_ARGS__)

clf_status compare_with_peer(job *work, const timing *ours);

#endif
