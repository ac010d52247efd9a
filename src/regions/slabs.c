/* Keeps what it can of the host's values in the device memory that the passes leave free.
 *
 * Such a value is cut into slabs, and that memory into slots. A slab has its slot from the region
 * that first writes it to the one that last reads it, so a result takes the place of its operand as
 * the pass moves on. */
#include "regions/cutting.h"

/* With more slabs, too few would have a slot to pay for the smaller copies. */
enum { MOST_SLABS = 16 * MOST_SLOTS };

/* The box's part that has one index of each axis outside the slabs' own. */
static int64_t first_row(const holding *held, const region_box *box, int64_t run, box_piece *piece)
{
    const view *whole = &held->place.placement.view;
    const axis_order order = clf_order_of(&whole->shape, whole->strides);
    int64_t row = box->whole_start[held->slabs.axis];
    bool is_outside = false;
    for (int i = whole->shape.rank - 1; i >= 0; i--) {
        const int axis = order.axes[i];
        if (is_outside) {
            piece->start[axis] = run % box->shape.dims[axis];
            piece->shape.dims[axis] = 1;
            run /= box->shape.dims[axis];
            row += (box->whole_start[axis] + piece->start[axis]) * whole->strides[axis] /
                   whole->strides[held->slabs.axis];
        }
        is_outside |= axis == held->slabs.axis;
    }
    return row;
}

bool clf_next_piece(const holding *held, const region_box *box, box_piece *piece)
{
    const slab_list *slabs = &held->slabs;
    const int64_t before = piece->elements_so_far, length = box->shape.dims[slabs->axis],
                  rows_before = piece->rows_so_far;
    if (before == clf_shape_count(&box->shape))
        return false;
    *piece = (box_piece){.shape = box->shape, .slot = NO_SLOT};
    if (slabs->count) {
        const int64_t done = rows_before % length,
                      start = first_row(held, box, rows_before / length, piece);
        int last = piece->slab = (int)((start + done) / slabs->rows);
        piece->slot = slabs->slots[last];
        while (piece->slot == NO_SLOT && last + 1 < slabs->count &&
               slabs->slots[last + 1] == NO_SLOT)
            last++;
        piece->start[slabs->axis] = done;
        piece->shape.dims[slabs->axis] = min64((last + 1) * slabs->rows - start, length) - done;
        piece->shape.changing |= AXIS(slabs->axis);
        piece->rows_so_far = rows_before + piece->shape.dims[slabs->axis];
    }
    piece->elements_so_far = before + clf_shape_count(&piece->shape);
    return true;
}

/* Along the outermost axis of which a slot holds one index. */
static void cut_slabs(cutting *work, holding *held)
{
    const view *whole = &held->place.placement.view;
    const axis_order order = clf_order_of(&whole->shape, whole->strides);
    const int64_t fitting = work->out->slot_bytes / dtype_bytes(whole->dtype),
                  elements = clf_shape_count(&whole->shape);
    for (int i = 0; i < whole->shape.rank && elements; i++) {
        const int axis = order.axes[i];
        if (whole->shape.dims[axis] == 1 || whole->strides[axis] > fitting)
            continue;
        const int64_t rows = fitting / whole->strides[axis],
                      count = ceil_div(elements / whole->strides[axis], rows);
        if (count > MOST_SLABS)
            return;
        held->slabs = (slab_list){axis, rows, (int)count, ARENA_NEW(&work->out->pool, int, count)};
        CUTTING_NEED(work, held->slabs.slots);
        return;
    }
}

/* In a run's moments: each region has one for its reads, and then one for its writes. */
typedef struct slab_life {
    int64_t first, last;
} slab_life;

static void note_port(const region_plan *plan, const region_pass *pass, const region_port *port,
                      int64_t start, slab_life *lives)
{
    for (int64_t region = 0; region < clf_count_regions(pass); region++) {
        const int64_t moment = start + 2 * region + (port->kind == PORT_WRITE);
        region_box box;
        if (!clf_region_box(plan, pass, port, region, &box))
            continue;
        for (box_piece piece = {0}; clf_next_piece(&plan->holdings[port->whole], &box, &piece);) {
            slab_life *life = &lives[piece.slab];
            *life = (slab_life){life->first ? life->first : moment, max64(life->last, moment)};
        }
    }
}

static void find_lives(const region_plan *plan, clf_value value, slab_life *lives)
{
    int64_t start = 1;
    for (const region_pass *pass = plan->passes; pass < plan->passes + plan->pass_count;
         start += 2 * clf_count_regions(pass++))
        for (const region_port *port = pass->ports; port < pass->ports + pass->port_count; port++)
            if (port->whole == value && port->kind != PORT_GATHER)
                note_port(plan, pass, port, start, lives);
}

typedef struct slot_table {
    int64_t last_used[MOST_SLOTS];
    int usable;
} slot_table;

/* Those with slots are spread evenly, so that the others travel while the device works. */
static int deal_slots(slot_table *table, const slab_life *lives, int wanted, slab_list *slabs)
{
    int dealt = 0;
    for (int i = 0; i < slabs->count; i++) {
        int slot = dealt * slabs->count < (i + 1) * wanted ? table->usable - 1 : NO_SLOT;
        while (slot > NO_SLOT && table->last_used[slot] >= lives[i].first)
            slot--;
        slabs->slots[i] = slot;
        if (slot == NO_SLOT)
            continue;
        table->last_used[slot] = lives[i].last;
        dealt++;
    }
    return dealt;
}

static void give_slots(cutting *work, clf_value value, slot_table *table)
{
    const region_plan *plan = work->out;
    holding *held = &plan->holdings[value];
    cut_slabs(work, held);
    if (!held->slabs.count)
        return;
    int64_t top = 0;
    for (const region_pass *pass = plan->passes + held->first; pass <= plan->passes + held->last;
         pass++)
        top = max64(top, pass->heap_offset + pass->own_bytes);
    table->usable =
        (int)min64(plan->outer_slots + (plan->heap_bytes - top) / plan->slot_bytes, MOST_SLOTS);
    slab_life *lives = ARENA_NEW(&work->pool, slab_life, held->slabs.count);
    find_lives(plan, value, lives);
    slot_table trial = *table;
    const int most = deal_slots(&trial, lives, held->slabs.count, &held->slabs);
    if (!deal_slots(table, lives, most, &held->slabs))
        held->slabs = (slab_list){0};
}

int64_t clf_assign_slots(cutting *work, int64_t room)
{
    region_plan *plan = work->out;
    plan->slot_bytes =
        min64(room / MOST_SLOTS, work->options->limits.max_alloc) / HEAP_ALIGNMENT * HEAP_ALIGNMENT;
    if (!plan->slot_bytes)
        return 0;
    plan->outer_slots = (int)min64((room - plan->heap_bytes) / plan->slot_bytes, MOST_SLOTS);
    slot_table table = {0};
    for (int pass = 0; pass < plan->pass_count; pass++)
        for (clf_value value = 1; value < work->graph->value_count; value++) {
            const holding *held = &plan->holdings[value];
            if (held->is_held && held->place.on_host && held->first == pass)
                give_slots(work, value, &table);
        }
    int64_t bytes = 0;
    for (int slot = 0; slot < plan->outer_slots; slot++)
        bytes += table.last_used[slot] ? plan->slot_bytes : 0;
    return bytes;
}
