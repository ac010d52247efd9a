/* Built programs, from memory, from disk or from source. */
#ifndef CLF_DEVICE_PROGRAM_H
#define CLF_DEVICE_PROGRAM_H

#include "device/session.h"

/* A source with exactly one kernel. */
typedef struct program_request {
    const char *source;
    hash128 hash;    /* Of the source. */
    bool nvidia_ptx; /* Has inline PTX; the driver understates such a kernel's work-group limit. */
    bool sm90a;      /* Has instructions in PTX comments, to be uncovered and built again. */
    bool from_user;  /* A compile error is the caller's fault. */
} program_request;

typedef struct device_program device_program;

/* Gives a reference. A program is stored on disk whether or not it is ever launched. */
clf_status clf_program_get(device_session *session, const program_request *request,
                           device_program **program, clf_error *error);
/* Accepts NULL. */
void clf_program_release(device_program *program);
/* The largest work-group that its kernel can have, which may be below the device's limit. */
size_t clf_program_max_group(const device_program *program);

#endif
