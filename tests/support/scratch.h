/* Temporary folders for tests. */
#ifndef CLF_TESTS_SCRATCH_H
#define CLF_TESTS_SCRATCH_H

/* A setup and a teardown for cmocka. Between them, *state is the path of a new, empty folder. */
int scratch_folder_make(void **state);
int scratch_folder_remove(void **state);
#define SCRATCH_TEST(test) \
    cmocka_unit_test_setup_teardown(test, scratch_folder_make, scratch_folder_remove)

typedef struct scratch_path {
    char text[1024];
} scratch_path;

scratch_path scratch_join(const char *folder, const char *name);

#endif
