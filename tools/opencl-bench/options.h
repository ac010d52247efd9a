/* The command line. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "base/error.h"

#include <stdio.h>

enum { EXIT_PASSED, EXIT_WRONG, EXIT_BAD_INPUT, EXIT_DEVICE };

/* Each command takes some of these sets of flags. */
enum {
    FLAGS_JSON = 1 << 0,
    FLAGS_PLAN = 1 << 1,
    FLAGS_CHECK = 1 << 2,
    FLAGS_REPLAY = 1 << 3,
    FLAGS_TIME = 1 << 4,
    FLAGS_PRODUCT = 1 << 5,
    FLAGS_MATMUL = 1 << 6,
    FLAGS_CONV = 1 << 7,
    FLAGS_TUNE = 1 << 8,
    FLAGS_SOURCE = 1 << 9,
    FLAGS_REPORT = 1 << 10,
    FLAGS_DEVICE = 1 << 11,
};

/* What the manual says of a command, a flag or the like. Backticks mark code. */
typedef struct topic {
    const char *name, *takes;
    const char *summary; /* With no full stop. It is all that --help shows. */
    const char *detail;  /* Whole sentences, or NULL. */
    const char *link;    /* From docs/opencl-bench.md, or NULL. */
} topic;

typedef enum flag_kind { SWITCH, TEXT, LIST, CHOICE, POSITIVE, NOT_NEGATIVE } flag_kind;

typedef struct flag {
    unsigned set;
    flag_kind kind; /* A CHOICE is one of the words in `about.takes`. A LIST may be repeated. */
    size_t field;   /* Its offset in `options`. */
    topic about;
} flag;

extern const flag flags[];
extern const int flag_count;

enum { LIST_BYTES = 4096 }; /* For all of a LIST's values, with commas between. */

/* Numbers are 0, and texts NULL, where their flag was not given. */
typedef struct options {
    const char *command;
    char **operands;
    int operand_count;
    bool help, json;

    const char *device, *core, *dtype, *layout, *math, *storage, *templates, *cache_dir;
    int64_t max_image, max_alloc, max_work_group, max_memory;
    char sizes[LIST_BYTES];
    bool no_fuse;

    const char *save, *junit;
    int64_t steps;
    bool no_check, explain, update;

    const char *versus, *trace, *baseline, *save_baseline;
    bool profile;

    const char *epilogue;
    int64_t batch, stride, pad, dilation, groups;
    bool trans_a, trans_b;

    int64_t candidates;
    const char *target;
    int64_t seconds;

    struct cJSON *lines; /* No flag: unless NULL, it gets what --json would print. */
} options;

/* Moves the operands to the front of `arguments`, and points to them there. */
clf_status options_parse(int count, char **arguments, unsigned flag_sets, options *out,
                         clf_error *error);
/* A whole number from `low` up. `name` is for the message. */
clf_status parse_count(const char *name, const char *word, int64_t low, int64_t *count,
                       clf_error *error);
/* The index of `word` among `choices`, which are separated by '|', or -1. */
int choice_index(const char *choices, const char *word);

#define CORE_CHOICES "auto|cpu|portable|mma|wgmma|dpas|wmma"

#endif
