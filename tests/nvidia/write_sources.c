/* Plans an op-spec for an H100 that need not be here, and writes each distinct source as
 * FOLDER/NUMBER.TARGET.cl, where TARGET is what the library would build it for. */
#include "support/planning.h"

#include "backend/table.h"

#include <stdio.h>
#include <string.h>

#define USAGE "write_sources FOLDER SPEC wgmma|mma DTYPE LAYOUT MATH [TEMPLATES]"
enum { FOLDER = 1, SPEC, CORE, DTYPE, LAYOUT, MATH, TEMPLATES };

static bool write_source(const char *folder, int number, const program_source *program)
{
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%03d.%s.cl", folder, number,
                   program->rewrite ? "sm_90a" : "sm_90");
    FILE *file = fopen(path, "w");
    const bool written = file && fputs(program->source, file) >= 0;
    if (file && fclose(file) == 0 && written)
        return true;
    perror(path);
    return false;
}

int main(int count, char **words)
{
    if (count < TEMPLATES || count > TEMPLATES + 1 ||
        (strcmp(words[CORE], "wgmma") != 0 && strcmp(words[CORE], "mma") != 0)) {
        (void)fputs("usage: " USAGE "\n", stderr);
        return 2;
    }
    clf_spec *spec;
    clf_spec_info info = {.size = sizeof info};
    ASSERT_OK(clf_spec_load(CLF_SPEC(.path = words[SPEC], .dtype = words[DTYPE],
                                     .layout = words[LAYOUT], .math = words[MATH]),
                            &spec, &error));
    ASSERT_OK(clf_spec_describe(spec, &info, &error));

    plan_options options = options_of_h100();
    options.core = clf_backend_of(strcmp(words[CORE], "mma") == 0 ? CLF_CORE_MMA : CLF_CORE_WGMMA);
    options.math = info.math;
    options.chains = CHAINS_THAT_PAY;
    options.templates_dir = words[TEMPLATES];
    clf_graph *graph;
    ASSERT_OK(clf_graph_copy(info.graph, &graph, &error));
    clf_graph_find_changing(graph);
    schedule planned = plan_for(graph, &options);

    bool ok = true;
    for (int i = 0; ok && i < planned.program_count; i++)
        ok = write_source(words[FOLDER], i, &planned.programs[i]);
    clf_arena_free(&planned.pool);
    clf_graph_release(graph);
    clf_spec_release(spec);
    return !ok;
}
