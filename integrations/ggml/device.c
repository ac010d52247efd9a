#include "device.h"

#include "failure.h"

#include <ggml-impl.h>
#include <stdio.h>
#include <string.h>

clf_status device_describe(device *self, size_t index, clf_error *error)
{
    enum { LEAST_ALIGNMENT = 128 };
    cl_uint bits;
    cl_bool shares_memory;
    self->index = index;
    self->info.size = sizeof self->info;
    TRY(clf_device_describe(index, &self->info, error));
    TRY(check_opencl(
        clGetDeviceInfo(self->info.id, CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof bits, &bits, NULL),
        "ask for its alignment", error));
    TRY(check_opencl(clGetDeviceInfo(self->info.id, CL_DEVICE_HOST_UNIFIED_MEMORY,
                                     sizeof shares_memory, &shares_memory, NULL),
                     "ask about its memory", error));
    self->alignment = bits / 8 > LEAST_ALIGNMENT ? bits / 8 : LEAST_ALIGNMENT;
    self->is_discrete = self->info.is_gpu && !shares_memory;
    return CLF_OK;
}

enum ggml_status device_report(const device *self, clf_status status, const clf_error *error)
{
    if (status == CLF_OK)
        return GGML_STATUS_SUCCESS;
    GGML_LOG_ERROR("%s: %s\n", self->name, error->message);
    return status == CLF_NO_MEMORY ? GGML_STATUS_ALLOC_FAILED : GGML_STATUS_FAILED;
}

void device_note_failure(device *self, clf_status status, const clf_error *error)
{
    if (status == CLF_OK)
        return;
    pthread_mutex_lock(&self->lock);
    self->failure = device_report(self, status, error);
    pthread_mutex_unlock(&self->lock);
}

void device_transfer(device *self, const memory *held, transfer job)
{
    clf_error error;
    pthread_mutex_lock(&self->lock);
    if (job.from && job.size <= STAGING_BYTES - self->staged_bytes) {
        job.from = memcpy(self->staged + self->staged_bytes, job.from, job.size);
        job.is_async = true;
        self->staged_bytes += job.size;
    }
    self->is_busy |= job.to && job.is_async;
    const clf_status status = memory_transfer(held, job, &error);
    /* The queue is in order. */
    if (status == CLF_OK && (job.from || job.to) && !job.is_async && job.size && held->tensor)
        self->staged_bytes = 0;
    pthread_mutex_unlock(&self->lock);
    device_note_failure(self, status, &error);
}

void device_synchronize(device *self)
{
    clf_error error;
    pthread_mutex_lock(&self->lock);
    const clf_status status =
        self->is_busy ? clf_context_finish(self->runner.context, &error) : CLF_OK;
    self->staged_bytes = self->is_busy && status == CLF_OK ? 0 : self->staged_bytes;
    self->is_busy = false;
    pthread_mutex_unlock(&self->lock);
    device_note_failure(self, status, &error);
}

static clf_status open_context(device *self, clf_error *error)
{
    char index[24];
    clf_device_info in_force = {.size = sizeof in_force};
    (void)snprintf(index, sizeof index, "%zu", self->index);
    const char *lowered = getenv("CLFUSE_GGML_MAX_ALLOC");
    TRY(clf_context_create(
        CLF_CONTEXT(.device = index, .max_alloc = lowered ? strtoull(lowered, NULL, 10) : 0),
        &self->runner.context, error));
    TRY(clf_context_device(self->runner.context, &in_force, error));
    /* Then a tensor that fits still does when ggml has padded it. */
    self->runner.max_alloc = (size_t)in_force.max_alloc / self->alignment * self->alignment;
    return CLF_OK;
}

bool device_open(device *self)
{
    clf_error error;
    pthread_mutex_lock(&self->lock);
    if (!self->runner.context && !self->cannot_open)
        self->cannot_open =
            device_report(self, open_context(self, &error), &error) != GGML_STATUS_SUCCESS;
    const bool is_open = !self->cannot_open;
    pthread_mutex_unlock(&self->lock);
    return is_open;
}
