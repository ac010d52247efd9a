#include "support/testing.h"

#include "base/file.h"
#include "device/disk.h"
#include "support/counting.h"
#include "support/scratch.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

enum { PROCESSES = 8, CHILD_PROGRAMS = 2, CHILD_FAILED = 100 };

#define FOREIGN_NAME "0123456789abcdef0123456789abcdef.txt"
#define ABANDONED_NAME "0123456789abcdef0123456789abcdef.clfprogram.77-0.tmp"

extern char **environ;
static char *own_path;

static device_session *open_session(const clf_context_params *params)
{
    device_session *session;
    ASSERT_OK(
        clf_session_open(params ? params : CLF_CONTEXT(.device = NULL), NULL, &session, &error));
    return session;
}

/* Runs one program in a new session, and says whether it came from disk. */
static bool is_cached(const clf_context_params *params, int start)
{
    device_session *session = open_session(params);
    ASSERT_OK(counting_run(session, start, &error));
    const clf_context_stats stats = clf_session_stats(session);
    clf_session_close(session);
    assert_int_equal(stats.cached + stats.compiled, 1);
    return stats.cached;
}

typedef struct census {
    int programs, records, damaged;
    uint64_t bytes;
    char file[64], label[64]; /* Of the last entry. */
} census;

static void count_entry(const clf_cache_entry *entry, void *user)
{
    census *all = user;
    ++*(entry->damaged ? &all->damaged : entry->is_record ? &all->records : &all->programs);
    all->bytes += entry->is_record ? 0 : entry->bytes;
    (void)snprintf(all->file, sizeof all->file, "%s", entry->file);
    (void)snprintf(all->label, sizeof all->label, "%s", entry->label);
}

static census take_census(const char *folder)
{
    census all = {0};
    ASSERT_OK(clf_cache_list(folder, count_entry, &all, &error));
    return all;
}

static void stores_private_entries_without_a_launch(void **state)
{
    const scratch_path folder = scratch_join(*state, "new/cache");
    const clf_context_params *params = CLF_CONTEXT(.cache_dir = folder.text);
    device_session *session = open_session(params);
    device_program *program;
    ASSERT_OK(counting_program(session, 1, &program, &error));
    clf_program_release(program);
    clf_session_close(session);
    assert_true(is_cached(params, 1));

    const census all = take_census(folder.text);
    const scratch_path file = scratch_join(folder.text, all.file);
    assert_string_equal(all.label, "count");
    struct stat facts;
    assert_true(!stat(folder.text, &facts) && (facts.st_mode & 0777) == 0700);
    assert_true(!stat(file.text, &facts) && (facts.st_mode & 0777) == 0600);
    assert_int_equal(chmod(file.text, 0666), 0);
    assert_false(is_cached(params, 1));
}

static void rebuilds_damaged_and_foreign_entries(void **state)
{
    const clf_context_params *params = CLF_CONTEXT(.cache_dir = *state);
    arena pool = {0};
    char *other, *good;
    size_t other_length, length;
    assert_false(is_cached(params, 2));
    ASSERT_OK(clf_file_read(scratch_join(*state, take_census(*state).file).text, SIZE_MAX, &pool,
                            &other, &other_length, &error));
    ASSERT_OK(clf_cache_clear(*state, NULL, &error));
    assert_false(is_cached(params, 1));
    const scratch_path path = scratch_join(*state, take_census(*state).file);
    ASSERT_OK(clf_file_read(path.text, SIZE_MAX, &pool, &good, &length, &error));
    /* Empty, cut, another version, altered, and another program's. */
    const struct {
        char *bytes;
        size_t length, flipped;
    } faults[] = {{good, 0, 0},
                  {good, length / 2, length},
                  {good, length, 7},
                  {good, length, length - 9},
                  {other, other_length, other_length}};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        faults[i].bytes[faults[i].flipped] ^= 1;
        ASSERT_OK(clf_file_replace(path.text, faults[i].bytes, faults[i].length, &error));
        faults[i].bytes[faults[i].flipped] ^= 1;
        assert_int_equal(take_census(*state).damaged, 1);
        assert_false(is_cached(params, 1));
        assert_true(is_cached(params, 1));
    }
    clf_arena_free(&pool);
}

static void another_driver_has_entries_of_its_own(void **state)
{
    for (uint64_t driver = 1; driver <= 2; driver++) {
        disk_cache *disk;
        cache_entry entry;
        ASSERT_OK(clf_disk_open(CLF_CONTEXT(.cache_dir = *state),
                                &(device_facts){.identity = {driver, 0}}, &disk, &error));
        arena pool = {0};
        assert_false(clf_disk_get(disk, PLACE_OWN, ENTRY_PROGRAM, (hash128){0}, &pool, &entry));
        clf_arena_free(&pool);
        ASSERT_OK(clf_disk_put(disk, ENTRY_PROGRAM, (hash128){0}, "k", "x", 1, &error));
        clf_disk_close(disk);
    }
    assert_int_equal(take_census(*state).programs, 2);
}

