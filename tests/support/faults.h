/* Counts, and on demand fails, the allocations and OpenCL calls of a program that is linked as
 * test_faults.cmake says. For one thread. */
#ifndef CLF_TESTS_FAULTS_H
#define CLF_TESTS_FAULTS_H

#include <stddef.h>

typedef struct fault_state {
    long countdown;       /* If over 0, the call that brings it to 0 fails. */
    const char *failed;   /* The name of that call. */
    long blocks, handles; /* Host blocks, and references to OpenCL objects, that are held. */
    long calls, allocations, launches, arguments_set; /* So far. */
    size_t group_limit;   /* If not 0, the work-group limit that every kernel reports. */
    size_t largest_group; /* Of any launch. */
} fault_state;

extern fault_state faults;

/* The step from one failed call to the next, among `calls`. It is 1 on a CPU. On other devices a
 * trial waits far longer for the driver, so about `trials` are spread over the calls. */
long fault_stride(long calls, long trials);

#endif
