#include "device/address.h"

#include "device/build.h"
#include "device/queue.h"
#include "device/status.h"

static clf_status build_kernel(device_session *session, const char *source, clf_error *error)
{
    built_program built;
    TRY(clf_build_source(session, &(program_source){.source = source}, &built, error));
    cl_int code;
    session->address_kernel = clCreateKernel(built.handle, built.kernel_name, &code);
    clf_build_release(&built);
    return cl_check(code, "create a kernel", error);
}

clf_status clf_addresses_prepare(device_session *session, const char *source, clf_error *error)
{
    RETURN_LOCKED(&session->address_lock,
                  session->address_kernel ? CLF_OK : build_kernel(session, source, error));
}

/* The caller holds the address lock. */
static clf_status write_address(device_session *session, cl_mem table, cl_int index, cl_mem buffer,
                                clf_error *error)
{
    device_kernel kernel = {.handle = session->address_kernel, .launched = true};
    TRY(clf_kernel_set(&kernel, 0, &table, sizeof(cl_mem), error));
    TRY(clf_kernel_set(&kernel, 1, &index, sizeof index, error));
    TRY(clf_kernel_set(&kernel, 2, &buffer, sizeof(cl_mem), error));
    return clf_kernel_launch(session, &kernel, 1, 1, NULL, error);
}

clf_status clf_addresses_ask(device_session *session, device_memory *const *buffers, int count,
                             address_query *query, clf_error *error)
{
    const size_t bytes = (size_t)count * sizeof(cl_ulong);
    cl_int code;
    query->table = clCreateBuffer(session->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    TRY(cl_check(code, "allocate a buffer", error));
    clf_mutex_lock(&session->address_lock);
    clf_status status = CLF_OK;
    for (int i = 0; i < count && status == CLF_OK; i++)
        if (buffers[i]) {
            status = write_address(session, query->table, i, buffers[i]->handle, error);
            atomic_store(&buffers[i]->addressed, true);
        }
    clf_mutex_unlock(&session->address_lock);
    TRY(status);
    /* Mapped, not read, so that no host memory of ours need outlive the query. */
    query->addresses = clEnqueueMapBuffer(session->queue, query->table, CL_FALSE, CL_MAP_READ, 0,
                                          bytes, 0, NULL, &query->answered, &code);
    return cl_check(code, "map a buffer", error);
}

const uint64_t *clf_addresses_answer(const address_query *query)
{
    return query->answered && clf_event_is_complete(query->answered) ? query->addresses : NULL;
}

void clf_addresses_close(device_session *session, address_query *query)
{
    if (query->addresses)
        (void)clEnqueueUnmapMemObject(session->queue, query->table, query->addresses, 0, NULL,
                                      NULL);
    clf_event_release(query->answered);
    if (query->table)
        (void)clReleaseMemObject(query->table);
    *query = (address_query){0};
}

void clf_address_hold(device_session *session, const device_memory *buffer)
{
    clf_mutex_lock(&session->address_lock);
    const clf_status status = write_address(session, NULL, 0, buffer->handle, NULL);
    clf_mutex_unlock(&session->address_lock);
    if (status != CLF_OK)
        (void)clFinish(session->queue);
}
