/* Building programs side by side. */
#include "runtime/execution.h"

/* NVIDIA's compiler holds a lock for most of a build, so more threads gain nothing. */
enum { THREADS = 3, FEWEST_PROGRAMS = 8 };

typedef struct shared_work {
    device_session *session;
    const schedule *steps;
    device_program **programs;
    atomic_int next;
    atomic_bool failed;
} shared_work;

/* A library's launches name a program that is never built. */
static bool is_built(const schedule *steps, int program)
{
    for (int i = 0; i < steps->launch_count; i++)
        if (steps->launches[i].program == program)
            return !steps->launches[i].library;
    return false;
}

static void build_some(void *user)
{
    shared_work *work = user;
    for (int i; (i = atomic_fetch_add(&work->next, 1)) < work->steps->program_count &&
                !atomic_load(&work->failed);) {
        const program_source *source = &work->steps->programs[i];
        if (is_built(work->steps, i) &&
            clf_program_get(work->session, source, &work->programs[i], NULL) != CLF_OK)
            atomic_store(&work->failed, true);
    }
}

void clf_prebuild(device_session *session, const schedule *steps, device_program **programs)
{
    if (session->builds_overlap && steps->program_count >= FEWEST_PROGRAMS)
        clf_os_share_work(build_some, &(shared_work){session, steps, programs, 0, false}, THREADS);
}
