/* A program that has its own OpenCL queue and buffers, and calls clf_gemm where it would call
 * CLBlastSgemm. */
#include <clfuse/clfuse.h>

#include <stdio.h>

static cl_mem upload(cl_context context, float *values, size_t bytes)
{
    return clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, bytes, values, NULL);
}

/* The device that the library would pick. */
static cl_device_id default_device(void)
{
    clf_context *probe;
    clf_device_info device = {.size = sizeof device};
    if (clf_context_create(NULL, &probe, NULL) == CLF_OK)
        clf_context_device(probe, &device, NULL);
    clf_context_release(probe);
    return device.id;
}

int main(void)
{
    cl_device_id device = default_device();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    if (!context) {
        (void)fprintf(stderr, "there is no OpenCL device\n");
        return 1;
    }
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    /* Column-major: A is 2 x 3, B is 3 x 2, and C's columns are 3 apart. */
    float host_a[] = {1, 4, 2, 5, 3, 6}, host_b[] = {1, 0, 1, 0, 1, 0}, host_c[] = {1, 1, -1, 1, 1};
    cl_mem a = upload(context, host_a, sizeof host_a), b = upload(context, host_b, sizeof host_b);
    cl_mem c = upload(context, host_c, sizeof host_c);

    clf_context *gpu = NULL;
    cl_event done = NULL;
    clf_error error;
    const bool failed =
        clf_context_create(CLF_CONTEXT(.queue = queue), &gpu, &error) ||
        clf_gemm(gpu,
                 CLF_GEMM(.column_major = true, .m = 2, .n = 2, .k = 3, .alpha = 2, .beta = 1,
                          .a = a, .b = b, .c = c, .c_ld = 3, .sync = &(clf_sync){.done = &done}),
                 &error);
    if (failed) {
        (void)fprintf(stderr, "%s\n", error.message);
    } else {
        clEnqueueReadBuffer(queue, c, CL_TRUE, 0, sizeof host_c, host_c, 1, &done, NULL);
        clReleaseEvent(done);
        printf("%g %g\n%g %g\n", host_c[0], host_c[3], host_c[1], host_c[4]);
    }
    clf_context_release(gpu);
    clReleaseMemObject(a), clReleaseMemObject(b), clReleaseMemObject(c);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return host_c[0] != 9 || host_c[1] != 21 || host_c[2] != -1 || host_c[3] != 5 ||
           host_c[4] != 11;
}
