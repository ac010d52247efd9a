/* Plans an op-spec for an NVIDIA card that need not be here, and writes each distinct source as
 * FOLDER/NUMBER.TARGET.cl, where TARGET is what the library would build it for. */
#include "support/planning.h"

#include "backend/table.h"

#include <stdio.h>
#include <string.h>

#define USAGE "write_sources FOLDER SPEC CARD DTYPE LAYOUT MATH [TEMPLATES]"
enum { FOLDER = 1, SPEC, CARD, DTYPE, LAYOUT, MATH, TEMPLATES };

static bool write_source(const char *folder, int number, const program_source *program,
                         int generation)
{
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%03d.sm_%d%s.cl", folder, number, generation,
                   program->rewrite ? "a" : "");
    FILE *file = fopen(path, "w");
    const bool written = file && fputs(program->source, file) >= 0;
    if (file && fclose(file) == 0 && written)
        return true;
    perror(path);
    return false;
}

int main(int count, char **words)
{
    if (count < TEMPLATES || count > TEMPLATES + 1) {
        (void)fputs("usage: " USAGE "\n", stderr);
        return 2;
    }
    clf_spec *spec;
    clf_spec_info info = {.size = sizeof info};
    ASSERT_OK(clf_spec_load(CLF_SPEC(.path = words[SPEC], .dtype = words[DTYPE],
                                     .layout = words[LAYOUT], .math = words[MATH]),
                            &spec, &error));
    ASSERT_OK(clf_spec_describe(spec, &info, &error));

    plan_options options = options_of_target(words[CARD]);
    options.math = info.math;
    options.chains = options.core->chain_check ? CHAINS_THAT_PAY : CHAINS_NEVER;
    options.templates_dir = words[TEMPLATES];
    clf_graph *graph;
    ASSERT_OK(clf_graph_copy(info.graph, &graph, &error));
    clf_graph_find_changing(graph);
    schedule planned = plan_for(graph, &options);

    bool ok = true;
    for (int i = 0; ok && i < planned.program_count; i++)
        ok = write_source(words[FOLDER], i, &planned.programs[i], options.limits.generation);
    clf_arena_free(&planned.pool);
    clf_graph_release(graph);
    clf_spec_release(spec);
    return !ok;
}