static void a_shipped_folder_is_only_read(void **state)
{
    const scratch_path shipped = scratch_join(*state, "shipped"), own = scratch_join(*state, "own");
    assert_false(is_cached(CLF_CONTEXT(.cache_dir = shipped.text), 1));
    const scratch_path file = scratch_join(shipped.text, take_census(shipped.text).file);
    assert_int_equal(utime(file.text, &(struct utimbuf){1000, 1000}), 0);
    const clf_context_params *params =
        CLF_CONTEXT(.cache_dir = own.text, .shipped_cache_dir = shipped.text);
    assert_true(is_cached(params, 1));
    assert_false(is_cached(params, 2));
    assert_int_equal(take_census(shipped.text).programs, 1);
    assert_int_equal(take_census(own.text).programs, 1);
    assert_true(clf_path_info(file.text).modified == 1000);
}

static void runs_without_a_usable_folder(void **state)
{
    const scratch_path file = scratch_join(*state, "file"),
                       below = scratch_join(file.text, "cache");
    ASSERT_OK(clf_file_replace(file.text, "x", 1, &error));
    const char *folders[] = {"", file.text, below.text};
    for (int i = 0; i < 6; i++)
        assert_false(is_cached(CLF_CONTEXT(.cache_dir = folders[i / 2]), 1));
    assert_int_equal(clf_path_info(file.text).bytes, 1);
}

/* The drivers write files too, so only the entry is written under the limit. */
static void a_full_disk_leaves_nothing_behind(void **state)
{
    device_session *session = open_session(CLF_CONTEXT(.cache_dir = *state));
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){16, usual.rlim_max}), 0);
    const clf_status status = clf_record_put(session, "answer", "42", 2, NULL);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(status, CLF_FILE_ERROR);
    size_t removed;
    ASSERT_OK(clf_cache_clear(*state, &removed, &error));
    assert_int_equal(removed, 0);
    ASSERT_OK(counting_run(session, 1, &error));
    clf_session_close(session);
}

static void age_files(const char *folder)
{
    arena pool = {0};
    path_info *files;
    size_t count;
    ASSERT_OK(clf_folder_list(folder, &pool, &files, &count, &error));
    for (size_t i = 0; i < count; i++) {
        const time_t then = (time_t)files[i].modified - 1000;
        assert_int_equal(
            utime(scratch_join(folder, files[i].name).text, &(struct utimbuf){then, then}), 0);
    }
    clf_arena_free(&pool);
}

static bool use_entry(disk_cache *disk, uint64_t key)
{
    arena pool = {0};
    cache_entry entry;
    const bool found =
        clf_disk_get(disk, PLACE_OWN, ENTRY_PROGRAM, (hash128){key, 0}, &pool, &entry);
    clf_arena_free(&pool);
    return found;
}

static void evicts_what_was_used_longest_ago(void **state)
{
    static const char payload[4000];
    const scratch_path foreign = scratch_join(*state, FOREIGN_NAME);
    const scratch_path abandoned = scratch_join(*state, ABANDONED_NAME);
    ASSERT_OK(clf_file_replace(foreign.text, payload, 4000, &error));
    ASSERT_OK(clf_file_replace(abandoned.text, payload, 10, &error));
    device_session *session = open_session(CLF_CONTEXT(.cache_dir = *state, .cache_bytes = 3900));
    ASSERT_OK(clf_record_put(session, "tuning", payload, 4000, &error));
    for (uint64_t key = 0; key < 8; key++) {
        ASSERT_OK(clf_disk_put(session->disk, ENTRY_PROGRAM, (hash128){key, 0}, "k", payload,
                               key == 7 ? 4000 : 800, &error));
        assert_true(take_census(*state).bytes <= 3900);
        assert_int_equal(clf_path_info(abandoned.text).exists, key == 0);
        age_files(*state);
        assert_true(use_entry(session->disk, 0));
    }
    assert_true(!use_entry(session->disk, 1) && use_entry(session->disk, 6));
    assert_false(use_entry(session->disk, 7));
    assert_int_equal(take_census(*state).records, 1);
    assert_true(clf_path_info(foreign.text).exists);
    clf_session_close(session);
}

