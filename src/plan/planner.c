#include "plan/planning.h"

static void bind_values(planning *work)
{
    for (clf_value value = 1; value < work->graph->value_count; value++) {
        const graph_value *declared = &work->graph->values[value];
        view *bound = &work->build.out->values[value];
        bound->store = -1;
        if (declared->kind == VALUE_RESULT && !declared->is_output)
            continue;
        if (declared->kind == VALUE_RESULT)
            bound = ARENA_NEW(&work->pool, view, 1);
        work->bound[value] = bound;
        if (declared->kind == VALUE_SCALAR) {
            const store scalar = {.tiling = clf_tiling_of_buffers(CLF_F32, 1, work->build.limits),
                                  .value = value,
                                  .is_scalar = true};
            *bound = clf_build_add_store(&work->build, &scalar, &(view){.dtype = CLF_F32});
        } else {
            *bound = clf_planning_add_tensor(work, &work->boundaries[value].placement, value,
                                             declared->kind == VALUE_CONSTANT);
        }
    }
}

bool clf_planning_undo_refused(planning *work, build_mark since)
{
    const schedule *out = work->build.out;
    const group_limit_list *refused = &work->build.options->refused;
    const int64_t before = work->limits.max_work_group;
    for (int j = 0; j < refused->count; j++)
        for (int i = since.launches; i < out->launch_count; i++)
            if (hash_equal(out->programs[out->launches[i].program].hash, refused->items[j].program))
                work->limits.max_work_group =
                    min64(work->limits.max_work_group, refused->items[j].most);
    if (work->limits.max_work_group < before)
        clf_build_undo(&work->build, since);
    return work->limits.max_work_group < before;
}

void clf_planning_end_group(planning *work, const fused_group *group, clf_value result,
                            int first_launch)
{
    schedule *out = work->build.out;
    const int *nodes =
        clf_arena_copy(&out->pool, group->nodes, (size_t)group->node_count, sizeof *nodes);
    out->groups[out->group_count++] = (launch_group){nodes, group->node_count, result, first_launch,
                                                     out->launch_count - first_launch};
    clf_arena_clear(&work->build.pool);
    work->limits = work->build.options->limits;
}

static void finish_group(planning *work, const fused_group *group, int first_launch)
{
    clf_planning_note_reads(work, group);
    clf_planning_end_group(work, group,
                           work->graph->nodes[group->nodes[group->node_count - 1]].results[0],
                           first_launch);
}

static void run_groups(planning *work)
{
    const int count = work->fused.group_count;
    fused_group *groups = work->fused.groups;
    /* Groups that wait move to the front of the list, which has been run, and then run last. */
    for (int i = 0, waiting = 0; i < count + waiting; i++) {
        const fused_group *group = &groups[i % count];
        const op_family *family = &work->families[work->graph->nodes[*group->nodes].results[0]];
        if (family->is_adopted)
            continue;
        if (i < count && clf_planning_should_wait(work, group)) {
            groups[waiting++] = *group;
            continue;
        }
        const int first_launch = work->build.out->launch_count;
        clf_planning_run_group(work, group);
        finish_group(work, group, first_launch);
        for (int j = 0; j < family->sibling_count; j++)
            finish_group(work, &(fused_group){family->siblings[j], 1, true},
                         work->build.out->launch_count);
    }
}

static void note_sizes(const clf_graph *graph, builder *build)
{
    enum { FEWEST_PRODUCTS = 8 };
    int products = 0;
    for (int i = 0; i < graph->node_count; i++)
        products += graph->nodes[i].op == OP_matmul || graph->nodes[i].op == OP_conv;
    for (clf_value value = 1; value < graph->value_count; value++)
        build->sizes_change |= graph->values[value].shape.changing != 0;
    build->has_final_sizes = !build->sizes_change && products >= FEWEST_PRODUCTS;
}

static void plan(planning *work)
{
    const clf_graph *graph = work->graph;
    builder *build = &work->build;
    schedule *out = build->out;
    out->values = ARENA_NEW(&out->pool, view, graph->value_count);
    out->groups = ARENA_NEW(&out->pool, launch_group, graph->node_count + 2 * graph->value_count);
    work->bound = ARENA_NEW(&work->pool, view *, graph->value_count);
    work->statistics = ARENA_NEW(&work->pool, norm_statistics, graph->value_count);
    work->replacements = ARENA_NEW(&work->pool, replacement, graph->value_count);
    work->families = ARENA_NEW(&work->pool, op_family, graph->value_count);
    work->joins = ARENA_NEW(&work->pool, join, graph->value_count);
    note_sizes(graph, build);
    clf_fuse(graph, build->options, &work->pool, &work->fused);
    out->values[0].store = -1;
    bind_values(work);
    clf_planning_find_norms(work);
    clf_planning_find_updates(work);
    clf_planning_find_families(work);
    clf_planning_find_prologues(work);
    clf_planning_find_decoding(work);
    clf_planning_find_joins(work);
    clf_planning_count_reads(work);
    run_groups(work);
    clf_planning_end_step(work);
    clf_planning_find_packs(work);
    clf_planning_assign_memory(work);
    clf_planning_find_chains(work);
}

static clf_status attempt(planning *work)
{
    builder *build = &work->build;
    work->pool.escape = build->pool.escape = build->source_pool.escape = build->out->pool.escape =
        &build->escape;
    if (setjmp(build->escape))
        return build->status != CLF_OK ? build->status : OUT_OF_MEMORY(build->error);
    plan(work);
    return CLF_OK;
}

clf_status clf_plan_schedule(const clf_graph *graph, const boundary *boundaries,
                             const plan_options *options, schedule *out, clf_error *error)
{
    *out = (schedule){.core = options->core, .no_addresses = options->no_addresses};
    TRY(clf_check_overwrites(graph, boundaries, error));
    planning work = {.graph = graph,
                     .boundaries = boundaries,
                     .limits = options->limits,
                     .build = {.out = out, .options = options, .error = error}};
    work.build.limits = &work.limits;
    const clf_status status = attempt(&work);
    out->pool.escape = NULL;
    clf_arena_free(&work.build.files);
    clf_arena_free(&work.build.source_pool);
    clf_arena_free(&work.build.pool);
    clf_arena_free(&work.pool);
    if (status != CLF_OK) {
        clf_arena_free(&out->pool);
        *out = (schedule){0};
    }
    return status;
}
