/* The files of one recorded run: PREFIX-N.json, PREFIX-N.VALUE.npy for each output, and
 * data-HASH.npy, or .gguf, for each input, which all the runs that have the same contents share. */
#include "model/model.h"
#include "model/record.h"

#include "device/queue.h"
#include "spec/json.h"
#include "spec/table.h"
#include "spec/words.h"
#include "spec/write.h"

#include <stdio.h>
#include <stdlib.h>

enum { RECORDING_VERSION = 1, NAME_BYTES = 96, NPY_HEADER_BYTES = 256, ENTRIES_LISTED_A_RUN = 128 };

static const char cap_file[] = "size-cap-reached.txt";
static const char cap_text[] = "Runs were left out, to keep this folder under its size cap. Raise "
                               "CLFUSE_RECORD_BYTES, or max_bytes in clf_context_record.\n";

typedef struct recorded_run {
    record_archive *archive;
    const clf_plan *plan;
    clf_error *error;
    arena pool;
    text header;
    char stem[64];
    written_value *values; /* Indexed by clf_value, as are the two below. */
    char (*input_files)[NAME_BYTES], (*output_files)[NAME_BYTES];
    uint64_t spec_bytes; /* Of the spec as last written. */
} recorded_run;

/* NULL if out of memory. */
static const char *path_of(recorded_run *run, const char *name, const char *suffix)
{
    return clf_arena_format(&run->pool, "%s/%s%s", run->archive->folder, name, suffix);
}

/* Others may write to the folder too, so it is listed again: less often as it grows. */
static clf_status measure_folder(recorded_run *run)
{
    record_archive *archive = run->archive;
    if (archive->runs < archive->next_listing)
        return CLF_OK;
    path_info *entries;
    size_t count;
    TRY(clf_folder_list(archive->folder, &run->pool, &entries, &count, run->error));
    archive->next_listing = archive->runs + count / ENTRIES_LISTED_A_RUN;
    archive->used_bytes = 0;
    for (size_t i = 0; i < count; i++)
        archive->used_bytes += entries[i].is_file ? entries[i].bytes : 0;
    return CLF_OK;
}

static void add_kernels(text *out, const schedule *steps, arena *pool)
{
    name_table seen = {0};
    for (int i = 0; i < steps->launch_count; i++) {
        const char *label = steps->launches[i].label;
        if (clf_names_find(&seen, label))
            continue;
        clf_text_add(out, seen.count ? ", " : "");
        clf_json_add_string(out, label);
        out->failed |= !clf_names_add(&seen, pool, label, 1);
    }
}

static void describe_origin(recorded_run *run)
{
    const clf_device_info *device = &run->plan->context->session->info;
    const char *const facts[][2] = {
        {"clfuse", CLF_VERSION},
        {"device", device->name},
        {"platform", device->platform},
        {"driver", device->driver},
        {"storage", clf_word_name(WORD_STORAGE, run->plan->params.storage)}};
    text *out = &run->header;
    clf_text_format(out, "{\n    \"version\": %d", RECORDING_VERSION);
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++) {
        clf_text_format(out, ",\n    \"%s\": ", facts[i][0]);
        clf_json_add_string(out, facts[i][1]);
    }
    clf_text_format(
        out,
        ",\n    \"no_fuse\": %s,\n    \"limits\": {\"max_image_width\": %zu, "
        "\"max_image_height\": %zu, \"max_alloc\": %" PRIu64 ", \"max_work_group\": %zu, "
        "\"memory_bytes\": %" PRIu64 "},\n    \"kernels\": [",
        run->plan->params.no_fuse ? "true" : "false", device->max_image_width,
        device->max_image_height, device->max_alloc, device->max_work_group, device->memory_bytes);
    add_kernels(out, &run->plan->schedule, &run->pool);
    clf_text_add(out, "]\n  }");
}

/* A spec has only dense tensors, so a strided one becomes the nearer of the two layouts. */
static void describe_tensor(const graph_value *value, const clf_tensor *tensor, written_value *out)
{
    const view *place = &tensor->placement.view;
    out->storage = tensor->placement.tiling.storage == CLF_IMAGE ? CLF_IMAGE : CLF_STORAGE_AUTO;
    if (value->shape.rank == 4)
        out->layout = clf_view_unit_axis(place) == 1 ? CLF_NHWC : CLF_NCHW;
}

static void name_data_file(char *name, clf_dtype dtype, hash128 hash)
{
    (void)snprintf(name, NAME_BYTES, "data-%016" PRIx64 "%016" PRIx64 ".%s", hash.high, hash.low,
                   dtype_is_quantised(dtype) ? "gguf" : "npy");
}

/* An updated input no longer holds its output after the step, and a picture may round to 8 bits, so
 * the reference must check those. */
static bool can_expect(const recorded_run *run, clf_value id)
{
    const graph_value *value = &run->plan->graph->values[id];
    return value->is_output && !value->update &&
           !run->plan->bindings[id].tensor->placement.tiling.picture;
}

