#include "support/tensors.h"

clf_context *open_context(const clf_context_params *params)
{
    clf_context *context;
    ASSERT_OK(clf_context_create(params, &context, &error));
    return context;
}

static clf_device_info device_of(clf_context *context)
{
    clf_device_info device = {.size = sizeof device};
    ASSERT_OK(clf_context_device(context, &device, &error));
    return device;
}

clf_context *open_out_of_order(clf_context *like)
{
    cl_command_queue queue = clCreateCommandQueue(opencl_context(like), device_of(like).id,
                                                  CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    if (!queue)
        return NULL;
    clf_context *context = open_context(CLF_CONTEXT(.queue = queue));
    clReleaseCommandQueue(queue);
    return context;
}

clf_context_stats stats_of(clf_context *context)
{
    clf_context_stats stats = {.size = sizeof stats};
    ASSERT_OK(clf_context_get_stats(context, &stats, &error));
    return stats;
}

cl_context opencl_context(clf_context *context)
{
    cl_context found;
    assert_int_equal(clGetCommandQueueInfo(clf_context_queue(context), CL_QUEUE_CONTEXT,
                                           sizeof(cl_context), &found, NULL),
                     CL_SUCCESS);
    return found;
}

clf_tensor_info info_of(const clf_tensor *tensor)
{
    clf_tensor_info info = {.size = sizeof info};
    ASSERT_OK(clf_tensor_describe(tensor, &info, &error));
    return info;
}

clf_tensor *make_tensor(clf_context *context, const clf_tensor_params *params, const float *values)
{
    clf_tensor *tensor;
    ASSERT_OK(clf_tensor_create(context, params, &tensor, &error));
    if (values)
        ASSERT_OK(clf_tensor_write(tensor, CLF_F32, values, (size_t)info_of(tensor).count, &error));
    return tensor;
}

void expect_values(clf_tensor *tensor, const float *wanted, const char *file, int line)
{
    const size_t count = (size_t)info_of(tensor).count;
    float *got = test_calloc(count + 1, sizeof *got);
    ASSERT_OK(clf_tensor_read(tensor, CLF_F32, got, count, &error));
    for (size_t i = 0; i < count; i++)
        if (got[i] != wanted[i]) {
            print_error("element %zu is %.9g, but should be %.9g\n", i, got[i], wanted[i]);
            _fail(file, line);
        }
    test_free(got);
}

void release_tensors(clf_tensor *const *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        clf_tensor_release(tensors[i]);
}

float *small_numbers(size_t count, uint64_t salt)
{
    random_source source = random_start(salt);
    float *numbers = test_calloc(count + 1, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (float)random_integer(&source, -4, 4);
    return numbers;
}

cl_mem make_buffer(clf_context *context, cl_mem_flags flags, size_t bytes, const void *data)
{
    cl_mem buffer =
        clCreateBuffer(opencl_context(context), flags | (data ? CL_MEM_COPY_HOST_PTR : 0), bytes,
                       (void *)data, NULL);
    assert_non_null(buffer);
    return buffer;
}

cl_mem make_picture(clf_context *context, cl_channel_type type, size_t width, size_t height,
                    const void *texels)
{
    if (!device_of(context).max_image_width)
        skip();
    const cl_image_format format = {CL_RGBA, type};
    const cl_image_desc size = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = width, .image_height = height};
    cl_mem image = clCreateImage(opencl_context(context),
                                 CL_MEM_READ_WRITE | (texels ? CL_MEM_COPY_HOST_PTR : 0), &format,
                                 &size, (void *)texels, NULL);
    assert_non_null(image);
    return image;
}

void read_memory(clf_context *context, cl_mem memory, void *data)
{
    cl_command_queue queue = clf_context_queue(context);
    cl_mem_object_type type;
    size_t origin[3] = {0, 0, 0}, region[3] = {1, 1, 1};
    cl_int code = clFinish(queue);
    code |= clGetMemObjectInfo(memory, CL_MEM_TYPE, sizeof type, &type, NULL);
    if (type == CL_MEM_OBJECT_BUFFER) {
        code |= clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof *region, region, NULL);
        code |= clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, region[0], data, 0, NULL, NULL);
    } else {
        code |= clGetImageInfo(memory, CL_IMAGE_WIDTH, sizeof *region, &region[0], NULL);
        code |= clGetImageInfo(memory, CL_IMAGE_HEIGHT, sizeof *region, &region[1], NULL);
        code |=
            clEnqueueReadImage(queue, memory, CL_TRUE, origin, region, 0, 0, data, 0, NULL, NULL);
    }
    assert_int_equal(code, CL_SUCCESS);
}
