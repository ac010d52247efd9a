/* The subcommands. Each returns the exit status. */
#ifndef BENCH_COMMANDS_H
#define BENCH_COMMANDS_H

#include "options.h"

typedef struct command {
    int (*run)(const options *settings);
    unsigned flag_sets;
    topic about;
} command;

extern const command commands[];
extern const int command_count;

int command_devices(const options *settings);
int command_replay(const options *settings);
int command_bench(const options *settings);
int command_matmul(const options *settings);
int command_conv(const options *settings);
int command_tune(const options *settings);
int command_source(const options *settings);
int command_cache(const options *settings);
int command_report(const options *settings);

/* As `bench`, for one spec that is given as text. */
int bench_text(const options *settings, const char *label, const char *spec_text);

#endif