static void keeps_records_until_cleared(void **state)
{
    device_session *session = open_session(CLF_CONTEXT(.cache_dir = *state));
    arena pool = {0};
    size_t removed;
    assert_null(clf_record_get(session, "a/b", &pool));
    ASSERT_OK(clf_record_put(session, "a/b", "old", 3, &error));
    ASSERT_OK(clf_record_put(session, "a/b", "n\0w", 3, &error));
    assert_memory_equal(clf_record_get(session, "a/b", &pool), "n\0w", 4);
    assert_string_equal(take_census(*state).label, "a/b");

    const scratch_path foreign = scratch_join(*state, FOREIGN_NAME);
    ASSERT_OK(clf_file_replace(foreign.text, "mine", 4, &error));
    ASSERT_OK(clf_file_replace(scratch_join(*state, ABANDONED_NAME).text, "", 0, &error));
    ASSERT_OK(clf_cache_clear(*state, &removed, &error));
    assert_int_equal(removed, 2);
    assert_true(clf_path_info(foreign.text).exists);
    assert_null(clf_record_get(session, "a/b", &pool));
    ASSERT_FAILS(clf_cache_clear(foreign.text, NULL, &error), CLF_FILE_ERROR, FOREIGN_NAME);
    clf_arena_free(&pool);
    clf_session_close(session);
}

/* Exits with the number of programs that it compiled. It never closes its session, as many programs
 * do not. */
static int child_main(const char *folder)
{
    device_session *session;
    if (clf_session_open(CLF_CONTEXT(.cache_dir = folder), NULL, &session, NULL))
        return CHILD_FAILED;
    for (int start = 1; start <= CHILD_PROGRAMS; start++)
        if (counting_run(session, start, NULL))
            return CHILD_FAILED;
    return (int)clf_session_stats(session).compiled;
}

static pid_t start_child(char *folder)
{
    pid_t child;
    char *arguments[] = {own_path, folder, NULL};
    assert_int_equal(posix_spawnp(&child, own_path, NULL, NULL, arguments, environ), 0);
    return child;
}

static int wait_for(pid_t child)
{
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void cold_processes_share_a_folder_while_one_is_killed(void **state)
{
    pid_t children[PROCESSES];
    for (int i = 0; i < PROCESSES; i++)
        children[i] = start_child(*state);
    for (int waits = 0; waits < 60000 && !take_census(*state).programs; waits++)
        usleep(1000);
    kill(children[PROCESSES - 1], SIGKILL);
    (void)wait_for(children[PROCESSES - 1]);
    for (int i = 0; i < PROCESSES - 1; i++)
        assert_in_range(wait_for(children[i]), 0, CHILD_PROGRAMS);
    const census all = take_census(*state);
    assert_true(all.programs == CHILD_PROGRAMS && !all.damaged);
    assert_int_equal(wait_for(start_child(*state)), 0);
}

static void expect_default_folder(const char *variable, const char *value, const char *wanted)
{
    char path[100];
    setenv(variable, value, 1);
    ASSERT_OK(clf_cache_default_folder(path, sizeof path, &error));
    assert_string_equal(path, wanted);
}

/* Last, since it spoils the environment. */
static void the_environment_names_the_default_folder(void **state)
{
    (void)state;
    unsetenv("CLFUSE_CACHE_DIR");
    unsetenv("XDG_CACHE_HOME");
    unsetenv("LOCALAPPDATA");
    expect_default_folder("HOME", "", "");
    assert_false(is_cached(NULL, 1) || is_cached(NULL, 1));
    expect_default_folder("HOME", "/h", "/h/.cache/clfuse");
    expect_default_folder("XDG_CACHE_HOME", "relative", "/h/.cache/clfuse");
    expect_default_folder("XDG_CACHE_HOME", "/x", "/x/clfuse");
    expect_default_folder("CLFUSE_CACHE_DIR", "/c", "/c");
    char path[2];
    ASSERT_FAILS(clf_cache_default_folder(path, sizeof path, &error), CLF_INVALID, "3 bytes");
}

int main(int count, char **arguments)
{
    if (count == 2)
        _exit(child_main(arguments[1]));
    own_path = arguments[0];
    /* PoCL starts its compiler afresh whenever the last context has been released. */
    device_session *keeper = open_session(NULL);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(stores_private_entries_without_a_launch),
        SCRATCH_TEST(rebuilds_damaged_and_foreign_entries),
        SCRATCH_TEST(another_driver_has_entries_of_its_own),
        SCRATCH_TEST(a_shipped_folder_is_only_read),
        SCRATCH_TEST(runs_without_a_usable_folder),
        SCRATCH_TEST(a_full_disk_leaves_nothing_behind),
        SCRATCH_TEST(evicts_what_was_used_longest_ago),
        SCRATCH_TEST(keeps_records_until_cleared),
        SCRATCH_TEST(cold_processes_share_a_folder_while_one_is_killed),
        cmocka_unit_test(the_environment_names_the_default_folder),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    clf_session_close(keeper);
    return failures;
}
