/* Tuning a plan. The graph is planned once for each rank of candidate; then, for each group of
 * launches, the schedules that differ in it race. */
#include "runtime/plan.h"

#include "base/params.h"
#include "tune/storage.h"

enum { DEFAULT_CANDIDATES = 6 };

typedef struct tuner {
    clf_plan *plan;
    clf_tune_params params;
    device_session *side;
    arena pool;
    schedule *trials; /* The first is untuned. */
    int trial_count;
    entrant *entrants; /* Room for every trial. */
    size_t races;
    clf_storage storage; /* That has won, or 0. */
    winner_list won;
    clf_error *error;
} tuner;

typedef struct choice_run {
    const choice *first;
    int count;
} choice_run;

static choice_run choices_in(const schedule *trial, int group)
{
    choice_run run = {0};
    for (int i = trial->choice_count - 1; i >= 0; i--)
        if (trial->choices[i].group == group)
            run = (choice_run){&trial->choices[i], run.count + 1};
    return run;
}

static bool runs_equal(choice_run a, choice_run b)
{
    bool equal = a.count == b.count;
    for (int i = 0; equal && i < a.count; i++)
        equal = clf_choices_equal(&a.first[i].taken, &b.first[i].taken);
    return equal;
}

static clf_status add_trial(tuner *self, const plan_options *options)
{
    TRY_ALLOC(
        arena_reserve(&self->pool, &self->trials, (size_t)self->trial_count, sizeof(schedule)),
        self->error);
    TRY(clf_plan_schedule(self->plan->graph, self->plan->boundaries, options,
                          &self->trials[self->trial_count], self->error));
    self->trial_count++;
    return CLF_OK;
}

static bool has_rank(const tuner *self, int rank)
{
    const schedule *latest = &self->trials[self->trial_count - 1];
    for (int i = 0; i < latest->choice_count; i++)
        if (latest->choices[i].candidate_count >= rank)
            return (size_t)rank <= self->params.candidates;
    return false;
}

static clf_status plan_trials(tuner *self)
{
    plan_options options;
    TRY(clf_plan_options(self->plan, &options, self->error));
    options.storage = self->storage ? self->storage : options.storage;
    options.no_mirrors = true;
    options.library = clf_context_library(self->plan->context, NULL);
    for (options.trial = 1; options.trial == 1 || has_rank(self, options.trial); options.trial++)
        TRY(add_trial(self, &options));
    /* The present winners run too, since they may come from a wider search. */
    options.trial = 0;
    TRY(add_trial(self, &options));
    if (!options.library)
        return CLF_OK;
    options.library_forced = true;
    return add_trial(self, &options);
}

/* Work on constants alone is no part of a step, so it has no time to gain. */
static bool runs_each_step(const schedule *trial, int group)
{
    const launch_group *launches = &trial->groups[group];
    for (int i = 0; i < launches->launch_count; i++)
        if (trial->launches[launches->first_launch + i].phase == PHASE_STEP)
            return true;
    return false;
}

/* The groups that make the same choices as this one, or 0 if it is not the first of them. */
static size_t count_uses(const schedule *untuned, int group)
{
    const choice_run own = choices_in(untuned, group);
    size_t uses = 0;
    for (int i = 0; own.count && i < untuned->group_count; i++) {
        if (!runs_each_step(untuned, i) || !runs_equal(own, choices_in(untuned, i)))
            continue;
        if (!uses && i != group)
            return 0;
        uses++;
    }
    return uses;
}

static int enter_distinct_trials(tuner *self, int group)
{
    int count = 0;
    for (const schedule *trial = self->trials; trial < self->trials + self->trial_count; trial++) {
        const choice_run own = choices_in(trial, group);
        int same = 0;
        while (same < count && !runs_equal(own, choices_in(self->entrants[same].whole, group)))
            same++;
        if (same == count)
            self->entrants[count++] = (entrant){.whole = trial};
    }
    return count;
}

/* An op may hold several products. The library's own kernels go by their names, if they have any.
 */
static void add_name(choice_run run, text *name)
{
    for (int i = 0; i < run.count; i++) {
        const char *part = run.first[i].taken.name.text;
        bool is_new = strcmp(part, OWN_KERNEL_NAME) != 0;
        for (int j = 0; j < i; j++)
            is_new &= strcmp(part, run.first[j].taken.name.text) != 0;
        if (is_new)
            clf_text_format(name, "%s%s", name->length ? " + " : "", part);
    }
    if (!name->length)
        clf_text_add(name, OWN_KERNEL_NAME);
}

static void tell(const tuner *self, clf_candidate told, const entrant *runner)
{
    told.size = sizeof told;
    told.choice = self->races;
    told.verdict = runner->verdict;
    told.reason = runner->reason.message;
    if (runner->verdict == CLF_VERDICT_RIGHT) {
        told.time_us = quartile(runner, 2);
        told.noise = (quartile(runner, 3) - quartile(runner, 1)) / told.time_us;
    }
    self->params.report(&told, self->params.user);
}

