/* `tune`: times the candidates for each op, and keeps the winners. */
#include "commands.h"
#include "suite.h"

#include <string.h>

typedef struct totals {
    job *work;
    cJSON *choices, *choice, *candidates;
    size_t count, won;
    double default_us; /* Of the present choice; 0 if its default is not right. */
    double all_default_us, all_winner_us;
} totals;

static void start_choice(totals *sums, const clf_candidate *first)
{
    sums->count++;
    sums->default_us = first->time_us;
    sums->choice = json_append_object(sums->choices);
    json_set_text(sums->choice, "op", first->op);
    json_set_text(sums->choice, "result", first->result);
    json_set_number(sums->choice, "uses", (double)first->uses);
    sums->candidates = cJSON_AddArrayToObject(sums->choice, "candidates");
    text *details = &sums->work->details;
    clf_text_format(details, "  %s %s", first->op, first->result);
    if (first->uses > 1)
        clf_text_format(details, ", and %zu more like it", first->uses - 1);
    clf_text_add(details, "\n");
}

static void note_winner(totals *sums, const clf_candidate *winner)
{
    sums->won++;
    json_set_text(sums->choice, "winner", winner->name);
    clf_text_add(&sums->work->details, "  winner");
    if (sums->default_us <= 0)
        return;
    const double ratio = sums->default_us / winner->time_us;
    json_set_number(sums->choice, "ratio", ratio);
    clf_text_format(&sums->work->details, ", default/winner %.2f", ratio);
    sums->all_default_us += sums->default_us * (double)winner->uses;
    sums->all_winner_us += winner->time_us * (double)winner->uses;
}

static void note_candidate(const clf_candidate *tried, void *user)
{
    static const char *const verdicts[] = {"right", "wrong", "failed"};
    totals *sums = user;
    text *details = &sums->work->details;
    if (tried->is_default)
        start_choice(sums, tried);
    cJSON *row = json_append_object(sums->candidates);
    json_set_text(row, "name", tried->name);
    json_set_text(row, "verdict", verdicts[tried->verdict]);
    clf_text_format(details, "    %-28s ", tried->name);
    if (tried->verdict == CLF_VERDICT_RIGHT) {
        json_set_number(row, "us", tried->time_us);
        json_set_number(row, "noise", tried->noise);
        clf_text_format(details, "%10.1f us, noise %4.1f%%", tried->time_us, 100 * tried->noise);
    } else {
        json_set_text(row, "reason", tried->reason);
        clf_text_format(details, "%s: %.*s", verdicts[tried->verdict],
                        (int)strcspn(tried->reason, "\n"), tried->reason);
    }
    if (tried->is_default)
        clf_text_add(details, "  default");
    if (tried->is_winner)
        note_winner(sums, tried);
    clf_text_add(details, "\n");
}

static clf_status tune(job *work)
{
    totals sums = {.work = work, .choices = cJSON_AddArrayToObject(work->line, "choices")};
    job_progress(work, "tuning");
    TRY(job_find_parts(work));
    for (size_t i = 0; clf_model_part(work->model, i); i++)
        TRY(clf_plan_tune(clf_model_part(work->model, i),
                          CLF_TUNE(.candidates = (size_t)work->settings->candidates,
                                   .report = note_candidate, .user = &sums),
                          &work->error));
    clf_text_format(&work->summary, ": %zu choice%s", sums.count, sums.count == 1 ? "" : "s");
    if (sums.all_winner_us > 0) {
        const double ratio = sums.all_default_us / sums.all_winner_us;
        json_set_number(work->line, "default_us", sums.all_default_us);
        json_set_number(work->line, "tuned_us", sums.all_winner_us);
        json_set_number(work->line, "ratio", ratio);
        clf_text_format(&work->summary, ", default %.1f us, tuned %.1f us, default/tuned %.2f",
                        sums.all_default_us, sums.all_winner_us, ratio);
    }
    if (sums.won < sums.count)
        clf_text_format(&work->wrong, "no candidate is right for %zu of its choices",
                        sums.count - sums.won);
    return work->details.failed ? OUT_OF_MEMORY(&work->error) : CLF_OK;
}

int command_tune(const options *settings)
{
    return suite_run(&(suite){.settings = settings, .action = tune});
}
