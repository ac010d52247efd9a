#include "backend/table.h"

#include "backend/amd/amd.h"
#include "backend/clblast/clblast.h"
#include "backend/cpu/cpu.h"
#include "backend/intel/intel.h"
#include "backend/nvidia/nvidia.h"
#include "backend/portable/portable.h"
#include "base/process.h"
#include "ops/op.h"

const backend *const clf_backends[] = {
    &clf_backend_wgmma,    /* NVIDIA Hopper. */
    &clf_backend_mma,      /* NVIDIA Turing and later. */
    &clf_backend_dpas,     /* Intel Arc and Xe. */
    &clf_backend_wmma,     /* AMD RDNA 3. */
    &clf_backend_cpu,      /* Any CPU. */
    &clf_backend_portable, /* Any device. */
    &clf_backend_clblast,  /* Only where tuning finds it faster. */
    NULL};

const backend *clf_backend_of(clf_core core)
{
    const backend *const *entry = clf_backends;
    while (*entry && (*entry)->core != core)
        entry++;
    return core ? *entry : NULL;
}

const backend *clf_backend_default(const device_limits *limits, bool may_need_check)
{
    const backend *const *entry = clf_backends;
    while ((*entry)->fit(limits) != FIT_BY_DEFAULT || ((*entry)->self_checks && !may_need_check))
        entry++;
    return *entry;
}

static clf_status find_by_name(const char *name, const backend **found, clf_error *error)
{
    word_list names = {"auto"};
    for (const backend *const *entry = clf_backends; *entry; entry++) {
        if (!(*entry)->core)
            continue;
        clf_list_word(&names, (*entry)->name);
        *found = strcmp(name, (*entry)->name) == 0 ? *entry : *found;
    }
    if (*found || strcmp(name, "auto") == 0)
        return CLF_OK;
    return INVALID(error, "CLFUSE_CORE is \"%.100s\", but must be one of %s", name, names.text);
}

clf_status clf_backends_open(device_session *session, clf_core core, const backend **forced,
                             clf_error *error)
{
    for (const backend *const *entry = clf_backends; *entry && session->queue; entry++)
        if ((*entry)->recognise)
            TRY((*entry)->recognise(session, error));
    const char *name = clf_os_variable("CLFUSE_CORE");
    *forced = clf_backend_of(core);
    if (core && !*forced)
        return INVALID(error, "core is %d, which is no clf_core", (int)core);
    if (!core && name)
        TRY(find_by_name(name, forced, error));
    if (*forced && (*forced)->fit(&session->limits) == FIT_NONE)
        return FAIL(error, CLF_UNSUPPORTED, "the %s core needs %s, but the device is %s",
                    (*forced)->name, (*forced)->needs, session->info.name);
    return CLF_OK;
}