/* Inputs get file names of the right length, until their contents are known. */
static void describe_values(recorded_run *run)
{
    const clf_graph *graph = run->plan->graph;
    bool has_outputs = false;
    for (clf_value id = 1; id < graph->value_count; id++) {
        const binding *bound = &run->plan->bindings[id];
        written_value *out = &run->values[id];
        *out = (written_value){.file = run->input_files[id],
                               .scalar = bound->scalar,
                               .is_output = graph->values[id].is_output};
        has_outputs |= out->is_output;
        name_data_file(run->input_files[id], graph->values[id].dtype, (hash128){0});
        (void)snprintf(run->output_files[id], NAME_BYTES, "%s.%d.npy", run->stem, (int)id);
        if (bound->tensor)
            describe_tensor(&graph->values[id], bound->tensor, out);
    }
    for (clf_value id = 1; !has_outputs && id < graph->value_count; id++)
        run->values[graph->values[id].update].is_output = true;
}

static clf_status write_text(recorded_run *run, bool with_outputs, text *out)
{
    for (clf_value id = 1; id < run->plan->graph->value_count; id++)
        run->values[id].expected =
            with_outputs && can_expect(run, id) ? run->output_files[id] : NULL;
    *out = (text){.pool = &run->pool};
    clf_spec_write(&(spec_draft){run->plan->graph, run->plan->params.math,
                                 clf_text_string(&run->header), run->values},
                   out);
    return out->failed || run->header.failed ? OUT_OF_MEMORY(run->error) : CLF_OK;
}

static clf_status write_spec(recorded_run *run, bool with_outputs)
{
    text spec;
    TRY(write_text(run, with_outputs, &spec));
    const char *path = path_of(run, run->stem, ".json");
    TRY_ALLOC(path, run->error);
    TRY(clf_file_replace(path, spec.data, spec.length, run->error));
    run->archive->used_bytes += spec.length - run->spec_bytes;
    run->spec_bytes = spec.length;
    return CLF_OK;
}

typedef struct constant_key {
    char text[48];
} constant_key;

/* Empty for an input that is not constant. */
static constant_key key_of(const recorded_run *run, clf_value id)
{
    const clf_tensor *tensor = run->plan->bindings[id].tensor;
    constant_key key = {""};
    if (run->plan->graph->values[id].kind == VALUE_CONSTANT && tensor->serial)
        (void)snprintf(key.text, sizeof key.text, "%" PRIu64 " %" PRIu64, tensor->serial,
                       (uint64_t)atomic_load(&tensor->writes));
    return key;
}

static bool needs_storing(const recorded_run *run, clf_value id)
{
    const value_kind kind = run->plan->graph->values[id].kind;
    return kind == VALUE_INPUT || (kind == VALUE_CONSTANT &&
                                   !clf_names_find(&run->archive->constants, key_of(run, id).text));
}

static clf_status count_bytes(recorded_run *run, uint64_t *bytes)
{
    text spec;
    TRY(write_text(run, true, &spec));
    *bytes = spec.length;
    for (clf_value id = 1; id < run->plan->graph->value_count; id++) {
        const graph_value *value = &run->plan->graph->values[id];
        const bool is_widened =
            value->dtype == CLF_BF16 || (value->is_output && dtype_is_quantised(value->dtype));
        const uint64_t file_bytes =
            NPY_HEADER_BYTES + (uint64_t)dtype_size(is_widened ? CLF_F32 : value->dtype,
                                                    clf_shape_count(&value->shape));
        *bytes +=
            (needs_storing(run, id) ? file_bytes : 0) + (can_expect(run, id) ? file_bytes : 0);
    }
    return CLF_OK;
}

static clf_status store_array(recorded_run *run, const char *name, const host_tensor *tensor)
{
    const char *path = path_of(run, name, "");
    TRY_ALLOC(path, run->error);
    if (clf_path_info(path).is_file)
        return CLF_OK;
    TRY(clf_npy_write(path, tensor, run->error));
    run->archive->used_bytes += clf_path_info(path).bytes;
    return CLF_OK;
}

static void name_input(recorded_run *run, clf_value id, const void *data, size_t bytes)
{
    const graph_value *value = &run->plan->graph->values[id];
    const shape_name dims = clf_shape_name(&value->shape);
    const hash128 form =
        clf_hash_more(clf_hash(dims.text, strlen(dims.text)), &value->dtype, sizeof value->dtype);
    name_data_file(run->input_files[id], value->dtype, clf_hash_more(form, data, bytes));
}

static clf_status store_blocks(recorded_run *run, clf_value id, void *blocks, size_t bytes)
{
    const graph_value *value = &run->plan->graph->values[id];
    TRY(clf_plan_read_value(run->plan, id, value->dtype, blocks, run->error));
    name_input(run, id, blocks, bytes);
    const char *path = path_of(run, run->input_files[id], "");
    TRY_ALLOC(path, run->error);
    if (clf_path_info(path).is_file)
        return CLF_OK;
    TRY(clf_gguf_write(path, &value->shape, value->dtype, blocks, run->error));
    run->archive->used_bytes += clf_path_info(path).bytes;
    return CLF_OK;
}

