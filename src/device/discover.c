#include "device/discover.h"

#include "base/integer.h"
#include "base/text.h"
#include "base/thread.h"
#include "device/status.h"

#include <stdio.h>
#include <stdlib.h>

/* From cl_khr_icd, whose header not every system has. */
enum { PLATFORM_NOT_FOUND = -1001 };
enum { SUBGROUP_SIZES = 0x4108 }; /* From cl_intel_required_subgroup_size. */

/* -w, because some drivers print their warnings. */
#define BUILD_OPTIONS "-cl-std=CL1.2 -cl-mad-enable -w"

/* Two threads that list devices for the first time together get none from PoCL, or crash it. */
static os_mutex discovery_lock = OS_MUTEX_INIT;

static clf_status add_devices(cl_platform_id platform, arena *pool, cl_device_id **devices,
                              size_t *count, clf_error *error)
{
    cl_uint added = 0;
    const cl_int code = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &added);
    if (code == CL_DEVICE_NOT_FOUND)
        return CLF_OK;
    TRY(cl_check(code, "count a platform's devices", error));
    if (!added)
        return CLF_OK;
    cl_device_id *all = ARENA_NEW(pool, cl_device_id, *count + added);
    TRY_ALLOC(all, error);
    for (size_t i = 0; i < *count; i++)
        all[i] = (*devices)[i];
    TRY(cl_check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, added, all + *count, NULL),
                 "list a platform's devices", error));
    *devices = all;
    clf_status status = CLF_OK;
    for (size_t i = *count, end = i + added; i < end && status != CLF_NO_MEMORY; i++) {
        device_facts facts;
        const clf_status asked = clf_device_query(all[i], &facts, error);
        status = asked == CLF_OK ? status : asked;
        if (asked == CLF_OK)
            all[(*count)++] = all[i];
    }
    return status;
}

static clf_status list_devices(arena *pool, cl_device_id **devices, size_t *count, clf_error *error)
{
    cl_uint platform_count = 0;
    const cl_int code = clGetPlatformIDs(0, NULL, &platform_count);
    if (code == PLATFORM_NOT_FOUND || (code == CL_SUCCESS && !platform_count))
        return CLF_OK;
    TRY(cl_check(code, "count the platforms", error));
    cl_platform_id *platforms = ARENA_NEW(pool, cl_platform_id, platform_count);
    TRY_ALLOC(platforms, error);
    TRY(cl_check(clGetPlatformIDs(platform_count, platforms, NULL), "list the platforms", error));
    /* One broken driver or device must not hide the others. */
    clf_error failure = {CLF_OK, ""};
    for (cl_uint i = 0; i < platform_count; i++)
        if (add_devices(platforms[i], pool, devices, count, &failure) == CLF_NO_MEMORY)
            return FAIL(error, CLF_NO_MEMORY, "%s", failure.message);
    if (*count || failure.status == CLF_OK)
        return CLF_OK;
    return FAIL(error, failure.status, "%s", failure.message);
}

clf_status clf_devices_list(arena *pool, cl_device_id **devices, size_t *count, clf_error *error)
{
    *devices = NULL;
    *count = 0;
    RETURN_LOCKED(&discovery_lock, list_devices(pool, devices, count, error));
}

