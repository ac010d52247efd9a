/* One-call forms: a linear layer with a fused bias and ReLU, and then a softmax. */
#include <clfuse/clfuse.h>

#include <stdio.h>

static clf_status filled(clf_context *gpu, const clf_tensor_params *params, const float *values,
                         size_t count, clf_tensor **tensor, clf_error *error)
{
    const clf_status status = clf_tensor_create(gpu, params, tensor, error);
    return status ? status : clf_tensor_write(*tensor, CLF_F32, values, count, error);
}

int main(void)
{
    const float inputs[] = {1, 2}, weights[] = {1, 0, 1, -1}, biases[] = {-3, 1};
    float chances[2] = {0};
    clf_context *gpu = NULL;
    clf_tensor *x = NULL, *w = NULL, *b = NULL, *h = NULL, *y = NULL;
    clf_error error;
    const bool failed =
        clf_context_create(NULL, &gpu, &error) ||
        filled(gpu, CLF_TENSOR(CLF_SHAPE(1, 2)), inputs, 2, &x, &error) ||
        filled(gpu, CLF_TENSOR(CLF_SHAPE(2, 2), .constant = true), weights, 4, &w, &error) ||
        filled(gpu, CLF_TENSOR(CLF_SHAPE(2)), biases, 2, &b, &error) ||
        clf_tensor_create(gpu, CLF_TENSOR(CLF_SHAPE(1, 2)), &h, &error) ||
        clf_tensor_create(gpu, CLF_TENSOR(CLF_SHAPE(1, 2)), &y, &error) ||
        clf_matmul(gpu,
                   CLF_MATMUL(.a = x, .b = w, .y = h,
                              .epilogue = CLF_EXPR("relu(acc + b)", {.name = "b", .tensor = b})),
                   &error) ||
        clf_call(gpu, CLF_CALL("softmax", CLF_TENSORS(h), .results = {y}), &error) ||
        clf_tensor_read(y, CLF_F32, chances, 2, &error);
    if (failed)
        (void)fprintf(stderr, "%s\n", error.message);
    else
        printf("%g %g\n", chances[0], chances[1]);
    clf_tensor *const tensors[] = {x, w, b, h, y};
    for (int i = 0; i < 5; i++)
        clf_tensor_release(tensors[i]);
    clf_context_release(gpu);
    return failed || chances[0] < 0.499F || chances[0] > 0.501F;
}
