#include "base/params.h"
#include "device/discover.h"

/* `device` is NULL if `index` is past the last. */
static clf_status device_at(size_t index, cl_device_id *device, size_t *count, clf_error *error)
{
    arena pool = {0};
    cl_device_id *devices;
    const clf_status status = clf_devices_list(&pool, &devices, count, error);
    *device = status == CLF_OK && index < *count ? devices[index] : NULL;
    clf_arena_free(&pool);
    return status;
}

clf_status clf_device_count(size_t *count, clf_error *error)
{
    REQUIRE(count, error);
    cl_device_id first;
    return device_at(0, &first, count, error);
}

clf_status clf_device_describe(size_t index, clf_device_info *info, clf_error *error)
{
    cl_device_id device;
    size_t count;
    TRY(device_at(index, &device, &count, error));
    if (!device)
        return INVALID(error, "the device index is %zu, but must be below %zu", index, count);
    device_facts facts;
    TRY(clf_device_query(device, &facts, error));
    return clf_params_write(info, &facts.info, sizeof facts.info, "clf_device_info", error);
}
