/* OpenCL's error codes as statuses and messages. */
#pragma once

#include "base/error.h"

/* Such as "CL_OUT_OF_RESOURCES". */
const char *clf_cl_error_name(cl_int code);

/* `action` completes "OpenCL failed to ...". */
static inline clf_status cl_check(cl_int code, const char *action, clf_error *error)
{
    if (code == CL_SUCCESS)
        return CLF_OK;
    const clf_status status =
        code == CL_OUT_OF_HOST_MEMORY || code == CL_MEM_OBJECT_ALLOCATION_FAILURE ? CLF_NO_MEMORY
        : code == CL_INVALID_EVENT_WAIT_LIST                                      ? CLF_INVALID
                                             : CLF_DEVICE_ERROR;
    return FAIL(error, status, "OpenCL failed to %s: %s (%d)", action, clf_cl_error_name(code),
                (int)code);
}
