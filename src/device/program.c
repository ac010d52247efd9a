#include "device/program.h"

#include "device/build.h"
#include "device/disk.h"
#include "device/queue.h"
#include "device/status.h"

#include <stdlib.h>

/* What a driver holds for a program is unknown, so its source's length stands in. */
enum { IDLE_PROGRAMS = 256, IDLE_SOURCE_BYTES = 32 << 20, BUCKETS = 1024 };

typedef enum disk_state { DISK_DONE, DISK_AWAITS_LAUNCH, DISK_DUE } disk_state;

struct device_program {
    device_session *session;
    hash128 key;
    size_t source_bytes;
    bool ignores_group_limit;
    os_mutex build_lock; /* Threads that want one program wait for the first to build it. */
    built_program built;
    /* The cache's lock guards the rest. */
    size_t references;
    disk_state disk;
    device_program *next_in_bucket, *next_due;
    device_program *older, *newer; /* Among the idle ones, which have no references. */
};

typedef struct program_cache {
    bool store_late;
    os_mutex lock;
    size_t idle_count, idle_bytes, max_count, max_bytes;
    device_program *oldest, *newest;
    device_program *due; /* Launched but not yet stored. The list holds a reference to each. */
    size_t due_count;
    device_program *buckets[BUCKETS];
} program_cache;

/* A failure costs only a later compile, so none is reported. */
static void store(const device_program *program)
{
    const device_session *session = program->session;
    arena pool = {0};
    const char *binary;
    size_t length;
    if (clf_disk_prepare(session->disk, NULL) == CLF_OK &&
        clf_build_fetch(session, &program->built, &pool, &binary, &length, NULL) == CLF_OK)
        (void)clf_disk_put(session->disk, ENTRY_PROGRAM, program->key, program->built.kernel_name,
                           binary, length, NULL);
    clf_arena_free(&pool);
}

static void destroy(device_program *program)
{
    if (program->disk != DISK_DONE)
        store(program);
    clf_build_release(&program->built);
    clf_mutex_destroy(&program->build_lock);
    free(program);
}

/* The link that points to the program with this key, or else the NULL that ends its bucket. */
static device_program **find(program_cache *cache, hash128 key)
{
    device_program **link = &cache->buckets[key.low % BUCKETS];
    while (*link && !hash_equal((*link)->key, key))
        link = &(*link)->next_in_bucket;
    return link;
}

static void enter_idle(program_cache *cache, device_program *program)
{
    program->older = cache->newest;
    program->newer = NULL;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = program;
    cache->newest = program;
    cache->idle_count++;
    cache->idle_bytes += program->source_bytes;
}

static void leave_idle(program_cache *cache, device_program *program)
{
    *(program->older ? &program->older->newer : &cache->oldest) = program->newer;
    *(program->newer ? &program->newer->older : &cache->newest) = program->older;
    cache->idle_count--;
    cache->idle_bytes -= program->source_bytes;
}

static device_program *take_excess(program_cache *cache)
{
    clf_mutex_lock(&cache->lock);
    const bool over = cache->idle_count > cache->max_count || cache->idle_bytes > cache->max_bytes;
    device_program *program = over ? cache->oldest : NULL;
    if (program) {
        leave_idle(cache, program);
        *find(cache, program->key) = program->next_in_bucket;
    }
    clf_mutex_unlock(&cache->lock);
    return program;
}

static void evict(program_cache *cache)
{
    for (device_program *program; (program = take_excess(cache));)
        destroy(program);
}

static hash128 key_of(const program_source *request)
{
    return clf_hash_more(request->hash, &(bool){request->rewrite}, sizeof(bool));
}

bool clf_program_is_kept(device_session *session, const program_source *request)
{
    const hash128 key = key_of(request);
    clf_mutex_lock(&session->programs->lock);
    bool is_kept = *find(session->programs, key) != NULL;
    clf_mutex_unlock(&session->programs->lock);
    arena pool = {0};
    cache_entry entry;
    for (disk_place place = PLACE_OWN; place <= PLACE_SHIPPED && !is_kept; place++)
        is_kept = clf_disk_get(session->disk, place, ENTRY_PROGRAM, key, &pool, &entry);
    clf_arena_free(&pool);
    return is_kept;
}

/* A reference to the program for this request, which may not be built yet; NULL without memory. */
static device_program *claim(device_session *session, const program_source *request)
{
    const hash128 key = key_of(request);
    program_cache *cache = session->programs;
    clf_mutex_lock(&cache->lock);
    device_program **link = find(cache, key), *program = *link;
    if (program) {
        if (!program->references++)
            leave_idle(cache, program);
    } else if ((program = *link = malloc(sizeof *program))) {
        *program = (device_program){.session = session,
                                    .key = key,
                                    .source_bytes = strlen(request->source),
                                    .ignores_group_limit = request->ignores_group_limit,
                                    .references = 1};
        clf_mutex_init(&program->build_lock);
    }
    clf_mutex_unlock(&cache->lock);
    return program;
}

