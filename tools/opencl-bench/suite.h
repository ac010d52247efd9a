/* Doing one thing to each spec that the command line names, and reporting on each. */
#ifndef BENCH_SUITE_H
#define BENCH_SUITE_H

#include "options.h"
#include "output.h"

#include <clfuse/clfuse.h>

typedef struct job job;

/* The command fills in the fields up to `state`. */
typedef struct suite {
    const options *settings;
    clf_status (*action)(job *work);
    const char *label, *spec_text; /* One spec, in place of the operands. */
    void *state;

    clf_context *host; /* Owns the queue. Made when the first good spec has loaded. */
    clf_device_info device;
    const char *current; /* The label of the spec at hand. */
    cJSON *saved;        /* The names of the outputs that --save has written, as keys. */
    text junit;
    int total, done, wrong, failed, exit_status;
} suite;

/* One spec. It has its own context on the suite's queue, so that the counts are its own. */
struct job {
    suite *suite;
    const options *settings;
    const char *label;
    clf_spec *spec;
    clf_spec_info info;
    clf_context *context;
    clf_model *model;
    clf_error error;
    cJSON *line;  /* For --json. */
    text summary; /* For people: what follows the label. */
    text details; /* For people: whole lines below it. */
    text wrong;   /* A line for each way in which it is wrong or slow. */
};

/* Goes on after a failure, and returns the highest exit status. */
int suite_run(suite *all);
/* A new context on the suite's queue. */
clf_status suite_context(suite *all, clf_context **context, clf_error *error);

void job_progress(const job *work, const char *task);
/* Prints each line of `lines` on stderr, after the label. */
void job_message(const job *work, const char *lines);
/* A model with control flow has plans only once it has run. */
clf_status job_find_parts(job *work);
/* Plans and builds the programs. */
clf_status job_compile(job *work);
/* Runs the steps, checks and saves the outputs, and reports. A wrong result is CLF_OK. */
clf_status job_replay(job *work);
/* Reports the launches, programs and memory so far. */
clf_status job_report_counts(job *work);

void junit_add(suite *all, const job *work, clf_status status, double seconds);
clf_status junit_save(const suite *all, clf_error *error);

#endif
