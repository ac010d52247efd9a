#include "api/core_choice.h"

clf_status clf_check_core(const device_session *session, clf_error *error)
{
    const int sm = session->limits.nvidia_sm;
    if (session->core == CLF_CORE_MMA && sm < 80)
        return FAIL(error, CLF_UNSUPPORTED,
                    "the mma core needs an NVIDIA GPU from Ampere on, but the device is %s",
                    session->info.name);
    if (session->core == CLF_CORE_WGMMA && sm != 90)
        return FAIL(error, CLF_UNSUPPORTED,
                    "the wgmma core needs an NVIDIA Hopper GPU, but the device is %s",
                    session->info.name);
    return CLF_OK;
}

clf_status clf_choose_core(clf_context *context, const clf_graph *graph, plan_options *options,
                           clf_error *error)
{
    (void)graph, (void)error;
    const device_session *session = context->session;
    options->core_forced = session->core != CLF_CORE_AUTO;
    options->core = options->core_forced     ? session->core
                    : session->limits.is_cpu ? CLF_CORE_CPU
                                             : CLF_CORE_PORTABLE;
    return CLF_OK;
}
