/* Building a schedule's programs ahead of its kernels: side by side, or to report progress. */
#include "runtime/execution.h"

/* NVIDIA's compiler holds a lock for most of a build, so more threads gain nothing. */
enum { THREADS = 3, FEWEST_PROGRAMS = 8 };

typedef struct shared_work {
    executor *owner;
    atomic_int next;
    atomic_bool failed;
    os_mutex lock; /* Guards the reports. */
    int64_t begun, total;
} shared_work;

/* A library's launches name a program that is never built, and chained ones may never need theirs.
 */
bool clf_schedule_builds(const device_session *session, const schedule *steps, int program)
{
    const bool has_chains = atomic_load(&session->chains) != CHAINS_NEVER;
    for (const launch *one = steps->launches; one < steps->launches + steps->launch_count; one++)
        if (!one->library &&
            program ==
                (has_chains && one->chain ? steps->chains[one->chain - 1].program : one->program))
            return true;
    return false;
}

static void report(shared_work *work)
{
    const device_session *session = work->owner->session;
    if (!session->progress)
        return;
    clf_mutex_lock(&work->lock);
    session->progress(session->user, "compiling", work->begun++, work->total);
    clf_mutex_unlock(&work->lock);
}

static void build_some(void *user)
{
    shared_work *work = user;
    executor *self = work->owner;
    for (int i; (i = atomic_fetch_add(&work->next, 1)) < self->steps->program_count &&
                !atomic_load(&work->failed);) {
        if (!clf_schedule_builds(self->session, self->steps, i))
            continue;
        report(work);
        const program_source *source = &self->steps->programs[i];
        if (clf_program_get(self->session, source, &self->programs[i], NULL) != CLF_OK)
            atomic_store(&work->failed, true);
    }
}

void clf_prebuild(executor *self)
{
    shared_work work = {.owner = self};
    for (int i = 0; self->session->progress && i < self->steps->program_count; i++)
        work.total += clf_schedule_builds(self->session, self->steps, i);
    clf_mutex_init(&work.lock);
    if (self->session->builds_overlap && self->steps->program_count >= FEWEST_PROGRAMS)
        clf_os_share_work(build_some, &work, THREADS);
    else if (self->session->progress)
        build_some(&work);
    clf_mutex_destroy(&work.lock);
}
