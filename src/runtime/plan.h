/* The inside of a clf_plan, and ways to watch one run. */
#pragma once

#include "plan/planner.h"
#include "runtime/context.h"
#include "runtime/executor.h"

#include <clfuse/plan.h>

enum { MOST_PARKED = 32 };

/* What a plan was for other sizes. The fields are those of clf_plan. */
typedef struct parked_plan {
    clf_graph *graph;
    schedule schedule;
    bool scheduled, unpacked;
    pack_user packs;
    boundary *boundaries;
    executor *executor;
} parked_plan;

/* Each public call holds `lock`. The recorder and callbacks run under it, so they read these fields
 * and make no public call on the plan. */
struct clf_plan {
    clf_context *context;
    clf_graph *graph;
    clf_plan_params params; /* `math` is never CLF_MATH_AUTO. */
    binding *bindings;      /* Indexed by clf_value. */
    schedule schedule;      /* Valid if `scheduled`. */
    bool scheduled;
    pack_user packs;
    bool unpacked; /* For want of memory, some of its graph's constants have become plain inputs. */

    os_mutex lock;
    arena pool;
    clf_value *tensor_values; /* The inputs and outputs. */
    int tensor_value_count;
    boundary *boundaries;                    /* Those that the schedule is made for. */
    bool settled;                            /* The boundaries agree with the bindings. */
    bool complete;                           /* Nothing is left unbound. */
    clf_value call_results[CLF_MAX_RESULTS]; /* The outputs of a one-call form. */
    group_limit_list refused; /* The context's, and then those that no step has borne out yet. */
    int proven_count;
    bool overwrote_state;    /* Before the last launch that was refused. */
    unsigned winner_changes; /* Those of the context that the schedule has seen. */
    executor *executor;      /* NULL until compiled. */
    clf_graph *declared;     /* What other sizes are worked out from, once there have been any. */
    parked_plan *parked;     /* The latest last. */
    int parked_count;
    plan_commons commons;
    source_table sources;
    struct plan_draft *draft; /* NULL unless its schedules are drafts. */
    bool is_past_draft;
    struct plan_passes *passes; /* Unless NULL, they stand for the schedule, which is empty. */
    bool stays_whole;
    /* Its arguments change at each step. Chains' tables and addresses would have to be allocated
     * anew, and to free memory, a driver may wait for all that the device is doing. */
    bool is_rebound;
    atomic_bool is_cancelled;
    cl_event last; /* Outlives executors, so that runs stay in order when it is planned anew. */
};

/* A plan that holds no reference to its context or tensors. It takes over `graph`, on failure too.
 * `params` has been checked. */
clf_status clf_plan_open(clf_context *context, clf_graph *graph, const clf_plan_params *params,
                         clf_plan **out, clf_error *error);
/* Accepts NULL. */
void clf_plan_close(clf_plan *plan);

/* Makes and binds a tensor for an input or output that has none. */
clf_status clf_plan_provide(clf_plan *plan, clf_value value, clf_error *error);
/* Gives the caller the plan's reference to what is bound, if anything is. */
clf_tensor *clf_plan_take(clf_plan *plan, clf_value value);
/* Checks the bound tensors for access and overlap, and brings the boundaries up to date. Drops
 * the schedule if any has changed. */
clf_status clf_plan_settle(clf_plan *plan, clf_error *error);
void clf_plan_drop_schedule(clf_plan *plan);
/* Until its next step. It keeps the schedule, and if it has commons, the kernels. */
void clf_plan_free_scratch(clf_plan *plan);
/* Makes the schedule, or passes in its place. */
clf_status clf_plan_choose_schedule(clf_plan *plan, clf_error *error);
/* Whether that may put inputs or outputs on the host. */
bool clf_plan_may_need_host(const clf_plan *plan);
/* Schedules it, and refuses the task if it has passes. */
clf_status clf_plan_require_whole(clf_plan *plan, const char *task, clf_error *error);
/* Frees what is kept for other sizes, and returns whether there was any. */
bool clf_plan_drop_parked(clf_plan *plan);
/* If `limit` is news, takes it up, drops the schedule and returns true. If not, planning again will
 * not help, so the limits that are unproven are forgotten. */
bool clf_plan_take_refusal(clf_plan *plan, group_limit limit);
/* What the plan would be scheduled with now. */
clf_status clf_plan_options(const clf_plan *plan, plan_options *options, clf_error *error);
/* The same if all self-checks pass. It runs none. */
clf_status clf_plan_unchecked_options(const clf_plan *plan, plan_options *options,
                                      clf_error *error);
/* Runs the self-checks that the schedule's launches depend on. */
clf_status clf_plan_check_driver(clf_plan *plan, clf_error *error);
/* What tuning records if that storage wins for the plan's graph. Its hash is part of the format. */
tuned_choice clf_storage_choice(const clf_plan *plan, clf_storage storage);
/* A library that the context can use, or NULL. With `tuned`, only one that has won there. */
const struct backend *clf_context_library(const clf_context *context, const winner_list *tuned);

/* If the plan has or needs a draft, makes the schedule of one. */
clf_status clf_draft_schedule(clf_plan *plan, clf_error *error);
void clf_draft_start_building(struct plan_draft *self);
/* Turns to the plan's own programs if they are built, or with `waits` in any case. */
void clf_draft_end(clf_plan *plan, bool waits);
/* Accepts NULL. */
void clf_draft_release(struct plan_draft *self);

/* After a step has failed: whether it will be planned with a new limit. `known` is their count
 * before. */
static inline bool clf_plan_should_retry(const clf_plan *plan, int known)
{
    return !plan->scheduled && plan->refused.count > known;
}

/* Among its sizes. That keeps room to spare, which a cap may not have. */
static inline bool shares_scratch(const clf_plan *plan)
{
    return is_resizable(plan->graph) && !plan->params.max_memory;
}

static inline bool is_written(const graph_value *value)
{
    return value->kind == VALUE_RESULT || value->update;
}

static inline bool has_tensor(const graph_value *value)
{
    return value->kind == VALUE_RESULT ? value->is_output : value->kind != VALUE_SCALAR;
}

/* These do the work of the public calls, for a caller who has the plan to itself. */
clf_status clf_plan_ensure_schedule(clf_plan *plan, clf_error *error);
clf_status clf_plan_ensure_executor(clf_plan *plan, clf_error *error);
/* `all` and `inputs` are as for clf_graph_resized. */
clf_status clf_plan_reshape(clf_plan *plan, const int64_t *all, const shape *inputs,
                            clf_error *error);
clf_status clf_sync_check(const clf_sync *sync, clf_error *error);
clf_status clf_plan_step(clf_plan *plan, const clf_sync *sync, clf_error *error);
/* The same, unseen by the recorder. The plan is bound, and `sync` is checked and not NULL. */
clf_status clf_plan_plain_step(clf_plan *plan, const clf_sync *sync, clf_error *error);

/* Called once a group's launches are enqueued. Any status but CLF_OK ends the step there. */
typedef clf_status group_callback(void *user, const clf_plan *plan, const launch_group *group,
                                  clf_error *error);
/* Runs one step, a group at a time, unseen by the recorder. Takes the lock. */
clf_status clf_plan_run_groups(clf_plan *plan, group_callback *after_group, void *user,
                               clf_error *error);
/* Waits, and copies a value to `data`, dense and in logical order. An input, an
 * output or a scalar can be read at any time once it is bound; any other value only in a
 * group_callback, and only if it is stored. */
clf_status clf_plan_read_value(const clf_plan *plan, clf_value value, clf_dtype host_type,
                               void *data, clf_error *error);
