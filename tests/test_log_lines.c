/* Compilers' logs cite the user's file and line, whether or not the compiler follows #line. */
#include "support/testing.h"

#include "device/build.h"

#define MISSPELT ":9: error: use of undeclared identifier 'misspelt'\nvalue = misspelt;\n        ^"

static void assert_log(const char *source, const char *log, const char *wanted)
{
    text out = {0};
    clf_log_follow_lines(log, source, &out);
    assert_string_equal(clf_text_string(&out), wanted);
    clf_text_free(&out);
}

static void lines_of_the_whole_source_are_translated(void **state)
{
    (void)state;
    text source = {0};
    clf_text_add(&source, "#line 1 \"my.cl\"\n\n#line 1 \"PREFIX\"\n");
    for (int line = 4; line < 594; line++)
        clf_text_add(&source, "\n");
    clf_text_add(&source, "#line 7 \"my.cl\"\nvalue = 1;\nvalue = misspelt;\n#line 40\n}");
    assert_log(source.data, "<kernel>:596" MISSPELT, "my.cl:8" MISSPELT);
    assert_log(source.data, "input.cl:596" MISSPELT, "my.cl:8" MISSPELT);
    assert_log(source.data, "<kernel>:2:1: error: a\r\n<kernel>:5:2: note: b\n<kernel>:598:1: c\n",
               "my.cl:1:1: error: a\r\nPREFIX:2:2: note: b\nmy.cl:40:1: c\n");
    clf_text_free(&source);
}

static void all_else_is_left_alone(void **state)
{
    (void)state;
    const char *const named = "a\n#line 7 \"my.cl\"\nb\nc\n";
    const char *const cases[][2] = {{named, "my.cl:3" MISSPELT},
                                    {named, "error: my.cl:3:9: use of undeclared identifier"},
                                    {named, "cl_kernel.h:3:1: note: candidate function"},
                                    {named, "<kernel>:1" MISSPELT},
                                    {named, "<kernel>:596" MISSPELT},
                                    {named, "<kernel>:\n3\n<kernel>"},
                                    {named, ""},
                                    {"a\nb\nc\n", "<kernel>:3" MISSPELT},
                                    {"a\n#line 1 \"input.cl\"\nb\nc\nd\n", "input.cl:3" MISSPELT}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_log(cases[i][0], cases[i][1], cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(lines_of_the_whole_source_are_translated),
                                       cmocka_unit_test(all_else_is_left_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
