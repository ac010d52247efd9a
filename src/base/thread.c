#include "base/system.h"

#include "base/thread.h"

#include <stdlib.h>

/* Drivers' compilers recurse deeply. */
enum { THREAD_STACK_BYTES = 8 << 20 };

typedef struct shared_job {
    void (*work)(void *user);
    void *user;
} shared_job;

void clf_mutex_init(os_mutex *mutex)
{
    *mutex = (os_mutex)OS_MUTEX_INIT;
}

#ifdef _WIN32
void clf_mutex_destroy(os_mutex *mutex)
{
    (void)mutex;
}

void clf_mutex_lock(os_mutex *mutex)
{
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void clf_mutex_unlock(os_mutex *mutex)
{
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

typedef HANDLE system_thread;

static unsigned __stdcall do_job(void *job)
{
    ((shared_job *)job)->work(((shared_job *)job)->user);
    return 0;
}

static bool system_start(system_thread *thread, shared_job *job)
{
    *thread = (HANDLE)_beginthreadex(NULL, THREAD_STACK_BYTES, do_job, job, 0, NULL);
    return *thread != NULL;
}

static void system_join(system_thread thread)
{
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}
#else
void clf_mutex_destroy(os_mutex *mutex)
{
    pthread_mutex_destroy(mutex);
}

void clf_mutex_lock(os_mutex *mutex)
{
    pthread_mutex_lock(mutex);
}

void clf_mutex_unlock(os_mutex *mutex)
{
    pthread_mutex_unlock(mutex);
}

typedef pthread_t system_thread;

static void *do_job(void *job)
{
    ((shared_job *)job)->work(((shared_job *)job)->user);
    return NULL;
}

static bool system_start(system_thread *thread, shared_job *job)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes))
        return false;
    const bool started = !pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES) &&
                         !pthread_create(thread, &attributes, do_job, job);
    pthread_attr_destroy(&attributes);
    return started;
}

static void system_join(system_thread thread)
{
    pthread_join(thread, NULL);
}
#endif

struct os_thread {
    system_thread handle;
    shared_job job;
};

os_thread *clf_thread_start(void (*work)(void *user), void *user)
{
    os_thread *thread = malloc(sizeof *thread);
    if (thread)
        thread->job = (shared_job){work, user};
    if (thread && system_start(&thread->handle, &thread->job))
        return thread;
    free(thread);
    return NULL;
}

void clf_thread_join(os_thread *thread)
{
    if (thread)
        system_join(thread->handle);
    free(thread);
}

void clf_os_share_work(void (*work)(void *user), void *user, int threads)
{
    os_thread *helper = threads > 1 ? clf_thread_start(work, user) : NULL;
    if (helper)
        clf_os_share_work(work, user, threads - 1);
    else
        work(user);
    clf_thread_join(helper);
}
