/* Short ways to tensors and raw OpenCL objects. Each fails the running test if a call is refused.
 */
#ifndef CLF_TESTS_TENSORS_H
#define CLF_TESTS_TENSORS_H

#include "support/testing.h"

clf_context *open_context(const clf_context_params *params);
/* On an out-of-order queue in the OpenCL context of `like`, or NULL if the device has none. */
clf_context *open_out_of_order(clf_context *like);
clf_context_stats stats_of(clf_context *context);
cl_context opencl_context(clf_context *context);

/* `values` may be NULL. */
clf_tensor *make_tensor(clf_context *context, const clf_tensor_params *params, const float *values);
#define TENSOR(context, values, ...) make_tensor((context), CLF_TENSOR(__VA_ARGS__), (values))
#define FLOATS(...) ((const float[]){__VA_ARGS__})
clf_tensor_info info_of(const clf_tensor *tensor);
void expect_values(clf_tensor *tensor, const float *wanted, const char *file, int line);
/* Demands exactly these values. */
#define ASSERT_VALUES(tensor, wanted) expect_values((tensor), (wanted), __FILE__, __LINE__)
void release_tensors(clf_tensor *const *tensors, size_t count);
#define RELEASE(...) \
    release_tensors((clf_tensor *const[]){__VA_ARGS__}, CLF_COUNT(clf_tensor *, __VA_ARGS__))

/* Whole numbers from -4 to 4, whose sums and products every type holds exactly. For test_free. */
float *small_numbers(size_t count, uint64_t salt);

/* `data` may be NULL. */
cl_mem make_buffer(clf_context *context, cl_mem_flags flags, size_t bytes, const void *data);
/* An RGBA image2d. Skips the test on a device with no images. */
cl_mem make_picture(clf_context *context, cl_channel_type type, size_t width, size_t height,
                    const void *texels);
/* Reads all of a buffer or an image, after all earlier work. */
void read_memory(clf_context *context, cl_mem memory, void *data);

#endif
