#include "api/core_choice.h"

#include "api/self_check.h"
#include "plan/fusion.h"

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

static bool depends_on_core(const clf_graph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        const op_id op = graph->nodes[i].op;
        if (op == OP_matmul || op == OP_attention || op == OP_group_norm ||
            clf_result_order(op) == ORDER_CHANNELS_LAST)
            return true;
    }
    return false;
}

clf_status clf_choose_core(clf_context *context, const clf_graph *graph, plan_options *options,
                           clf_error *error)
{
    const device_session *session = context->session;
    const clf_core forced = session->core;
    options->core_forced = forced != CLF_CORE_AUTO;
    options->core = forced ? forced : session->limits.is_cpu ? CLF_CORE_CPU : CLF_CORE_PORTABLE;
    if (session->limits.nvidia_sm < 80 || (forced && forced < CLF_CORE_MMA) ||
        !depends_on_core(graph))
        return CLF_OK;
    clf_core best;
    TRY(clf_best_core(context, &best, error));
    const clf_status status = forced > best ? clf_try_core(session, forced, error) : CLF_OK;
    if (status != CLF_OK) {
        clf_error_prefix(
            error, "the %s core fails its self-check: ", forced == CLF_CORE_MMA ? "mma" : "wgmma");
        return status;
    }
    options->core = forced ? forced : best;
    return CLF_OK;
}
