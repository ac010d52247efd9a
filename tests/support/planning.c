#include "support/planning.h"

#include "backend/table.h"
#include "backend/targets.h"
#include "base/integer.h"
#include "runtime/context.h"

#include <string.h>

enum { MOST_LAUNCHES_PLANNED_TWICE = 500 };

plan_options options_of_target(const char *name)
{
    device_facts described;
    ASSERT_OK(clf_describe_device(name, &described, &error));
    return (plan_options){.core = clf_backend_default(&described.limits, true),
                          .math = CLF_MATH_EXACT,
                          .limits = described.limits};
}

plan_options options_of_h100(void)
{
    return options_of_target("hopper");
}

void skip_unless_hopper(void)
{
    if (clf_backend_of(CLF_CORE_WGMMA)->fit(&test_context(CONTEXT_DEFAULT)->session->limits) ==
        FIT_NONE)
        skip();
}

plan_options options_of_phone(void)
{
    return (plan_options){.core = clf_backend_of(CLF_CORE_PORTABLE),
                          .math = CLF_MATH_EXACT,
                          .limits = {.prefers_images = true,
                                     .compute_units = 2,
                                     .float_vector_width = 1,
                                     .max_work_group = 64,
                                     .local_bytes = 16384,
                                     .max_alloc = 128 << 20,
                                     .max_image_width = 2048,
                                     .max_image_height = 2048,
                                     .max_read_images = 8,
                                     .max_write_images = 8,
                                     .max_argument_bytes = 256}};
}

plan_options options_of_cpu(void)
{
    return (plan_options){.core = clf_backend_of(CLF_CORE_CPU),
                          .math = CLF_MATH_EXACT,
                          .limits = {.is_cpu = true,
                                     .compute_units = 8,
                                     .float_vector_width = 16,
                                     .max_work_group = 4096,
                                     .local_bytes = 1 << 20,
                                     .max_alloc = INT64_C(2) << 30,
                                     .max_image_width = 8192,
                                     .max_image_height = 8192,
                                     .max_read_images = 128,
                                     .max_write_images = 128,
                                     .max_argument_bytes = 1024}};
}

plan_options options_of_small_limits(void)
{
    plan_options options = options_of_cpu();
    options.limits.max_image_width = options.limits.max_image_height = 16;
    options.limits.max_alloc = 65536;
    return options;
}

static void assert_object_fits(const tile_size *object, const device_limits *limits)
{
    assert_in_range(object->bytes, 1, limits->max_alloc);
    assert_in_range(object->width, 0, limits->max_image_width);
    assert_in_range(object->height, 0, limits->max_image_height);
}

static void assert_launch_fits(const schedule *planned, const launch *one,
                               const device_limits *limits)
{
    int64_t bytes = 0, images = 0;
    for (int i = 0; i < one->argument_count; i++) {
        const launch_argument *argument = &one->arguments[i];
        int64_t size = argument->kind == ARGUMENT_SCALAR ? 4 : argument->bytes;
        if (argument->kind == ARGUMENT_TILE) {
            const tiling *tiles = &planned->stores[argument->store].tiling;
            assert_in_range(argument->number, 0, clf_tile_count(tiles) - 1);
            images += tiles->storage == CLF_IMAGE;
            size = 8;
        } else if (size == 4) {
            assert_true(argument->number == (int32_t)argument->number);
        }
        bytes = round_up(bytes, size) + size;
    }
    assert_in_range(bytes, 1, limits->max_argument_bytes);
    assert_in_range(images, 0, limits->max_read_images + limits->max_write_images);
    if (!one->library) /* CLBlast chooses its own. */
        assert_in_range(one->group_size, 1, limits->max_work_group);
}

/* Follows who holds each object. A tile that has lost its object must never be used again. */
static void assert_no_object_is_shared(const schedule *planned, const device_limits *limits)
{
    arena pool = {0};
    const int **holders = ARENA_NEW(&pool, const int *, planned->object_count);
    bool **used = ARENA_NEW(&pool, bool *, planned->store_count);
    for (int i = 0; i < planned->store_count; i++)
        used[i] = ARENA_NEW(&pool, bool, clf_tile_count(&planned->stores[i].tiling));
    for (int i = 0; i < planned->launch_count; i++)
        for (int j = 0; j < planned->launches[i].argument_count; j++) {
            const launch_argument *tile = &planned->launches[i].arguments[j];
            if (tile->kind != ARGUMENT_TILE)
                continue;
            const store *held = &planned->stores[tile->store];
            const tile_size size = clf_tile_size(&held->tiling, tile->number);
            assert_object_fits(&size, limits);
            if (held->value)
                continue;
            const int *object = &held->objects[tile->number];
            assert_object_fits(&planned->objects[*object], limits);
            assert_true(planned->objects[*object].bytes >= size.bytes);
            if (used[tile->store][tile->number])
                assert_ptr_equal(holders[*object], object);
            used[tile->store][tile->number] = true;
            holders[*object] = object;
        }
    clf_arena_free(&pool);
}

