#include "device/address.h"

#include "device/build.h"
#include "device/queue.h"
#include "device/status.h"

static clf_status build_kernel(device_session *session, const char *source, clf_error *error)
{
    built_program built;
    TRY(clf_build_source(session, &(program_request){.source = source}, &built, error));
    cl_int code;
    session->address_kernel = clCreateKernel(built.handle, built.kernel_name, &code);
    clf_build_release(&built);
    return cl_check(code, "create a kernel", error);
}

void clf_address_kernel_release(device_session *session)
{
    if (session->address_kernel)
        (void)clReleaseKernel(session->address_kernel);
}

/* The caller holds the address lock. */
static clf_status note(device_session *session, cl_mem book, cl_int page, cl_mem buffer,
                       clf_error *error)
{
    device_kernel kernel = {.handle = session->address_kernel, .launched = true};
    TRY(clf_kernel_set(&kernel, 0, &book, sizeof(cl_mem), error));
    TRY(clf_kernel_set(&kernel, 1, &page, sizeof page, error));
    TRY(clf_kernel_set(&kernel, 2, &buffer, sizeof(cl_mem), error));
    return clf_kernel_launch(session, &kernel, 1, 1, NULL, error);
}

static clf_status note_all(device_session *session, const char *source,
                           device_memory *const *buffers, int count, cl_mem book, clf_error *error)
{
    if (!session->address_kernel)
        TRY(build_kernel(session, source, error));
    for (int i = 0; i < count; i++)
        if (buffers[i]) {
            TRY(note(session, book, i, buffers[i]->handle, error));
            atomic_store(&buffers[i]->addressed, true);
        }
    return CLF_OK;
}

clf_status clf_addresses_ask(device_session *session, const char *source,
                             device_memory *const *buffers, int count, address_query *query,
                             clf_error *error)
{
    const size_t bytes = (size_t)count * sizeof(cl_ulong);
    cl_int code;
    query->book = clCreateBuffer(session->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    TRY(cl_check(code, "allocate a buffer", error));
    clf_mutex_lock(&session->address_lock);
    const clf_status status = note_all(session, source, buffers, count, query->book, error);
    clf_mutex_unlock(&session->address_lock);
    TRY(status);
    /* Mapped, not read, so that no host memory of ours need outlive the query. */
    query->pages = clEnqueueMapBuffer(session->queue, query->book, CL_FALSE, CL_MAP_READ, 0, bytes,
                                      0, NULL, &query->answered, &code);
    return cl_check(code, "map a buffer", error);
}

const uint64_t *clf_addresses_answer(const address_query *query)
{
    cl_int state = CL_QUEUED;
    if (query->answered)
        (void)clGetEventInfo(query->answered, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state,
                             &state, NULL);
    return state == CL_COMPLETE ? query->pages : NULL;
}

void clf_addresses_close(device_session *session, address_query *query)
{
    if (query->pages)
        (void)clEnqueueUnmapMemObject(session->queue, query->book, query->pages, 0, NULL, NULL);
    clf_event_release(query->answered);
    if (query->book)
        (void)clReleaseMemObject(query->book);
    *query = (address_query){0};
}

void clf_address_hold(device_session *session, const device_memory *buffer)
{
    clf_mutex_lock(&session->address_lock);
    const clf_status status = note(session, NULL, 0, buffer->handle, NULL);
    clf_mutex_unlock(&session->address_lock);
    if (status != CLF_OK)
        (void)clFinish(session->queue);
}
