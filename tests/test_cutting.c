/* The tiles that a box touches, and the boxes that a stage is cut into, against brute force. */
#include "base/integer.h"
#include "stage/form.h"
#include "support/testing.h"

enum { RANK = 3, LONGEST = 12, MOST_TILES = 2 * LONGEST * LONGEST * LONGEST };

static int any_axis(random_source *random)
{
    return (int)random_integer(random, 0, RANK - 1);
}

static shape random_shape(random_source *random)
{
    shape dims = {.rank = RANK};
    for (int axis = 0; axis < RANK; axis++)
        dims.dims[axis] = random_integer(random, 1, LONGEST);
    return dims;
}

/* A view of any order, whose axes follow those of the space. */
static port random_port(random_source *random, const shape *dims)
{
    port made = {.slots = MAX_SLOTS};
    const int64_t step = random_integer(random, 1, 2);
    shape whole = *dims;
    whole.dims[1] *= step;
    const axis_order orders[] = {{{0, 1, 2}}, {{2, 0, 1}}, {{0, 2, 1}}};
    made.view = clf_view_dense(&whole, CLF_F32, orders[any_axis(random)]);
    made.view = clf_view_slice(&made.view, 1, step - 1, dims->dims[1], step);
    made.store.tiling = (tiling){.storage = CLF_BUFFER,
                                 .elements = clf_shape_count(&whole),
                                 .tile_elements = random_integer(random, 4, 100)};
    for (int axis = 0; axis < RANK; axis++)
        made.reach[axis] = reach_axis(axis);
    return made;
}

static reach random_reach(random_source *random, int axis, int64_t size)
{
    const int64_t pad = random_integer(random, 0, size - 1);
    reach made = reach_window(axis, random_integer(random, 1, 3), (axis + 1) % RANK,
                              random_integer(random, -2, 2), pad);
    made.divisor = random_integer(random, 1, 2);
    made.last += random_integer(random, 0, 2);
    const reach kinds[] = {made, {.divisor = 0}, {{axis}, {1}, -pad, -pad, 1, true}};
    return kinds[random_integer(random, 0, 2)];
}

/* False where one reflection is not enough, which no op asks for. */
static bool mark_indices(const reach *along, const int64_t *at, int64_t size, bool *marks)
{
    const int64_t base =
        along->scale[0] * at[along->axis[0]] + along->scale[1] * at[along->axis[1]];
    const int64_t low = along->divisor ? floor_div(base + along->first, along->divisor) : 0;
    const int64_t high = along->divisor ? floor_div(base + along->last, along->divisor) : size - 1;
    for (int64_t index = low; index <= high; index++) {
        const int64_t reflected = index < 0 ? -index : min64(index, 2 * (size - 1) - index);
        if (along->mirrored && reflected < 0)
            return false;
        marks[along->mirrored ? reflected : clamp64(index, 0, size - 1)] = true;
    }
    return true;
}

static void mark_tiles_of_point(const port *operand, const int64_t *at, bool *tiles)
{
    const view *in = &operand->view;
    bool marks[RANK][LONGEST] = {0};
    for (int axis = 0; axis < RANK; axis++)
        if (!mark_indices(&operand->reach[axis], at, in->shape.dims[axis], marks[axis]))
            return;
    for (int i = 0; i < LONGEST; i++)
        for (int j = 0; j < LONGEST && marks[0][i]; j++)
            for (int k = 0; k < LONGEST && marks[1][j]; k++)
                if (marks[2][k])
                    tiles[(in->offset + i * in->strides[0] + j * in->strides[1] +
                           k * in->strides[2]) /
                          operand->store.tiling.tile_elements] = true;
}

static int64_t volume_of(const box *part)
{
    int64_t volume = 1;
    for (int axis = 0; axis < RANK; axis++)
        volume *= part->end[axis] - part->begin[axis];
    return volume;
}

static void find_point(const box *part, int64_t index, int64_t *at)
{
    for (int axis = RANK - 1; axis >= 0; axis--) {
        at[axis] = part->begin[axis] + index % (part->end[axis] - part->begin[axis]);
        index /= part->end[axis] - part->begin[axis];
    }
}

