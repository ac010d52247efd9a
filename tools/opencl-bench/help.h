/* The tables of commands and flags, written out for people. */
#ifndef BENCH_HELP_H
#define BENCH_HELP_H

#include <stdio.h>

/* --help, the whole of opencl-bench.1, and the reference part of docs/opencl-bench.md. */
typedef enum help_format { HELP_TEXT, HELP_MAN, HELP_MARKDOWN } help_format;

void print_help(FILE *stream, help_format format);

#endif