/* A key that missed something which matters would give one piece of work another's launches. */
static void assert_memos_change_nothing(const schedule *planned, const clf_graph *graph,
                                        const boundary *boundaries, plan_options options)
{
    schedule afresh;
    options.no_memos = true;
    ASSERT_OK(clf_plan_schedule(graph, boundaries, &options, &afresh, &error));
    assert_int_equal(afresh.launch_count, planned->launch_count);
    assert_int_equal(afresh.store_count, planned->store_count);
    assert_int_equal(afresh.choice_count, planned->choice_count);
    for (int i = 0; i < afresh.choice_count; i++) {
        const choice *a = &afresh.choices[i], *b = &planned->choices[i];
        assert_true(hash_equal(a->taken.key, b->taken.key) && a->group == b->group &&
                    a->first_launch == b->first_launch);
    }
    for (int i = 0; i < afresh.launch_count; i++) {
        const launch *a = &afresh.launches[i], *b = &planned->launches[i];
        assert_true(
            hash_equal(afresh.programs[a->program].hash, planned->programs[b->program].hash));
        assert_true(a->phase == b->phase && a->global_size == b->global_size);
        for (int j = 0; j < a->argument_count; j++) {
            const launch_argument *x = &a->arguments[j], *y = &b->arguments[j];
            assert_true(x->store == y->store && x->number == y->number &&
                        x->by_address == y->by_address);
        }
    }
    clf_arena_free(&afresh.pool);
}

schedule plan_for(clf_graph *graph, const plan_options *options)
{
    return plan_adjusted(graph, options, NULL);
}

schedule plan_adjusted(clf_graph *graph, const plan_options *options, void (*adjust)(boundary *))
{
    bool has_outputs = false;
    for (clf_value value = 1; value < graph->value_count; value++)
        has_outputs |= graph->values[value].is_output;
    if (!has_outputs)
        add_output(graph, graph->value_count - 1);
    arena pool = {0};
    boundary *boundaries = ARENA_NEW(&pool, boundary, graph->value_count);
    assert_non_null(boundaries);
    for (clf_value value = 1; value < graph->value_count; value++) {
        const graph_value *declared = &graph->values[value];
        ASSERT_OK(clf_place(&declared->shape, declared->dtype, declared->layout, declared->storage,
                            &options->limits, &boundaries[value].placement, &error));
    }
    if (adjust)
        adjust(boundaries);
    schedule planned;
    ASSERT_OK(clf_plan_schedule(graph, boundaries, options, &planned, &error));
    if (planned.launch_count <= MOST_LAUNCHES_PLANNED_TWICE)
        assert_memos_change_nothing(&planned, graph, boundaries, *options);
    clf_arena_free(&pool);
    for (int i = 0; i < planned.launch_count; i++)
        assert_launch_fits(&planned, &planned.launches[i], &options->limits);
    assert_no_object_is_shared(&planned, &options->limits);
    return planned;
}

int count_labelled(const schedule *planned, const char *part)
{
    int count = 0;
    for (int i = 0; i < planned->launch_count; i++)
        count +=
            planned->launches[i].phase == PHASE_STEP && strstr(planned->launches[i].label, part);
    return count;
}

int count_step_launches(const schedule *planned)
{
    return count_labelled(planned, "");
}

int64_t count_bytes(const schedule *planned)
{
    int64_t bytes = 0;
    for (int i = 0; i < planned->object_count; i++)
        bytes += planned->objects[i].bytes;
    for (int i = 0; i < planned->store_count; i++) {
        const store *held = &planned->stores[i];
        for (int64_t tile = 0; held->value && tile < clf_tile_count(&held->tiling); tile++)
            bytes += clf_tile_size(&held->tiling, tile).bytes;
    }
    return bytes;
}