static int lower_case(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool mentions(const char *whole, const char *part)
{
    for (; *whole; whole++) {
        size_t same = 0;
        while (part[same] && lower_case(whole[same]) == lower_case(part[same]))
            same++;
        if (!part[same])
            return true;
    }
    return false;
}

/* A run of queries. After the first failure they give zeros and empty strings. */
typedef struct inquiry {
    cl_device_id device;
    cl_platform_id platform;
    arena pool;
    cl_int code;
} inquiry;

static void ask(inquiry *from, cl_device_info what, void *answer, size_t bytes)
{
    if (from->code == CL_SUCCESS)
        from->code = clGetDeviceInfo(from->device, what, bytes, answer, NULL);
}

/* An unsigned answer of 4 or 8 bytes. */
static int64_t ask_number(inquiry *from, cl_device_info what, size_t bytes)
{
    uint32_t narrow = 0;
    uint64_t wide = 0;
    ask(from, what, bytes == sizeof narrow ? (void *)&narrow : &wide, bytes);
    return wide > INT64_MAX ? INT64_MAX : (int64_t)(wide + narrow);
}

static int ask_count(inquiry *from, cl_device_info what, size_t bytes)
{
    return (int)min64(ask_number(from, what, bytes), INT32_MAX);
}

static cl_int get_text(const inquiry *from, cl_uint what, size_t bytes, char *answer, size_t *size)
{
    return what == CL_PLATFORM_NAME || what == CL_PLATFORM_VERSION
               ? clGetPlatformInfo(from->platform, what, bytes, answer, size)
               : clGetDeviceInfo(from->device, what, bytes, answer, size);
}

static const char *ask_text(inquiry *from, cl_uint what)
{
    size_t bytes = 0;
    if (from->code == CL_SUCCESS)
        from->code = get_text(from, what, 0, NULL, &bytes);
    if (from->code != CL_SUCCESS || !bytes)
        return "";
    char *answer = ARENA_NEW(&from->pool, char, bytes + 1);
    from->code = answer ? get_text(from, what, bytes, answer, NULL) : CL_OUT_OF_HOST_MEMORY;
    return from->code == CL_SUCCESS ? answer + strspn(answer, " ") : "";
}

static void ask_names(inquiry *from, device_facts *facts)
{
    clf_device_info *info = &facts->info;
    const char *names[] = {ask_text(from, CL_DEVICE_NAME),      ask_text(from, CL_PLATFORM_NAME),
                           ask_text(from, CL_DRIVER_VERSION),   ask_text(from, CL_DEVICE_VERSION),
                           ask_text(from, CL_PLATFORM_VERSION), ask_text(from, CL_DEVICE_VENDOR)};
    (void)snprintf(info->name, sizeof info->name, "%s", names[0]);
    (void)snprintf(info->platform, sizeof info->platform, "%s", names[1]);
    (void)snprintf(info->driver, sizeof info->driver, "%s", names[2]);
    for (int i = 0; i < COUNT_OF(names); i++)
        facts->identity = clf_hash_more(facts->identity, names[i], strlen(names[i]));
    facts->is_pocl = mentions(info->platform, "Portable Computing Language");
    facts->limits.prefers_images = mentions(info->name, "Adreno") || mentions(names[3], "Adreno");
    facts->limits.short_loops = mentions(info->name, "llvmpipe");
}

static int64_t ask_work_group(inquiry *from)
{
    size_t sides[32] = {0};
    ask(from, CL_DEVICE_MAX_WORK_ITEM_SIZES, sides, sizeof sides);
    return min64(ask_number(from, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof(size_t)),
                 (int64_t)sides[0]);
}

static void ask_limits(inquiry *from, device_limits *limits)
{
    limits->compute_units = ask_count(from, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof(cl_uint));
    limits->float_vector_width =
        ask_count(from, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, sizeof(cl_uint));
    limits->max_work_group = ask_work_group(from);
    limits->local_bytes = ask_number(from, CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong));
    limits->max_alloc = ask_number(from, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof(cl_ulong));
    if (sizeof(size_t) < sizeof(int64_t))
        limits->max_alloc = min64(limits->max_alloc, INT32_MAX);
    limits->max_argument_bytes = ask_count(from, CL_DEVICE_MAX_PARAMETER_SIZE, sizeof(size_t));
    if (ask_number(from, CL_DEVICE_IMAGE_SUPPORT, sizeof(cl_bool))) {
        limits->max_image_width = ask_number(from, CL_DEVICE_IMAGE2D_MAX_WIDTH, sizeof(size_t));
        limits->max_image_height = ask_number(from, CL_DEVICE_IMAGE2D_MAX_HEIGHT, sizeof(size_t));
        limits->max_read_images = ask_count(from, CL_DEVICE_MAX_READ_IMAGE_ARGS, sizeof(cl_uint));
        limits->max_write_images = ask_count(from, CL_DEVICE_MAX_WRITE_IMAGE_ARGS, sizeof(cl_uint));
    }
}