/* Returns how many are listed that no point touches, or -1 if the slots are too few. */
static int check_tiles(const port *operand, const box *part)
{
    tile_list listed;
    if (!clf_port_tiles(operand, part, &listed))
        return -1;
    bool touched[MOST_TILES] = {0};
    for (int64_t i = 0, at[RANK]; i < volume_of(part); i++) {
        find_point(part, i, at);
        mark_tiles_of_point(operand, at, touched);
    }
    int spare = 0;
    for (int i = 0; i < listed.count; i++) {
        assert_in_range(listed.tiles[i], 0, clf_tile_count(&operand->store.tiling) - 1);
        spare += !touched[listed.tiles[i]];
        touched[listed.tiles[i]] = false;
    }
    for (int64_t tile = 0; tile < clf_tile_count(&operand->store.tiling); tile++)
        assert_false(touched[tile]);
    return spare;
}

static void a_footprint_has_every_tile_that_is_touched(void **state)
{
    (void)state;
    random_source random = random_start(1);
    int checked = 0;
    for (int round = 0; round < 3000; round++) {
        const shape dims = random_shape(&random);
        port operand = random_port(&random, &dims);
        box part = {0};
        for (int axis = 0; axis < RANK; axis++) {
            part.begin[axis] = random_integer(&random, 0, dims.dims[axis] - 1);
            part.end[axis] = random_integer(&random, part.begin[axis] + 1, dims.dims[axis]);
        }
        assert_true(check_tiles(&operand, &part) <= 0);
        for (int axis = 0; axis < RANK; axis++)
            operand.reach[axis] = random_reach(&random, axis, dims.dims[axis]);
        checked += check_tiles(&operand, &part) >= 0;
    }
    assert_true(checked > 2500);
}

/* The last axis is summed: each result must meet its terms once each, and in order. */
static void check_boxes(const form *kernel)
{
    const stage *described = kernel->stage;
    int64_t next_term[LONGEST][LONGEST] = {0};
    for (const box *part = kernel->boxes; part < kernel->boxes + kernel->box_count; part++) {
        assert_int_equal(part->begin[described->lane_axis] % described->lanes, 0);
        for (int i = 0; i < kernel->port_count; i++)
            assert_true(check_tiles(&kernel->ports[i], part) >= 0);
        for (int64_t i = 0, at[RANK]; i < volume_of(part); i++) {
            find_point(part, i, at);
            assert_int_equal(next_term[at[0]][at[1]]++, at[2]);
        }
    }
    const int64_t *dims = described->space.dims;
    for (int i = 0; i < LONGEST; i++)
        for (int j = 0; j < LONGEST; j++)
            assert_int_equal(next_term[i][j], i < dims[0] && j < dims[1] ? dims[2] : 0);
}

static void boxes_fit_and_cover_the_space_once(void **state)
{
    (void)state;
    random_source random = random_start(2);
    builder build = {0};
    int cut = 0;
    for (int round = 0; round < 300; round++) {
        const stage described = {.space = random_shape(&random),
                                 .target.shape.rank = RANK - 1,
                                 .lanes = round % 2 ? 4 : 1,
                                 .lane_axis = 1};
        port ports[2];
        for (int i = 0; i < COUNT_OF(ports); i++) {
            ports[i] = random_port(&random, &described.space);
            ports[i].slots = (int)random_integer(&random, described.lanes, 6);
        }
        form kernel = {.stage = &described, .ports = ports, .port_count = 2, .carried = true};
        assert_true(clf_form_cut(&build, &kernel, INT32_MAX));
        check_boxes(&kernel);
        cut += kernel.box_count > 1;
        assert_false(clf_form_cut(&build, &kernel, kernel.box_count - 1));
    }
    assert_true(cut > 150);
    clf_arena_free(&build.pool);
}

static void whole_axes_and_sums_without_carries_are_never_cut(void **state)
{
    (void)state;
    stage described = {.space = SHAPE(4, 4, 4), .target.shape.rank = RANK - 1, .lanes = 1};
    port operand = {.view = clf_view_dense(&described.space, CLF_F32, clf_order_row_major()),
                    .reach = {reach_axis(0), reach_axis(1), reach_axis(2)},
                    .store.tiling = {.elements = 64, .tile_elements = 2},
                    .slots = 1};
    builder build = {0};
    form kernel = {.stage = &described, .ports = &operand, .port_count = 1};
    assert_false(clf_form_cut(&build, &kernel, INT32_MAX));
    operand.slots = 2;
    assert_true(clf_form_cut(&build, &kernel, INT32_MAX));
    assert_int_equal(kernel.box_count, 16);
    described.whole = AXIS(1);
    assert_false(clf_form_cut(&build, &kernel, INT32_MAX));
    clf_arena_free(&build.pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_footprint_has_every_tile_that_is_touched),
        cmocka_unit_test(boxes_fit_and_cover_the_space_once),
        cmocka_unit_test(whole_axes_and_sums_without_carries_are_never_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
