/* An OpenCL device and what the back end keeps for it. */
#pragma once

#include "memory.h"
#include "runner.h"

#include <ggml-backend-impl.h>
#include <pthread.h>

enum { STAGING_BYTES = 256 << 10 };

typedef struct device {
    struct ggml_backend_device handle;
    struct ggml_backend_buffer_type buffer_type, host_buffer_type;
    clf_device_info info;
    size_t index;     /* In the library's list. */
    bool is_discrete; /* A GPU with memory of its own. */
    size_t alignment; /* Of a sub-buffer, in bytes. */
    char name[32];
    pthread_mutex_t lock; /* For all below. */
    runner runner;        /* Its context is made on first use. */
    bool cannot_open;
    enum ggml_status failure; /* From device_note_failure. */
    bool is_busy;             /* With more than writes and fills, which no one can see arrive. */
    /* Copies of what small writes are still to send. */
    char staged[STAGING_BYTES];
    size_t staged_bytes;
} device;

/* Fills in what needs no context. */
clf_status device_describe(device *self, size_t index, clf_error *error);
/* Makes the context if need be. Returns false, having logged why, if there is none. */
bool device_open(device *self);
/* Logs a failure. */
enum ggml_status device_report(const device *self, clf_status status, const clf_error *error);
/* Logs a failure that ggml gives no way to report, and has the next graph fail with it. */
void device_note_failure(device *self, clf_status status, const clf_error *error);
/* Carries out a transfer, and notes any failure. A small write is never waited for. */
void device_transfer(device *self, const memory *held, transfer job);
/* Waits for all that the host could tell from its not being done. */
void device_synchronize(device *self);
