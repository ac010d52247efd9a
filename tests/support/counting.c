#include "support/counting.h"

#include <stdio.h>
#include <string.h>

clf_status program_from_text(device_session *session, const char *source, device_program **program,
                             clf_error *error)
{
    const program_source request = {source, clf_hash(source, strlen(source)), .from_user = true};
    return clf_program_get(session, &request, program, error);
}

clf_status counting_program(device_session *session, int start, device_program **program,
                            clf_error *error)
{
    char source[128];
    (void)snprintf(source, sizeof source,
                   "kernel void count(global int *y) { int i = get_global_id(0); y[i] = i + %d; }",
                   start);
    return program_from_text(session, source, program, error);
}

static clf_status run(device_session *session, int start, device_kernel *kernel,
                      device_memory *memory, clf_error *error)
{
    device_program *program;
    TRY(counting_program(session, start, &program, error));
    const clf_status status = clf_kernel_create(program, kernel, error);
    clf_program_release(program);
    TRY(status);
    int got[COUNTING_LENGTH];
    TRY(clf_memory_buffer(session, sizeof got, memory, error));
    TRY(clf_kernel_set(kernel, 0, &memory->handle, sizeof(cl_mem), error));
    TRY(clf_kernel_launch(session, kernel, COUNTING_LENGTH, 1, NULL, error));
    TRY(clf_memory_read(session, memory, 0, got, sizeof got, error));
    for (int i = 0; i < COUNTING_LENGTH; i++)
        if (got[i] != i + start)
            return FAIL(error, CLF_DEVICE_ERROR, "element %d is %d, not %d", i, got[i], i + start);
    return CLF_OK;
}

clf_status counting_run(device_session *session, int start, clf_error *error)
{
    device_kernel kernel = {0};
    device_memory memory = {0};
    const clf_status status = run(session, start, &kernel, &memory, error);
    clf_kernel_release(&kernel);
    clf_memory_release(session, &memory);
    return status;
}
