/* Finding devices, and learning what they can do. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/limits.h"

#include <clfuse/context.h>

typedef struct device_facts {
    clf_device_info info;
    device_limits limits;
    cl_platform_id platform;
    const char *build_options;
    const char *later_language; /* The OpenCL C for extensions that 1.2 lacks. */
    hash128 identity;           /* Differs wherever a program's binary may. */
    bool is_pocl;
    bool has_longs;
    bool shares_memory; /* With the host, as an integrated GPU does. */
} device_facts;

/* The devices of all platforms that are available and answer queries. Finding none is no failure.
 */
clf_status clf_devices_list(arena *pool, cl_device_id **devices, size_t *count, clf_error *error);
clf_status clf_device_query(cl_device_id device, device_facts *facts, clf_error *error);
/* A cl_uint that an extension defines; 0 if the device lacks the extension. */
clf_status clf_device_ask_extension(cl_device_id device, const char *name, cl_device_info what,
                                    int *answer, clf_error *error);
/* The smallest subgroup that a kernel can ask for; 0 if the device lacks that extension. */
clf_status clf_device_ask_least_subgroup(cl_device_id device, const char *name, int *least,
                                         clf_error *error);
/* Copies into `info` the limits that it shows. */
void clf_device_show_limits(clf_device_info *info, const device_limits *limits);
/* `wanted` is an index, part of a device's or platform's name in any case, or NULL for the best GPU
 * and failing that the best of the rest. */
clf_status clf_device_choose(const device_facts *devices, size_t count, const char *wanted,
                             size_t *chosen, clf_error *error);
/* Lists, queries and chooses. `pool` is for scratch. */
clf_status clf_device_find(arena *pool, const char *wanted, device_facts *facts, clf_error *error);
