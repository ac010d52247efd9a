#include "peer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One number of an attribute, which may give one for all axes or fewer than `index` + 1. */
static size_t attribute(const clf_op_params *op, const char *name, size_t index, size_t fallback)
{
    for (size_t i = 0; i < op->attr_count; i++)
        if (strcmp(op->attrs[i].name, name) == 0 && op->attrs[i].count)
            return (size_t)op->attrs[i].numbers[index % op->attrs[i].count];
    return fallback;
}

static clf_status describe_matmul(job *work, const clf_op_params *op, peer_task *task)
{
    task->trans_a = attribute(op, "trans_a", 0, 0);
    task->trans_b = attribute(op, "trans_b", 0, 0);
    task->m = (size_t)task->y.shape[task->y.rank - 2];
    task->n = (size_t)task->y.shape[task->y.rank - 1];
    task->k = (size_t)task->a.shape[task->a.rank - 1 - task->trans_a];
    task->batch = (size_t)task->y.count / (task->m * task->n);
    const size_t a_batch = (size_t)task->a.count / (task->m * task->k),
                 b_batch = (size_t)task->b.count / (task->n * task->k);
    if ((a_batch != 1 && a_batch != task->batch) || (b_batch != 1 && b_batch != task->batch))
        return CANNOT(work, "it cannot broadcast only some of the batch axes");
    task->a_stride = a_batch > 1 ? task->m * task->k : 0;
    task->b_stride = b_batch > 1 ? task->n * task->k : 0;
    if (b_batch == 1 && !task->trans_a) { /* One tall product is the peer's best form. */
        task->m *= task->batch;
        task->batch = 1;
    }
    return CLF_OK;
}

static clf_status describe_conv(job *work, const clf_op_params *op, peer_task *task)
{
    if (attribute(op, "groups", 0, 1) != 1)
        return CANNOT(work, "it has no grouped conv");
    const size_t axes = (size_t)task->a.rank - 2;
    task->image[0] = task->kernel[0] = task->stride[0] = task->dilation[0] = 1;
    for (size_t axis = 0; axis < axes; axis++) {
        const size_t to = axis + 2 - axes;
        task->image[to] = (size_t)task->a.shape[axis + 2];
        task->kernel[to] = (size_t)task->b.shape[axis + 2];
        task->stride[to] = attribute(op, "stride", axis, 1);
        task->dilation[to] = attribute(op, "dilation", axis, 1);
        task->pad[to] = attribute(op, "pad", axis, 0);
        if (attribute(op, "pad", axes + axis, 0) != task->pad[to])
            return CANNOT(work, "it pads both ends of an axis alike");
    }
    return CLF_OK;
}

static clf_status find_input(job *work, clf_value value, clf_spec_value *input)
{
    input->size = sizeof *input;
    for (size_t i = 0; input->value != value; i++)
        TRY(clf_spec_input(work->spec, i, input, &work->error));
    return CLF_OK;
}

static clf_status describe_product(job *work, peer_task *task)
{
    clf_op_params op = {.size = sizeof op};
    task->y.size = sizeof task->y;
    TRY(clf_spec_output(work->spec, 0, &task->y, &work->error));
    if (work->info.op_count == 1)
        TRY(clf_spec_op(work->spec, 0, &op, &work->error));
    if (op.input_count != 2 || choice_index("matmul|conv", op.op) < 0 ||
        strcmp(op.names[0], task->y.name) != 0)
        return CANNOT(work, "it does one matmul or conv, with no bias or epilogue");
    TRY(find_input(work, op.inputs[0], &task->a));
    TRY(find_input(work, op.inputs[1], &task->b));
    task->dtype = task->y.dtype;
    task->is_conv = strcmp(op.op, "conv") == 0;
    if (task->a.dtype != task->dtype || task->b.dtype != task->dtype)
        return CANNOT(work, "it does not mix types");
    if (!task->a.count || !task->b.count || !task->y.count)
        return CANNOT(work, "it takes no empty operand");
    return task->is_conv ? describe_conv(work, &op, task) : describe_matmul(work, &op, task);
}

static clf_status download(job *work, const clf_spec_value *value, float **data)
{
    clf_tensor *tensor;
    *data = malloc((size_t)value->count * sizeof **data);
    if (!*data)
        return OUT_OF_MEMORY(&work->error);
    TRY(clf_plan_tensor(clf_model_plan(work->model), value->value, &tensor, &work->error));
    return clf_tensor_read(tensor, CLF_F32, *data, (size_t)value->count, &work->error);
}

/* Two results that are each within a limit of the truth are within four times it of each other. */
static clf_status check_peer(job *work, const peer_task *task, const float *ours)
{
    clf_output_check check = {.size = sizeof check};
    TRY(clf_model_output_check(work->model, 0, &check, &work->error));
    double squared_error = 0, squared_ours = 0;
    for (int64_t i = 0; i < task->y.count; i++) {
        squared_error += pow((double)task->y_data[i] - ours[i], 2);
        squared_ours += pow(ours[i], 2);
    }
    if (squared_error <= 4 * check.nmse_limit * squared_ours)
        return CLF_OK;
    return CANNOT(work, "its result differs from ours by an NMSE of %.2g",
                  squared_error / squared_ours);
}

static clf_status time_peer(job *work, peer_task *task, float **ours, timing *time)
{
    TRY(describe_product(work, task));
    TRY(download(work, &task->a, &task->a_data));
    TRY(download(work, &task->b, &task->b_data));
    TRY(clf_model_run(work->model, NULL, &work->error));
    TRY(download(work, &task->y, ours));
    task->y_data = calloc((size_t)task->y.count, sizeof *task->y_data);
    if (!task->y_data)
        return OUT_OF_MEMORY(&work->error);
    job_progress(work, work->settings->versus);
    TRY((strcmp(work->settings->versus, "clblast") == 0 ? time_clblast : time_openblas)(work, task,
                                                                                        time));
    return check_peer(work, task, *ours);
}

clf_status compare_with_peer(job *work, const timing *ours)
{
    const char *peer = work->settings->versus;
    peer_task task = {0};
    float *our_result = NULL;
    timing time;
    const clf_status status = time_peer(work, &task, &our_result, &time);
    free(task.a_data);
    free(task.b_data);
    free(task.y_data);
    free(our_result);
    char key[32];
    if (status == CLF_UNSUPPORTED) {
        (void)snprintf(key, sizeof key, "%s_skipped", peer);
        json_set_text(work->line, key, work->error.message);
        clf_text_format(&work->details, "      %s: not timed, since %s\n", peer,
                        work->error.message);
        return CLF_OK;
    }
    TRY(status);
    (void)snprintf(key, sizeof key, "%s_us", peer);
    json_set_number(work->line, key, time.median_us);
    (void)snprintf(key, sizeof key, "%s_ratio", peer);
    json_set_number(work->line, key, time.median_us / ours->median_us);
    clf_text_format(&work->details, "      %s: %.1f us, %.4g TFLOP/s; clfuse is %.2fx as fast\n",
                    peer, time.median_us, work->info.flops / time.median_us / 1e6,
                    time.median_us / ours->median_us);
    return CLF_OK;
}
