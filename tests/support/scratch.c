#define _XOPEN_SOURCE 700 // NOLINT(bugprone-reserved-identifier): the C library asks for this name
#include "support/scratch.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

scratch_path scratch_join(const char *folder, const char *name)
{
    scratch_path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text)
        abort();
    return path;
}

int scratch_folder_make(void **state)
{
    const char *parent = getenv("TMPDIR");
    scratch_path path = scratch_join(parent && *parent ? parent : "/tmp", "clfuse test-XXXXXX");
    *state = mkdtemp(path.text) ? strdup(path.text) : NULL;
    return *state ? 0 : -1;
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

int scratch_folder_remove(void **state)
{
    const int result = nftw(*state, remove_one, 16, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}
