/* The back end's own failures, in the library's form. */
#pragma once

#include <clfuse/clfuse.h>
#include <stdio.h>

#define FAIL(error, code, ...)                                              \
    ((void)snprintf((error)->message, sizeof(error)->message, __VA_ARGS__), \
     (error)->status = (code))

#define TRY(call)                        \
    do {                                 \
        const clf_status tried = (call); \
        if (tried != CLF_OK)             \
            return tried;                \
    } while (0)

static inline clf_status out_of_memory(clf_error *error)
{
    return FAIL(error, CLF_NO_MEMORY, "the host is out of memory");
}

static inline clf_status check_opencl(cl_int code, const char *action, clf_error *error)
{
    const bool is_memory =
        code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
    return code == CL_SUCCESS ? CLF_OK
                              : FAIL(error, is_memory ? CLF_NO_MEMORY : CLF_DEVICE_ERROR,
                                     "cannot %s: OpenCL error %d", action, code);
}