static clf_status report(tuner *self, int group, size_t uses, int index, int winner)
{
    const clf_graph *graph = self->plan->graph;
    const launch_group *launches = &self->trials->groups[group];
    const entrant *runner = &self->entrants[index];
    text name = {.pool = &self->pool};
    add_name(choices_in(runner->whole, group), &name);
    TRY_ALLOC(!name.failed, self->error);
    tell(self,
         (clf_candidate){.uses = uses,
                         .op = clf_op_name(graph->nodes[launches->nodes[0]].op),
                         .result = graph->values[launches->result].name,
                         .name = name.data,
                         .is_default = index == 0,
                         .is_winner = index == winner},
         runner);
    return CLF_OK;
}

/* It comes first, so that the kernels are tuned for the storage that wins. */
static clf_status tune_storage(tuner *self)
{
    clf_plan *plan = self->plan;
    clf_storage kinds[STORAGE_KINDS];
    entrant *entrants = ARENA_NEW(&self->pool, entrant, STORAGE_KINDS);
    TRY_ALLOC(entrants, self->error);
    TRY(clf_race_storages(plan, kinds, entrants, self->error));
    const int winner = clf_race_winner(entrants, STORAGE_KINDS);
    if (winner < 0)
        return CLF_OK;
    tuned_choice choices[STORAGE_KINDS];
    for (int i = 0; i < STORAGE_KINDS; i++) {
        choices[i] = clf_storage_choice(plan, kinds[i]);
        if (self->params.report)
            tell(self,
                 (clf_candidate){.op = "storage",
                                 .result = "",
                                 .name = choices[i].name.text,
                                 .is_default = i == 0,
                                 .is_winner = i == winner},
                 &entrants[i]);
    }
    self->races++;
    self->storage = kinds[winner];
    TRY_ALLOC(ARENA_PUSH(&self->pool, self->won.items, self->won.count, choices[winner]),
              self->error);
    return CLF_OK;
}

static clf_status race(tuner *self, int group, int count)
{
    if (!self->side)
        TRY(clf_session_open_beside(self->plan->context->session, &self->side, self->error));
    rig track = {self->side, self->plan->graph, self->trials, group,
                 .math = self->plan->params.math};
    clf_status status = clf_rig_open(&track, self->error);
    if (status == CLF_OK)
        status = clf_race_run(&track, self->entrants, count, self->error);
    clf_rig_close(&track);
    return status;
}

static clf_status tune_group(tuner *self, int group)
{
    const size_t uses = count_uses(self->trials, group);
    const int count = uses ? enter_distinct_trials(self, group) : 0;
    if (count < 2)
        return CLF_OK;
    TRY(race(self, group, count));
    const int winner = clf_race_winner(self->entrants, count);
    const choice_run won =
        winner < 0 ? (choice_run){0} : choices_in(self->entrants[winner].whole, group);
    for (int i = 0; i < won.count; i++)
        TRY_ALLOC(ARENA_PUSH(&self->pool, self->won.items, self->won.count, won.first[i].taken),
                  self->error);
    for (int i = 0; self->params.report && i < count; i++)
        TRY(report(self, group, uses, i, winner));
    self->races++;
    return CLF_OK;
}

static clf_status tune_groups(tuner *self)
{
    if (clf_plan_may_need_host(self->plan))
        TRY(clf_plan_require_whole(self->plan, "tuning", self->error));
    if (clf_storage_is_open(self->plan))
        TRY(tune_storage(self));
    TRY(plan_trials(self));
    self->entrants = ARENA_NEW(&self->pool, entrant, self->trial_count);
    TRY_ALLOC(self->entrants, self->error);
    for (int group = 0; group < self->trials->group_count; group++)
        TRY(tune_group(self, group));
    return CLF_OK;
}

static clf_status tune(tuner *self)
{
    clf_plan *plan = self->plan;
    if (!plan->settled)
        TRY(clf_plan_settle(plan, self->error));
    const clf_status tuned = tune_groups(self);
    /* What was measured before a failure is kept too. */
    clf_status kept = CLF_OK;
    if (self->won.count) {
        kept = clf_winners_add(&plan->context->winners, plan->context->session, self->won,
                               tuned == CLF_OK ? self->error : NULL);
        clf_plan_drop_schedule(plan);
    }
    clf_session_close(self->side);
    for (int i = 0; i < self->trial_count; i++)
        clf_arena_free(&self->trials[i].pool);
    clf_arena_free(&self->pool);
    return tuned == CLF_OK ? kept : tuned;
}

clf_status clf_plan_tune(clf_plan *plan, const clf_tune_params *params, clf_error *error)
{
    REQUIRE(plan, error);
    tuner self = {.plan = plan, .error = error};
    TRY(clf_params_read(&self.params, sizeof self.params, params, "clf_tune_params", error));
    if (!self.params.candidates)
        self.params.candidates = DEFAULT_CANDIDATES;
    RETURN_LOCKED(&plan->lock, tune(&self));
}