static bool offers(inquiry *from, const char *name)
{
    const char *at = ask_text(from, CL_DEVICE_EXTENSIONS);
    while ((at = strstr(at, name)) && *(at += strlen(name)) > ' ')
        ;
    return at != NULL;
}

/* PoCL's driver for CPUs lists no widths, and can compile a kernel with shuffles for very long. */
static bool emulates_subgroups(const inquiry *from, const device_facts *facts)
{
    size_t sizes[32] = {0};
    if (facts->is_pocl)
        (void)clGetDeviceInfo(from->device, SUBGROUP_SIZES, sizeof sizes, sizes, NULL);
    return facts->is_pocl && !sizes[0];
}

static void ask_extensions(inquiry *from, device_facts *facts)
{
    const char **folders = facts->limits.extensions;
    folders[SHUFFLES] = emulates_subgroups(from, facts)           ? NULL
                        : offers(from, "cl_intel_subgroups")      ? "intel"
                        : offers(from, "cl_khr_subgroup_shuffle") ? "khr"
                                                                  : NULL;
    folders[BYTE_DOTS] = offers(from, "cl_khr_integer_dot_product") ? "khr" : NULL;
    facts->later_language =
        strstr(ask_text(from, CL_DEVICE_VERSION), "OpenCL 2.") ? "CL2.0" : "CL3.0";
}

clf_status clf_device_ask_least_subgroup(cl_device_id device, const char *name, int *least,
                                         clf_error *error)
{
    inquiry from = {.device = device};
    size_t sizes[32] = {0};
    if (offers(&from, name))
        ask(&from, SUBGROUP_SIZES, sizes, sizeof sizes);
    *least = (int)sizes[0];
    for (int i = 1; i < COUNT_OF(sizes) && sizes[i]; i++)
        *least = (int)min64(*least, (int64_t)sizes[i]);
    clf_arena_free(&from.pool);
    return cl_check(from.code, "describe a device", error);
}

clf_status clf_device_ask_extension(cl_device_id device, const char *name, cl_device_info what,
                                    int *answer, clf_error *error)
{
    inquiry from = {.device = device};
    *answer = offers(&from, name) ? ask_count(&from, what, sizeof(cl_uint)) : 0;
    clf_arena_free(&from.pool);
    return cl_check(from.code, "describe a device", error);
}

static const char *build_options(const device_facts *facts)
{
    /* Oclgrind miscomputes the odd integer widths that its optimiser makes, and refuses an
     * intrinsic that inlining leaves. */
    if (mentions(facts->info.name, "Oclgrind"))
        return BUILD_OPTIONS " -cl-opt-disable -Dalways_inline=noinline";
    /* PoCL 7 hides the image functions behind a macro of OpenCL C 3.0. PoCL 3 does not. */
    if (facts->is_pocl && facts->limits.max_image_width && strtol(facts->info.driver, NULL, 10) > 3)
        return BUILD_OPTIONS " -D__opencl_c_images=1";
    return BUILD_OPTIONS;
}

clf_status clf_device_query(cl_device_id device, device_facts *facts, clf_error *error)
{
    *facts = (device_facts){.info = {.size = sizeof facts->info, .id = device}};
    clf_device_info *info = &facts->info;
    device_limits *limits = &facts->limits;
    inquiry from = {.device = device};
    ask(&from, CL_DEVICE_PLATFORM, &from.platform, sizeof(cl_platform_id));
    ask_names(&from, facts);
    ask_limits(&from, limits);
    ask_extensions(&from, facts);
    /* Oclgrind and llvmpipe run on a CPU whatever type they claim, but neither gains from wide
     * work-items: they get a GPU's kernels. */
    const int64_t type = ask_number(&from, CL_DEVICE_TYPE, sizeof(cl_device_type));
    const bool emulated = limits->short_loops || mentions(info->name, "Oclgrind");
    info->is_gpu = (type & CL_DEVICE_TYPE_GPU) && !emulated;
    limits->is_cpu = (type & CL_DEVICE_TYPE_CPU) && !emulated;
    info->compute_units = limits->compute_units;
    info->memory_bytes = (uint64_t)ask_number(&from, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(cl_ulong));
    facts->shares_memory = ask_number(&from, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof(cl_bool));
    facts->has_longs = !strstr(ask_text(&from, CL_DEVICE_PROFILE), "EMBEDDED") ||
                       strstr(ask_text(&from, CL_DEVICE_EXTENSIONS), "cles_khr_int64");
    if (!ask_number(&from, CL_DEVICE_AVAILABLE, sizeof(cl_bool)) && from.code == CL_SUCCESS)
        from.code = CL_DEVICE_NOT_AVAILABLE;
    facts->platform = from.platform;
    facts->build_options = build_options(facts);
    facts->identity =
        clf_hash_more(facts->identity, facts->build_options, strlen(facts->build_options));
    clf_device_show_limits(info, limits);
    clf_arena_free(&from.pool);
    return cl_check(from.code, "describe a device", error);
}

