/* `source`: the specialised kernels, each once. Nothing is compiled, unless control flow must run.
 */
#include "commands.h"
#include "suite.h"

#include <stdlib.h>

/* `printed` has a flag for each launch, and there are no more programs than that. */
static clf_status print_programs(job *work, clf_plan *plan, cJSON *programs, size_t count,
                                 bool *printed)
{
    for (size_t i = 0; i < count; i++) {
        clf_launch_info launch = {.size = sizeof launch};
        TRY(clf_plan_launch(plan, i, &launch, &work->error));
        if (launch.program < count && printed[launch.program])
            continue;
        if (launch.program < count)
            printed[launch.program] = true;
        clf_text_format(&work->details, "// ---- %s, for %s%s ----\n%s\n", launch.kernel,
                        launch.result, launch.once ? " (run once)" : "", launch.source);
        cJSON *program = json_append_object(programs);
        json_set_text(program, "kernel", launch.kernel);
        json_set_text(program, "result", launch.result);
        json_set_text(program, "source", launch.source);
    }
    return work->details.failed ? OUT_OF_MEMORY(&work->error) : CLF_OK;
}

static clf_status print_plan(job *work, clf_plan *plan, cJSON *programs)
{
    size_t count;
    TRY(clf_plan_launch_count(plan, &count, &work->error));
    bool *printed = calloc(count + 1, sizeof *printed);
    const clf_status status = printed ? print_programs(work, plan, programs, count, printed)
                                      : OUT_OF_MEMORY(&work->error);
    free(printed);
    return status;
}

static clf_status print_sources(job *work)
{
    cJSON *programs = cJSON_AddArrayToObject(work->line, "programs");
    TRY(job_find_parts(work));
    for (size_t i = 0; clf_model_part(work->model, i); i++)
        TRY(print_plan(work, clf_model_part(work->model, i), programs));
    return CLF_OK;
}

int command_source(const options *settings)
{
    return suite_run(&(suite){.settings = settings, .action = print_sources});
}
