#include "support/faults.h"

#include "base/arena.h"
#include "runtime/context.h"
#include "support/compare.h"

#include <clfuse/common.h>
#include <string.h>

fault_state faults;

long fault_stride(long calls, long trials)
{
    return test_context(CONTEXT_DEFAULT)->session->limits.is_cpu ? 1 : 1 + calls / trials;
}

static bool fails(const char *name)
{
    faults.calls++;
    if (faults.countdown <= 0 || --faults.countdown)
        return false;
    faults.failed = name;
    return true;
}

/* All the planner's thousands of allocations fail by the same jump, so a sample of them is tried.
 */
static bool arena_fails(const arena *pool, const char *name)
{
    enum { SAMPLED_ONE_IN = 31 };
    static long run;
    run = pool->escape ? run + 1 : 0;
    if (run % SAMPLED_ONE_IN > 1 || !fails(name))
        return false;
    if (pool->escape)
        longjmp(*pool->escape, 1);
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker picks the
 * names, and the macros take parameter lists. */
#define WRAP(type, name, parameters) \
    type __real_##name parameters;   \
    type __wrap_##name parameters;   \
    type __wrap_##name parameters

#define ALLOCATES(name, parameters, arguments, is_new)               \
    WRAP(void *, name, parameters)                                   \
    {                                                                \
        void *block = fails(#name) ? NULL : __real_##name arguments; \
        faults.allocations++;                                        \
        faults.blocks += block && (is_new);                          \
        return block;                                                \
    }

#define TAKES(name, parameters, arguments)                                \
    WRAP(void *, name, parameters)                                        \
    {                                                                     \
        faults.allocations++;                                             \
        return arena_fails(pool, #name) ? NULL : __real_##name arguments; \
    }

/* A launch that lacks resources is tried again with another program; test_drivers.c covers that. */
static cl_int failure_of(const char *name)
{
    return strstr(name, "NDRange") ? CL_MEM_OBJECT_ALLOCATION_FAILURE : CL_OUT_OF_RESOURCES;
}

#define CALLS(name, parameters, arguments, on_success)                                  \
    WRAP(cl_int, name, parameters)                                                      \
    {                                                                                   \
        const cl_int code = fails(#name) ? failure_of(#name) : __real_##name arguments; \
        if (code == CL_SUCCESS) {                                                       \
            on_success;                                                                 \
        }                                                                               \
        return code;                                                                    \
    }

#define ENQUEUES(name, parameters, arguments) \
    CALLS(name, parameters, arguments, faults.handles += done != NULL)

#define CREATES(type, name, parameters, arguments)                 \
    WRAP(type, name, parameters)                                   \
    {                                                              \
        if (code)                                                  \
            *code = CL_OUT_OF_RESOURCES;                           \
        type made = fails(#name) ? NULL : __real_##name arguments; \
        faults.handles += made != NULL;                            \
        return made;                                               \
    }

#define RETAINS(name, type) CALLS(name, (type object), (object), faults.handles++)

#define RELEASES(name, type)          \
    WRAP(cl_int, name, (type object)) \
    {                                 \
        faults.handles--;             \
        return __real_##name(object); \
    }

#define EVENT_PARAMETERS cl_uint count, const cl_event *wait, cl_event *done
#define EVENTS count, wait, done
#define RECT_PARAMETERS                                                                        \
    const size_t *origin, const size_t *start, const size_t *region, size_t row, size_t slice, \
        size_t host_row, size_t host_slice
#define RECT origin, start, region, row, slice, host_row, host_slice
#define ANSWER_PARAMETERS size_t size, void *answer, size_t *needed
#define ANSWER size, answer, needed
#define ASKS(name, type) \
    CALLS(name, (type object, cl_uint what, ANSWER_PARAMETERS), (object, what, ANSWER), )

typedef void(CL_CALLBACK *context_callback)(const char *, const void *, size_t, void *);
typedef void(CL_CALLBACK *build_callback)(cl_program, void *);

static void note_launch(const size_t *group, const cl_event *done)
{
    faults.launches++;
    faults.handles += done != NULL;
    if (group && *group > faults.largest_group)
        faults.largest_group = *group;
}

static void lower_group_limit(cl_uint what, void *answer)
{
    if (what == CL_KERNEL_WORK_GROUP_SIZE && faults.group_limit)
        *(size_t *)answer = faults.group_limit;
}

WRAP(void, free, (void *block))
{
    faults.blocks -= block != NULL;
    __real_free(block);
}

WRAP(void *, clEnqueueMapBuffer,
     (cl_command_queue queue, cl_mem memory, cl_bool block, cl_map_flags flags, size_t offset,
      size_t size, EVENT_PARAMETERS, cl_int *code))
{
    *code = CL_OUT_OF_RESOURCES;
    if (fails("clEnqueueMapBuffer"))
        return NULL;
    faults.handles += done != NULL;
    return __real_clEnqueueMapBuffer(queue, memory, block, flags, offset, size, EVENTS, code);
}

/* clang-format off */
ALLOCATES(malloc, (size_t size), (size), true)
ALLOCATES(calloc, (size_t count, size_t size), (count, size), true)
ALLOCATES(realloc, (void *old, size_t size), (old, size), !old)
/* Any of these may be the one that needs a new block. */
TAKES(clf_arena_alloc, (arena *pool, size_t count, size_t size), (pool, count, size))
TAKES(clf_arena_string, (arena *pool, const char *string), (pool, string))
TAKES(clf_arena_copy, (arena *pool, const void *items, size_t count, size_t size),
    (pool, items, count, size))
TAKES(clf_arena_grow, (arena *pool, void *items, size_t count, size_t size),
    (pool, items, count, size))

ASKS(clGetPlatformInfo, cl_platform_id)
ASKS(clGetDeviceInfo, cl_device_id)
ASKS(clGetCommandQueueInfo, cl_command_queue)
ASKS(clGetMemObjectInfo, cl_mem)
ASKS(clGetImageInfo, cl_mem)
ASKS(clGetProgramInfo, cl_program)
ASKS(clGetEventProfilingInfo, cl_event)

RETAINS(clRetainContext, cl_context)
RELEASES(clReleaseContext, cl_context)
RETAINS(clRetainCommandQueue, cl_command_queue)
RELEASES(clReleaseCommandQueue, cl_command_queue)
RETAINS(clRetainMemObject, cl_mem)
RELEASES(clReleaseMemObject, cl_mem)
RETAINS(clRetainProgram, cl_program)
RELEASES(clReleaseProgram, cl_program)
RETAINS(clRetainKernel, cl_kernel)
RELEASES(clReleaseKernel, cl_kernel)
RETAINS(clRetainEvent, cl_event)
RELEASES(clReleaseEvent, cl_event)

CREATES(cl_context, clCreateContext, (const cl_context_properties *properties, cl_uint count,
    const cl_device_id *devices, context_callback notify, void *user, cl_int *code), (properties,
    count, devices, notify, user, code))
CREATES(cl_command_queue, clCreateCommandQueue, (cl_context context, cl_device_id device,
    cl_command_queue_properties properties, cl_int *code), (context, device, properties, code))
CREATES(cl_mem, clCreateBuffer, (cl_context context, cl_mem_flags flags, size_t size, void *host,
    cl_int *code), (context, flags, size, host, code))
CREATES(cl_mem, clCreateImage, (cl_context context, cl_mem_flags flags,
    const cl_image_format *format, const cl_image_desc *size, void *host, cl_int *code), (context,
    flags, format, size, host, code))
CREATES(cl_program, clCreateProgramWithSource, (cl_context context, cl_uint count,
    const char **sources, const size_t *lengths, cl_int *code), (context, count, sources, lengths,
    code))
CREATES(cl_program, clCreateProgramWithBinary, (cl_context context, cl_uint count,
    const cl_device_id *devices, const size_t *lengths, const unsigned char **binaries,
    cl_int *each, cl_int *code), (context, count, devices, lengths, binaries, each, code))
CREATES(cl_kernel, clCreateKernel, (cl_program program, const char *name, cl_int *code), (program,
    name, code))

ENQUEUES(clEnqueueMarkerWithWaitList, (cl_command_queue queue, EVENT_PARAMETERS), (queue, EVENTS))
ENQUEUES(clEnqueueBarrierWithWaitList, (cl_command_queue queue, EVENT_PARAMETERS), (queue, EVENTS))
ENQUEUES(clEnqueueReadBufferRect, (cl_command_queue queue, cl_mem memory, cl_bool block,
    RECT_PARAMETERS, void *data, EVENT_PARAMETERS), (queue, memory, block, RECT, data, EVENTS))
ENQUEUES(clEnqueueWriteBufferRect, (cl_command_queue queue, cl_mem memory, cl_bool block,
    RECT_PARAMETERS, const void *data, EVENT_PARAMETERS), (queue, memory, block, RECT, data, EVENTS))
ENQUEUES(clEnqueueReadBuffer, (cl_command_queue queue, cl_mem memory, cl_bool block, size_t offset,
    size_t size, void *data, EVENT_PARAMETERS), (queue, memory, block, offset, size, data, EVENTS))
ENQUEUES(clEnqueueWriteBuffer, (cl_command_queue queue, cl_mem memory, cl_bool block, size_t offset,
    size_t size, const void *data, EVENT_PARAMETERS), (queue, memory, block, offset, size, data,
    EVENTS))
ENQUEUES(clEnqueueReadImage, (cl_command_queue queue, cl_mem memory, cl_bool block,
    const size_t *origin, const size_t *region, size_t row, size_t slice, void *data,
    EVENT_PARAMETERS), (queue, memory, block, origin, region, row, slice, data, EVENTS))
ENQUEUES(clEnqueueWriteImage, (cl_command_queue queue, cl_mem memory, cl_bool block,
    const size_t *origin, const size_t *region, size_t row, size_t slice, const void *data,
    EVENT_PARAMETERS), (queue, memory, block, origin, region, row, slice, data, EVENTS))

CALLS(clGetPlatformIDs, (cl_uint room, cl_platform_id *platforms, cl_uint *count), (room, platforms,
    count), )
CALLS(clGetDeviceIDs, (cl_platform_id platform, cl_device_type type, cl_uint room,
    cl_device_id *devices, cl_uint *count), (platform, type, room, devices, count), )
CALLS(clBuildProgram, (cl_program program, cl_uint count, const cl_device_id *devices,
    const char *options, build_callback notify, void *user), (program, count, devices, options,
    notify, user), )
CALLS(clGetProgramBuildInfo, (cl_program program, cl_device_id device, cl_uint what,
    ANSWER_PARAMETERS), (program, device, what, ANSWER), )
CALLS(clGetKernelWorkGroupInfo, (cl_kernel kernel, cl_device_id device, cl_uint what,
    ANSWER_PARAMETERS), (kernel, device, what, ANSWER), lower_group_limit(what, answer))
CALLS(clSetKernelArg, (cl_kernel kernel, cl_uint index, size_t size, const void *value), (kernel,
    index, size, value), faults.arguments_set++)
CALLS(clEnqueueNDRangeKernel, (cl_command_queue queue, cl_kernel kernel, cl_uint axes,
    const size_t *offset, const size_t *global, const size_t *group, EVENT_PARAMETERS), (queue,
    kernel, axes, offset, global, group, EVENTS), note_launch(group, done))
CALLS(clFlush, (cl_command_queue queue), (queue), )
CALLS(clFinish, (cl_command_queue queue), (queue), )
CALLS(clWaitForEvents, (cl_uint count, const cl_event *events), (count, events), )
/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */
