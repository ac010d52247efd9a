/* Lets a conv gather the statistics of the group norm that reads its result. */
#include "plan/planning.h"

#include "lower/backend.h"

void clf_planning_find_norms(planning *work)
{
    for (int i = 0; i < work->fused.group_count && !work->build.options->no_fuse; i++) {
        const graph_node *node = &work->graph->nodes[work->fused.groups[i].nodes[0]];
        if (node->op == OP_group_norm && !work->statistics[node->inputs[0]].groups)
            work->statistics[node->inputs[0]] = (norm_statistics){
                node->settings.norm.groups, ARENA_NEW(&work->pool, view, 1), false};
    }
}

static int64_t count_launches(const planning *work, const graph_node *conv)
{
    return clf_planning_is_folded(work, conv->inputs[0])
               ? clf_count_phases(&clf_planning_operand(work, conv->inputs[0])->shape,
                                  &work->graph->values[conv->inputs[0]].shape)
               : 1;
}

const view *clf_planning_ask_partials(planning *work, const graph_node *node, clf_value result)
{
    norm_statistics *wanted = &work->statistics[result];
    builder *build = &work->build;
    const backend *core = build->options->core;
    if (core->reserve_partials && node->op == OP_conv && node->settings.window.groups == 1 &&
        wanted->groups && !build->constant &&
        core->reserve_partials(build, &build->out->values[result], wanted->groups,
                               count_launches(work, node), wanted->partials))
        return wanted->partials;
    return NULL;
}

static bool takes(const launch *one, int held)
{
    for (int i = 0; i < one->argument_count; i++)
        if (one->arguments[i].kind == ARGUMENT_TILE && one->arguments[i].store == held)
            return true;
    return false;
}

bool clf_planning_keep_partials(planning *work, clf_value result, build_mark since)
{
    const schedule *out = work->build.out;
    norm_statistics *wanted = &work->statistics[result];
    wanted->gathered = !work->build.target_refused;
    for (int i = since.launches; i < out->launch_count; i++)
        if (takes(&out->launches[i], out->values[result].store))
            wanted->gathered &= takes(&out->launches[i], wanted->partials->store);
    return wanted->gathered;
}

const view *clf_planning_partials_for(const planning *work, const graph_node *node)
{
    if (node->op != OP_group_norm)
        return NULL;
    const norm_statistics *left = &work->statistics[node->inputs[0]];
    return left->gathered && left->groups % node->settings.norm.groups == 0 ? left->partials : NULL;
}
