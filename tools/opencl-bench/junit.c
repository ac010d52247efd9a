/* Results as JUnit XML, for CI systems. */
#include "suite.h"

#include "base/file.h"

#include <string.h>

static void add_attribute(text *out, const char *name, const char *value)
{
    text valid = {0};
    add_valid_utf8(&valid, value);
    clf_text_format(out, " %s=\"", name);
    for (const char *at = clf_text_string(&valid); *at; at++) {
        if (strchr("<>&\"\t\r\n", *at))
            clf_text_format(out, "&#%d;", *at);
        else /* XML has no form for the other control characters. */
            clf_text_append(out, (unsigned char)*at < ' ' ? "?" : at, 1);
    }
    clf_text_add(out, "\"");
    out->failed |= valid.failed;
    clf_text_free(&valid);
}

void junit_add(suite *all, const job *work, clf_status status, double seconds)
{
    text *out = &all->junit;
    clf_text_format(out, "    <testcase classname=\"%s\"", all->settings->command);
    add_attribute(out, "name", work->label);
    clf_text_format(out, " time=\"%.3f\">", seconds);
    if (status != CLF_OK || work->wrong.length) {
        clf_text_add(out, status == CLF_OK ? "<failure" : "<error");
        add_attribute(out, "message", status == CLF_OK ? work->wrong.data : work->error.message);
        clf_text_add(out, "/>");
    }
    clf_text_add(out, "</testcase>\n");
}

clf_status junit_save(const suite *all, clf_error *error)
{
    text out = {0};
    clf_text_add(&out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite");
    add_attribute(&out, "name", all->host ? all->device.name : "opencl-bench");
    clf_text_format(
        &out, " tests=\"%d\" failures=\"%d\" errors=\"%d\">\n%s  </testsuite>\n</testsuites>\n",
        all->done, all->wrong, all->failed, clf_text_string(&all->junit));
    const clf_status status =
        out.failed || all->junit.failed
            ? OUT_OF_MEMORY(error)
            : clf_file_replace(all->settings->junit, out.data, out.length, error);
    clf_text_free(&out);
    return status;
}
