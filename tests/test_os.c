#include "support/testing.h"

#include "base/file.h"
#include "base/process.h"
#include "support/scratch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void expect_contents(const char *path, const char *wanted)
{
    arena pool = {0};
    char *bytes;
    size_t length;
    ASSERT_OK(clf_file_read(path, 100, &pool, &bytes, &length, &error));
    assert_string_equal(bytes, wanted);
    assert_int_equal(length, strlen(wanted));
    clf_arena_free(&pool);
}

static size_t count_files(const char *folder)
{
    arena pool = {0};
    path_info *entries;
    size_t count;
    ASSERT_OK(clf_folder_list(folder, &pool, &entries, &count, &error));
    clf_arena_free(&pool);
    return count;
}

static unsigned permissions(const char *path)
{
    struct stat facts;
    assert_int_equal(stat(path, &facts), 0);
    return facts.st_mode & 0777;
}

static void reads_whole_files_and_ranges(void **state)
{
    const scratch_path path = scratch_join(*state, "caf\xC3\xA9.txt");
    ASSERT_OK(clf_file_replace(path.text, "0123456789", 10, &error));
    expect_contents(path.text, "0123456789");
    char *bytes, part[4] = "";
    ASSERT_FAILS(clf_file_read(path.text, 9, &(arena){0}, &bytes, NULL, &error), CLF_INVALID,
                 "limit is 9");
    os_file file;
    ASSERT_OK(clf_file_open(path.text, &file, &error));
    assert_int_equal(file.bytes, 10);
    ASSERT_OK(clf_file_read_at(&file, 7, part, 3, &error));
    assert_string_equal(part, "789");
    ASSERT_FAILS(clf_file_read_at(&file, 8, part, 3, &error), CLF_FILE_ERROR, "before byte 11");
    clf_file_close(&file);
}

static void reads_only_regular_files(void **state)
{
    const scratch_path path = scratch_join(*state, "pipe");
    os_file file;
    ASSERT_FAILS(clf_file_open(path.text, &file, &error), CLF_FILE_ERROR, "pipe: cannot open");
    assert_int_equal(mkfifo(path.text, 0600), 0);
    ASSERT_FAILS(clf_file_open(path.text, &file, &error), CLF_FILE_ERROR, "not a regular file");
    ASSERT_FAILS(clf_file_open(*state, &file, &error), CLF_FILE_ERROR, "a folder");
}

static void the_old_file_stays_until_the_commit(void **state)
{
    const scratch_path path = scratch_join(*state, "file");
    ASSERT_OK(clf_file_replace(path.text, "old", 3, &error));
    os_writer *kept, *earlier;
    ASSERT_OK(clf_writer_open(path.text, ACCESS_NORMAL, &kept, &error));
    ASSERT_OK(clf_writer_open(path.text, ACCESS_NORMAL, &earlier, &error));
    clf_writer_add(kept, "ne", 2);
    clf_writer_add(earlier, "other", 5);
    clf_writer_add(kept, "w", 1);
    expect_contents(path.text, "old");
    ASSERT_OK(clf_writer_commit(earlier, &error));
    expect_contents(path.text, "other");
    ASSERT_OK(clf_writer_commit(kept, &error));
    expect_contents(path.text, "new");
    assert_int_equal(count_files(*state), 1);
}

static void a_failed_write_keeps_the_old_file(void **state)
{
    const scratch_path path = scratch_join(*state, "file");
    ASSERT_OK(clf_file_replace(path.text, "old", 3, &error));
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max}), 0);
    const clf_status status = clf_file_replace(path.text, "too long", 8, NULL);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(status, CLF_FILE_ERROR);
    expect_contents(path.text, "old");
    assert_int_equal(count_files(*state), 1);
}

static void replacing_keeps_permissions_links_and_pipes(void **state)
{
    const scratch_path file = scratch_join(*state, "file"), link = scratch_join(*state, "link");
    ASSERT_OK(clf_file_replace(file.text, "old", 3, &error));
    assert_int_equal(chmod(file.text, 0640), 0);
    assert_int_equal(symlink("file", link.text), 0);
    ASSERT_OK(clf_file_replace(link.text, "new", 3, &error));
    expect_contents(file.text, "new");
    assert_int_equal(permissions(file.text), 0640);

    const scratch_path pipe = scratch_join(*state, "pipe");
    assert_int_equal(mkfifo(pipe.text, 0600), 0);
    const int reader = open(pipe.text, O_RDONLY | O_NONBLOCK);
    ASSERT_OK(clf_file_replace(pipe.text, "abc", 3, &error));
    char got[4] = "";
    assert_int_equal(read(reader, got, 3), 3);
    assert_string_equal(got, "abc");
    close(reader);
    ASSERT_FAILS(clf_file_replace(*state, "", 0, &error), CLF_FILE_ERROR, "cannot write");
}

static void makes_lists_and_removes_folders(void **state)
{
    const scratch_path deep = scratch_join(*state, "b/c/"), file = scratch_join(*state, "a");
    ASSERT_OK(clf_folder_create(deep.text, ACCESS_PRIVATE, &error));
    ASSERT_OK(clf_folder_create(deep.text, ACCESS_PRIVATE, &error));
    assert_int_equal(permissions(deep.text), 0700);
    ASSERT_OK(clf_file_replace(file.text, "abc", 3, &error));
    ASSERT_FAILS(clf_folder_create(scratch_join(*state, "a/d").text, ACCESS_NORMAL, &error),
                 CLF_FILE_ERROR, "Not a directory");
    arena pool = {0};
    path_info *entries;
    size_t count;
    ASSERT_OK(clf_folder_list(*state, &pool, &entries, &count, &error));
    assert_int_equal(count, 2);
    assert_string_equal(entries[0].name, "a");
    assert_true(entries[0].is_file && entries[0].bytes == 3 && entries[1].is_folder);
    clf_arena_free(&pool);
    ASSERT_OK(clf_path_remove(deep.text, &error));
    ASSERT_OK(clf_path_remove(deep.text, &error));
    assert_false(clf_path_info(deep.text).exists);
}

static void an_empty_variable_is_not_set(void **state)
{
    (void)state;
    setenv("CLFUSE_TEST_VARIABLE", "", 1);
    assert_null(clf_os_variable("CLFUSE_TEST_VARIABLE"));
    setenv("CLFUSE_TEST_VARIABLE", "x", 1);
    assert_string_equal(clf_os_variable("CLFUSE_TEST_VARIABLE"), "x");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(reads_whole_files_and_ranges),
        SCRATCH_TEST(reads_only_regular_files),
        SCRATCH_TEST(the_old_file_stays_until_the_commit),
        SCRATCH_TEST(a_failed_write_keeps_the_old_file),
        SCRATCH_TEST(replacing_keeps_permissions_links_and_pipes),
        SCRATCH_TEST(makes_lists_and_removes_folders),
        cmocka_unit_test(an_empty_variable_is_not_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
