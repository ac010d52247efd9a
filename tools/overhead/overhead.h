/* What the measurements of clfuse-overhead share. */
#ifndef OVERHEAD_H
#define OVERHEAD_H

#include <clfuse/clfuse.h>

extern clf_error error;
extern clf_context *context;

/* Prints `error` and exits, unless the status is CLF_OK. */
void check(clf_status status);
double now_us(void);
/* Of an odd count of values, which it sorts. */
double median(double *values, size_t count);

/* Each prints a table. */
void measure_calls(void);
void measure_planning(void);
void measure_sizes(void);
void measure_filter(void);

#endif