void clf_device_show_limits(clf_device_info *info, const device_limits *limits)
{
    info->max_alloc = (uint64_t)limits->max_alloc;
    info->max_image_width = (size_t)limits->max_image_width;
    info->max_image_height = (size_t)limits->max_image_height;
    info->max_work_group = (size_t)limits->max_work_group;
}

/* A card of its own, then an integrated GPU, then a CPU, then the rest; and within each of these,
 * the most compute units. */
static int64_t merit(const device_facts *device)
{
    const int kind = device->info.is_gpu ? 3 - device->shares_memory : device->limits.is_cpu;
    return (int64_t)device->has_longs << 40 | (int64_t)kind << 32 | device->info.compute_units;
}

static clf_status no_such_device(const device_facts *devices, size_t count, const char *wanted,
                                 clf_error *error)
{
    if (!count)
        return FAIL(error, CLF_DEVICE_ERROR,
                    "no OpenCL device was found. Install a driver: pocl-opencl-icd runs on any "
                    "CPU. PoCL shows no device if it cannot create its own cache folder; set "
                    "POCL_CACHE_DIR to a writable one");
    text names = {0};
    for (size_t i = 0; i < count; i++)
        clf_text_format(&names, "%s%zu: %s", i ? "; " : "", i, devices[i].info.name);
    clf_error_set(error, CLF_INVALID, "there is no OpenCL device \"%.200s\"; the devices are %s",
                  wanted, clf_text_string(&names));
    clf_text_free(&names);
    return CLF_INVALID;
}

static bool is_wanted(const device_facts *device, const char *wanted)
{
    return !wanted || mentions(device->info.name, wanted) ||
           mentions(device->info.platform, wanted) ||
           (device->is_pocl && mentions("PoCL", wanted) && strlen(wanted) == 4);
}

clf_status clf_device_choose(const device_facts *devices, size_t count, const char *wanted,
                             size_t *chosen, clf_error *error)
{
    /* A longer number is part of a name, such as 4090. */
    const size_t digits = wanted ? strspn(wanted, "0123456789") : 0;
    if (digits && digits <= 2 && !wanted[digits]) {
        *chosen = (size_t)strtoul(wanted, NULL, 10);
    } else {
        *chosen = count;
        for (size_t i = 0; i < count; i++)
            if (is_wanted(&devices[i], wanted) &&
                (*chosen == count || merit(&devices[i]) > merit(&devices[*chosen])))
                *chosen = i;
    }
    return *chosen < count ? CLF_OK : no_such_device(devices, count, wanted, error);
}

clf_status clf_device_find(arena *pool, const char *wanted, device_facts *facts, clf_error *error)
{
    cl_device_id *devices;
    size_t count, chosen;
    TRY(clf_devices_list(pool, &devices, &count, error));
    device_facts *all = ARENA_NEW(pool, device_facts, count);
    TRY_ALLOC(all, error);
    for (size_t i = 0; i < count; i++)
        TRY(clf_device_query(devices[i], &all[i], error));
    TRY(clf_device_choose(all, count, wanted, &chosen, error));
    *facts = all[chosen];
    return CLF_OK;
}