static bool load(device_program *program, disk_place place)
{
    arena pool = {0};
    cache_entry entry;
    const bool loaded =
        clf_disk_get(program->session->disk, place, ENTRY_PROGRAM, program->key, &pool, &entry) &&
        clf_build_binary(program->session, entry.payload, entry.length, &program->built, NULL) ==
            CLF_OK;
    clf_arena_free(&pool);
    return loaded;
}

static clf_status obtain(device_program *program, const program_source *request, clf_error *error)
{
    device_session *session = program->session;
    program_cache *cache = session->programs;
    const bool loaded = load(program, PLACE_OWN) || load(program, PLACE_SHIPPED);
    if (!loaded)
        TRY(clf_build_source(session, request, &program->built, error));
    clf_mutex_lock(&session->lock);
    ++*(loaded ? &session->stats.cached : &session->stats.compiled);
    clf_mutex_unlock(&session->lock);
    if (!loaded && cache->store_late) {
        clf_mutex_lock(&cache->lock);
        program->disk = DISK_AWAITS_LAUNCH;
        clf_mutex_unlock(&cache->lock);
    } else if (!loaded) {
        store(program);
    }
    return CLF_OK;
}

clf_status clf_program_get(device_session *session, const program_source *request,
                           device_program **program, clf_error *error)
{
    *program = NULL;
    device_program *claimed = claim(session, request);
    TRY_ALLOC(claimed, error);
    clf_mutex_lock(&claimed->build_lock);
    const clf_status status = claimed->built.handle ? CLF_OK : obtain(claimed, request, error);
    clf_mutex_unlock(&claimed->build_lock);
    RETURN_MADE(status, claimed, program, clf_program_release);
}

void clf_program_release(device_program *program)
{
    if (!program)
        return;
    program_cache *cache = program->session->programs;
    clf_mutex_lock(&cache->lock);
    if (!--program->references)
        enter_idle(cache, program);
    clf_mutex_unlock(&cache->lock);
    evict(cache);
}

size_t clf_program_max_group(const device_program *program)
{
    const size_t limit = program->session->info.max_work_group, own = program->built.max_group;
    return program->ignores_group_limit || own > limit ? limit : own;
}

clf_status clf_kernel_create(device_program *program, device_kernel *kernel, clf_error *error)
{
    cl_int code;
    *kernel = (device_kernel){
        .handle = clCreateKernel(program->built.handle, program->built.kernel_name, &code)};
    TRY(cl_check(code, "create a kernel", error));
    kernel->program = program;
    program_cache *cache = program->session->programs;
    clf_mutex_lock(&cache->lock);
    program->references++;
    clf_mutex_unlock(&cache->lock);
    return CLF_OK;
}

void clf_program_note_launch(device_program *program)
{
    program_cache *cache = program->session->programs;
    clf_mutex_lock(&cache->lock);
    if (program->disk == DISK_AWAITS_LAUNCH) {
        program->disk = DISK_DUE;
        program->references++;
        program->next_due = cache->due;
        cache->due = program;
        cache->due_count++;
    }
    const bool many = cache->due_count > cache->max_count;
    clf_mutex_unlock(&cache->lock);
    /* A caller who waits only through OpenCL must not make the list grow for ever. */
    if (many)
        clf_programs_store_launched(program->session);
}

static device_program *take_due(program_cache *cache)
{
    clf_mutex_lock(&cache->lock);
    device_program *program = cache->due;
    if (program) {
        cache->due = program->next_due;
        cache->due_count--;
        program->disk = DISK_DONE;
    }
    clf_mutex_unlock(&cache->lock);
    return program;
}

void clf_programs_store_launched(device_session *session)
{
    for (device_program *program; (program = take_due(session->programs));) {
        store(program);
        clf_program_release(program);
    }
}

clf_status clf_programs_open(device_session *session, bool store_late, clf_error *error)
{
    program_cache *cache = calloc(1, sizeof *cache);
    TRY_ALLOC(cache, error);
    clf_mutex_init(&cache->lock);
    cache->store_late = store_late;
    cache->max_count = IDLE_PROGRAMS;
    cache->max_bytes = IDLE_SOURCE_BYTES;
    session->programs = cache;
    return CLF_OK;
}

void clf_programs_limit(device_session *session, size_t count, size_t source_bytes)
{
    program_cache *cache = session->programs;
    clf_mutex_lock(&cache->lock);
    cache->max_count = count;
    cache->max_bytes = source_bytes;
    clf_mutex_unlock(&cache->lock);
    evict(cache);
}

void clf_programs_close(device_session *session)
{
    if (!session->programs)
        return;
    clf_programs_store_launched(session);
    clf_programs_limit(session, 0, 0);
    clf_mutex_destroy(&session->programs->lock);
    free(session->programs);
}
