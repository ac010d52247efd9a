/* Mutexes and threads. */
#pragma once

#ifdef _WIN32
typedef struct os_mutex {
    void *state; /* An SRWLOCK. */
} os_mutex;
/* clang-format off */
#define OS_MUTEX_INIT {0}
/* clang-format on */
#else
#include <pthread.h>
typedef pthread_mutex_t os_mutex;
#define OS_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#endif

/* Mutexes are not recursive. */
void clf_mutex_init(os_mutex *mutex);
void clf_mutex_destroy(os_mutex *mutex);
void clf_mutex_lock(os_mutex *mutex);
void clf_mutex_unlock(os_mutex *mutex);

#define RETURN_LOCKED(mutex, call)         \
    do {                                   \
        clf_mutex_lock(mutex);             \
        const clf_status locked_ = (call); \
        clf_mutex_unlock(mutex);           \
        return locked_;                    \
    } while (0)

/* Calls `work` on up to `threads` threads at once, this one among them, and waits for all. */
void clf_os_share_work(void (*work)(void *user), void *user, int threads);

typedef struct os_thread os_thread;
/* NULL if none can be started. */
os_thread *clf_thread_start(void (*work)(void *user), void *user);
/* Waits for it, and frees it. Accepts NULL. */
void clf_thread_join(os_thread *thread);
