#include "support/testing.h"

#include "backend/nvidia/nvidia.h"

#define ENTRY ".entry k(\n.param .u64 p\n)\n.reqntid 384, 1, 1\n"

static void expect_retargeted(const char *ptx, const char *wanted)
{
    text out = {0};
    ASSERT_OK(clf_ptx_retarget(ptx, &out, &error));
    assert_string_equal(out.data, wanted);
    clf_text_free(&out);
}

static void uncovers_instructions(void **state)
{
    (void)state;
    expect_retargeted(".version 8.5\n.target sm_90, texmode_independent\n" ENTRY
                      "{\n/*90a {wgmma.a;} 90a*/ /* note */ /*90ab;90a*/\n}\n",
                      ".version 8.5\n.target sm_90a, texmode_independent\n" ENTRY
                      "{\n {wgmma.a;}  /* note */ b;\n}\n");
}

static void raises_only_an_old_version(void **state)
{
    (void)state;
    expect_retargeted(".version 7.8\n.target sm_80\n" ENTRY "{}",
                      ".version 8.3\n.target sm_90a\n" ENTRY "{}");
    expect_retargeted("// .version 9.9\n.version 8.2\n.target sm_90a\n" ENTRY "{}",
                      "// .version 9.9\n.version 8.3\n.target sm_90a\n" ENTRY "{}");
    expect_retargeted(".version 8.10\n.target sm_90\n" ENTRY "{}",
                      ".version 8.10\n.target sm_90a\n" ENTRY "{}");
    expect_retargeted(".version 9.0\n.target sm_90\n" ENTRY "{}",
                      ".version 9.0\n.target sm_90a\n" ENTRY "{}");
}

static void moves_each_directive_once_before_the_entrys_body(void **state)
{
    (void)state;
    expect_retargeted(".version 8.5\n.target sm_90\n.func f()\n{/*90a-entry .a 1 90a*/}\n" ENTRY
                      "{/*90a-entry .maxnreg 168 90a*/x;/*90a-entry .maxnreg 168 90a*/}",
                      ".version 8.5\n.target sm_90a\n.func f()\n{}\n" ENTRY
                      " .a 1 \n .maxnreg 168 \n{x;}");
}

static void refuses_what_is_not_ptx(void **state)
{
    (void)state;
    text out = {0};
    ASSERT_FAILS(clf_ptx_retarget("\177ELF", &out, &error), CLF_DEVICE_ERROR, "not the PTX");
    ASSERT_FAILS(clf_ptx_retarget(".version 8.5\n.target sm_90\n", &out, &error), CLF_DEVICE_ERROR,
                 "not the PTX");
    ASSERT_FAILS(clf_ptx_retarget("{/*90a x; */}", &out, &error), CLF_DEVICE_ERROR, "no 90a*/");
    clf_text_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uncovers_instructions),
        cmocka_unit_test(raises_only_an_old_version),
        cmocka_unit_test(moves_each_directive_once_before_the_entrys_body),
        cmocka_unit_test(refuses_what_is_not_ptx),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
