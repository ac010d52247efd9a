#include "device/build.h"

#include "device/status.h"

#include <stdio.h>
#include <stdlib.h>

#define REFUSAL "the kernel does not compile on "

bool clf_build_was_refused(const clf_error *error)
{
    return strstr(error->message, REFUSAL) != NULL;
}

const char *clf_build_log_errors(const char *log)
{
    const char *line = strstr(log, "error");
    if (!line)
        return log + strspn(log, " \r\n");
    while (line > log && line[-1] != '\n')
        line--;
    return line;
}

static clf_status report_log(const device_session *session, cl_program program, const char *source,
                             clf_status status, clf_error *error)
{
    cl_device_id device = session->info.id;
    size_t length = 0;
    char *log = NULL;
    if (clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &length) ==
        CL_SUCCESS)
        log = calloc(length + 1, 1);
    if (log)
        (void)clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, length, log, NULL);
    const char *lines = log && *log ? clf_build_log_errors(log) : "(the driver gave no log)";
    text followed = {0};
    clf_log_follow_lines(lines, source, &followed);
    if (!followed.failed)
        lines = clf_text_string(&followed);
    for (length = strlen(lines); length && strchr(" \r\n", lines[length - 1]);)
        length--;
    clf_error_set(error, status, REFUSAL "%s:\n%.*s", session->info.name, (int)length, lines);
    clf_text_free(&followed);
    free(log);
    return status;
}

/* `blame` is the status for a fault in the program itself. A binary's `source` is "". */
static clf_status compile(const device_session *session, cl_program program, const char *source,
                          clf_status blame, clf_error *error)
{
    /* OpenCL C 1.2, which the first option asks for, lacks the functions of Khronos's newer
     * extensions. */
    const char *options = session->build_options;
    char later[128];
    if (strstr(source, "#pragma clfuse later_opencl_c")) {
        (void)snprintf(later, sizeof later, "-cl-std=%s%s", session->later_language,
                       strchr(options, ' '));
        options = later;
    }
    const cl_int code = clBuildProgram(program, 1, &session->info.id, options, NULL, NULL);
    /* NVIDIA's assembler reports its errors as an invalid binary. */
    if (code == CL_BUILD_PROGRAM_FAILURE || code == CL_INVALID_BINARY)
        return report_log(session, program, source, blame, error);
    return cl_check(code, "build a program", error);
}

static clf_status ask_program(cl_program program, cl_program_info what, size_t bytes, void *answer,
                              size_t *size, clf_error *error)
{
    return cl_check(clGetProgramInfo(program, what, bytes, answer, size), "describe a program",
                    error);
}

static clf_status find_kernel(const device_session *session, built_program *built, clf_status blame,
                              clf_error *error)
{
    size_t count, length;
    TRY(ask_program(built->handle, CL_PROGRAM_NUM_KERNELS, sizeof count, &count, NULL, error));
    if (count != 1)
        return FAIL(error, blame, "the source has %zu kernels, but must have exactly one", count);
    TRY(ask_program(built->handle, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &length, error));
    built->kernel_name = calloc(length + 1, 1);
    TRY_ALLOC(built->kernel_name, error);
    TRY(ask_program(built->handle, CL_PROGRAM_KERNEL_NAMES, length, built->kernel_name, NULL,
                    error));
    cl_int code;
    cl_kernel kernel = clCreateKernel(built->handle, built->kernel_name, &code);
    TRY(cl_check(code, "create a kernel", error));
    code = clGetKernelWorkGroupInfo(kernel, session->info.id, CL_KERNEL_WORK_GROUP_SIZE,
                                    sizeof built->max_group, &built->max_group, NULL);
    (void)clReleaseKernel(kernel);
    return cl_check(code, "describe a kernel", error);
}

static clf_status load(const device_session *session, const unsigned char *binary, size_t length,
                       built_program *built, clf_error *error)
{
    cl_int code;
    built->handle = clCreateProgramWithBinary(session->context, 1, &session->info.id, &length,
                                              &binary, NULL, &code);
    TRY(cl_check(code, "load a program", error));
    TRY(compile(session, built->handle, "", CLF_DEVICE_ERROR, error));
    return find_kernel(session, built, CLF_DEVICE_ERROR, error);
}

static clf_status rebuild(const device_session *session, binary_rewrite *rewrite,
                          built_program *built, clf_error *error)
{
    arena pool = {0};
    const char *binary;
    size_t length;
    clf_status status = clf_build_fetch(session, built, &pool, &binary, &length, error);
    clf_build_release(built);
    if (status == CLF_OK)
        status = rewrite(binary, &built->rewritten, error);
    clf_arena_free(&pool);
    TRY(status);
    return load(session, (const unsigned char *)built->rewritten.data, built->rewritten.length + 1,
                built, error);
}

static clf_status build(const device_session *session, const program_source *request,
                        built_program *built, clf_error *error)
{
    const clf_status blame = request->from_user ? CLF_INVALID : CLF_DEVICE_ERROR;
    const char *source = request->source;
    cl_int code;
    built->handle = clCreateProgramWithSource(session->context, 1, &source, NULL, &code);
    TRY(cl_check(code, "create a program", error));
    TRY(compile(session, built->handle, source, blame, error));
    return request->rewrite ? rebuild(session, request->rewrite, built, error)
                            : find_kernel(session, built, blame, error);
}

static clf_status settle(built_program *built, clf_status status)
{
    if (status != CLF_OK)
        clf_build_release(built);
    return status;
}

clf_status clf_build_source(const device_session *session, const program_source *request,
                            built_program *built, clf_error *error)
{
    *built = (built_program){0};
    return settle(built, build(session, request, built, error));
}

clf_status clf_build_binary(const device_session *session, const void *binary, size_t length,
                            built_program *built, clf_error *error)
{
    *built = (built_program){0};
    return settle(built, load(session, binary, length, built, error));
}

clf_status clf_build_fetch(const device_session *session, const built_program *built, arena *pool,
                           const char **binary, size_t *length, clf_error *error)
{
    if (built->rewritten.length) {
        *binary = built->rewritten.data;
        *length = built->rewritten.length + 1;
        return CLF_OK;
    }
    /* A program has a binary for each device of its context, and the caller's may have several. */
    cl_program program = built->handle;
    cl_uint count, own = 0;
    TRY(ask_program(program, CL_PROGRAM_NUM_DEVICES, sizeof count, &count, NULL, error));
    cl_device_id *devices = ARENA_NEW(pool, cl_device_id, count);
    size_t *lengths = ARENA_NEW(pool, size_t, count);
    char **binaries = ARENA_NEW(pool, char *, count);
    TRY_ALLOC(devices && lengths && binaries, error);
    TRY(ask_program(program, CL_PROGRAM_DEVICES, count * sizeof(cl_device_id), devices, NULL,
                    error));
    TRY(ask_program(program, CL_PROGRAM_BINARY_SIZES, count * sizeof *lengths, lengths, NULL,
                    error));
    while (own < count && devices[own] != session->info.id)
        own++;
    if (own == count || !lengths[own])
        return FAIL(error, CLF_DEVICE_ERROR, "the driver gives no binary for a program");
    *length = lengths[own];
    *binary = binaries[own] = ARENA_NEW(pool, char, *length + 1);
    TRY_ALLOC(*binary, error);
    return ask_program(program, CL_PROGRAM_BINARIES, count * sizeof *binaries, binaries, NULL,
                       error);
}

void clf_build_release(built_program *built)
{
    if (built->handle)
        (void)clReleaseProgram(built->handle);
    free(built->kernel_name);
    clf_text_free(&built->rewritten);
    *built = (built_program){0};
}