static clf_status store_value(recorded_run *run, clf_value id, bool as_input)
{
    const graph_value *value = &run->plan->graph->values[id];
    if (as_input && dtype_is_quantised(value->dtype)) {
        const size_t bytes = (size_t)dtype_size(value->dtype, clf_shape_count(&value->shape));
        void *blocks = malloc(bytes + 1);
        const clf_status status =
            blocks ? store_blocks(run, id, blocks, bytes) : OUT_OF_MEMORY(run->error);
        free(blocks);
        return status;
    }
    host_tensor tensor;
    TRY(clf_plan_download(run->plan, id, &tensor, run->error));
    if (as_input)
        name_input(run, id, tensor.data, host_bytes(&tensor));
    const clf_status status =
        store_array(run, as_input ? run->input_files[id] : run->output_files[id], &tensor);
    clf_host_free(&tensor);
    return status;
}

static clf_status store_input(recorded_run *run, clf_value id)
{
    record_archive *archive = run->archive;
    const constant_key key = key_of(run, id);
    const int known = clf_names_find(&archive->constants, key.text);
    if (known) {
        run->values[id].file = archive->files[known - 1];
        return CLF_OK;
    }
    TRY(store_value(run, id, true));
    if (!key.text[0])
        return CLF_OK;
    int count = (int)archive->constants.count;
    const char *kept_key = clf_arena_string(&archive->pool, key.text),
               *file = clf_arena_string(&archive->pool, run->input_files[id]);
    TRY_ALLOC(kept_key && file && ARENA_PUSH(&archive->pool, archive->files, count, file) &&
                  clf_names_add(&archive->constants, &archive->pool, kept_key, count),
              run->error);
    return CLF_OK;
}

static clf_status mark_full(recorded_run *run)
{
    const char *path = path_of(run, cap_file, "");
    TRY_ALLOC(path, run->error);
    if (clf_path_info(path).exists ||
        run->archive->used_bytes + sizeof cap_text > run->archive->max_bytes)
        return CLF_OK;
    return clf_file_replace(path, cap_text, sizeof cap_text - 1, run->error);
}

static clf_status begin(recorded_run *run, const clf_sync *sync, bool *fits)
{
    record_archive *archive = run->archive;
    const clf_graph *graph = run->plan->graph;
    run->values = ARENA_NEW(&run->pool, written_value, graph->value_count);
    run->input_files = clf_arena_alloc(&run->pool, (size_t)graph->value_count, NAME_BYTES);
    run->output_files = clf_arena_alloc(&run->pool, (size_t)graph->value_count, NAME_BYTES);
    TRY_ALLOC(run->values && run->input_files && run->output_files, run->error);
    (void)snprintf(run->stem, sizeof run->stem, "%s-%06" PRIu64, archive->prefix, ++archive->runs);
    /* So that reading the inputs waits for the run's wait list. */
    if (sync->wait_count)
        TRY(clf_queue_marker(run->plan->context->session,
                             &(clf_sync){sync->wait_count, sync->wait, NULL}, run->error));
    describe_origin(run);
    describe_values(run);
    uint64_t bytes;
    TRY(count_bytes(run, &bytes));
    TRY(measure_folder(run));
    *fits = archive->used_bytes + bytes + sizeof cap_text <= archive->max_bytes;
    if (!*fits)
        return mark_full(run);
    for (clf_value id = 1; id < graph->value_count; id++)
        if (graph->values[id].kind == VALUE_INPUT || graph->values[id].kind == VALUE_CONSTANT)
            TRY(store_input(run, id));
    return write_spec(run, false);
}

static clf_status finish(recorded_run *run)
{
    for (clf_value id = 1; id < run->plan->graph->value_count; id++)
        if (can_expect(run, id))
            TRY(store_value(run, id, false));
    return write_spec(run, true);
}

clf_status clf_record_run(record_archive *archive, clf_plan *plan, const clf_sync *sync,
                          clf_error *error)
{
    recorded_run run = {.archive = archive, .plan = plan, .error = error, .header.pool = &run.pool};
    cl_event done = NULL;
    bool fits = false;
    clf_status recorded = begin(&run, sync, &fits), ran = CLF_OK;
    if (recorded == CLF_OK)
        ran = clf_plan_plain_step(
            plan, &(clf_sync){sync->wait_count, sync->wait, sync->done ? &done : NULL}, error);
    if (recorded == CLF_OK && ran == CLF_OK && fits)
        recorded = finish(&run);
    if (recorded != CLF_OK) {
        clf_error_prefix(error, "recording: ");
        clf_event_release(done);
    } else if (done) {
        *sync->done = done;
    }
    clf_arena_free(&run.pool);
    return ran == CLF_OK ? recorded : ran;
}
