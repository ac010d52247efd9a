/* clfuse-overhead: times the library's work on the host, named sizes and a user's template.
 * CLFUSE_DEVICE picks the device. */
#include "overhead.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

clf_error error;
clf_context *context;

void check(clf_status status)
{
    if (status == CLF_OK)
        return;
    (void)fprintf(stderr, "%s\n", error.message);
    exit(1);
}

double now_us(void)
{
    static time_t start;
    struct timespec now;
    (void)timespec_get(&now, TIME_UTC);
    start = start ? start : now.tv_sec;
    return (double)(now.tv_sec - start) * 1e6 + (double)now.tv_nsec / 1e3;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare);
    return values[count / 2];
}

int main(int count, char **arguments)
{
    const bool calls = count == 1 || strcmp(arguments[1], "calls") == 0,
               planning = count == 1 || strcmp(arguments[1], "planning") == 0,
               sizes = count == 1 || strcmp(arguments[1], "sizes") == 0,
               filter = count == 2 && strcmp(arguments[1], "filter") == 0;
    if (count > 2 || !(calls || planning || sizes || filter)) {
        (void)fputs("Usage: clfuse-overhead [calls|planning|sizes|filter]\n", stderr);
        return 2;
    }
    clf_device_info device = {.size = sizeof device};
    check(clf_context_create(NULL, &context, &error));
    check(clf_context_device(context, &device, &error));
    puts(device.name);
    if (calls)
        measure_calls();
    if (planning)
        measure_planning();
    if (sizes)
        measure_sizes();
    if (filter)
        measure_filter();
    clf_context_release(context);
    return 0;
}
