/* The state of one run of the planner. Private to plan/. */
#pragma once

#include "lower/lower.h"
#include "plan/fusion.h"
#include "plan/planner.h"
#include "stage/builder.h"

/* Of a value that a group norm reads. */
typedef struct norm_statistics {
    int64_t groups; /* Of the first such norm, or 0. */
    view *partials;
    bool gathered;
} norm_statistics;

typedef struct replacement {
    clf_value root;    /* The value that it may be a view of, or itself. */
    clf_value updates; /* An input that takes it, or 0. */
    int reads_left;    /* Of a root and its views, by the groups still to run and by updates. */
    bool is_updated;   /* An input, already. */
} replacement;

/* What plan/siblings.c and plan/decoding.c know of a value. */
typedef struct op_family {
    /* As the result of a product or a scatter: */
    int *siblings[MOST_SIBLINGS]; /* The nodes that its launch computes too. */
    int sibling_count;
    bool is_adopted; /* It is such a one itself. */
    /* As the rows of products: */
    int product_readers;
    const fused_group *latest_reader; /* Until the groups start to run. */
    /* It is an RMS norm, a rope or a map that is never stored: its readers compute it from its
     * operands. */
    bool is_late;
    int late_reads; /* By those that have run. */
} op_family;

/* What plan/joins.c knows of a value. */
typedef struct join {
    const graph_node *concat; /* Unless NULL, it is stored in that one's array, */
    int64_t start;            /* from this place on its axis. */
    bool has_array;           /* As the result of a concat: */
    view array;
    clf_value reshaped_output; /* Unless 0, it could be stored where that lies, */
    bool is_written;           /* and for that output, that it was. */
} join;

enum { MOST_REPEATED_STORES = 32 };

typedef struct lowered_group {
    build_mark begin, end;
    int stores[MOST_REPEATED_STORES], store_count; /* Those that it was given. */
} lowered_group;

typedef struct planning {
    const clf_graph *graph;
    const boundary *boundaries;
    arena pool; /* Lasts until planning ends. */
    fusion fused;
    builder build;
    device_limits limits;        /* The builder's: the options', but for a refused work-group. */
    view **bound;                /* By value: the tensor of an input or output, or else NULL. */
    norm_statistics *statistics; /* By value. */
    op_family *families;         /* By value. */
    const op_extras *extras;     /* Of the present group, or NULL. */
    join *joins;                 /* By value. */
    replacement *replacements;   /* By value. */
} planning;

static inline const graph_node *head_of(const planning *work, const fused_group *group)
{
    return &work->graph->nodes[group->nodes[0]];
}

/* Adds a store for a placed tensor. `value` is 0 for one that the schedule owns. */
view clf_planning_add_tensor(planning *work, const placement *placed, clf_value value,
                             bool constant);
/* Gives a result that is not stored in a bound tensor a store, in the layout that suits `producer`.
 */
view clf_planning_place(planning *work, clf_value value, const graph_node *producer, bool constant);
/* The node that alone reads the value, if it reads it once and is an `op`; or else NULL. */
const graph_node *clf_planning_only_reader(const planning *work, clf_value value, op_id op);
/* The product of an upsample's scales, or 0 unless they are whole. */
int64_t clf_count_phases(const shape *from, const shape *to);
/* Whether the value is an upsample or a late op that is never stored, since its readers
 * take the operand. */
bool clf_planning_is_folded(const planning *work, clf_value value);
/* What a reader of the value reads: the value itself, or the operand of a folded one. */
const view *clf_planning_operand(const planning *work, clf_value value);

void clf_planning_find_joins(planning *work);
/* The value's place among the operands of a concat, if it has one. `order` is the one it prefers.
 */
bool clf_planning_joined_part(planning *work, clf_value value, axis_order order, view *part);
/* Its place in the tensor of an output that only reshapes it. */
bool clf_planning_reshaped_output(planning *work, clf_value value, axis_order order, view *place);
/* Whether all of a concat's operands lie side by side, as `whole`. */
bool clf_planning_is_joined(const planning *work, const graph_node *concat, view *whole);

/* Whether the group has no maps, and its result is neither an output nor an update. */
bool clf_planning_is_only_stored(const planning *work, const fused_group *group);
void clf_planning_adopt(planning *work, const fused_group *leader, const fused_group *sibling);
void clf_planning_find_families(planning *work);
/* How many operands of the group's nodes are this value. */
int clf_planning_reads_by(const planning *work, const fused_group *group, clf_value value);
/* What the node's launch takes on, or NULL. It gives the siblings their stores. */
const op_extras *clf_planning_gather_extras(planning *work, const graph_node *node);

void clf_planning_find_prologues(planning *work);
/* As clf_planning_gather_extras, for a conv. */
const op_extras *clf_planning_conv_extras(planning *work, const graph_node *conv);

void clf_planning_find_decoding(planning *work);
/* The node that gives the value, if that is late; or else NULL. */
const graph_node *clf_planning_late_op(const planning *work, clf_value value);
/* As clf_planning_gather_extras, for a scatter or an attention. */
const op_extras *clf_planning_decoding_extras(planning *work, const graph_node *node);

void clf_planning_find_norms(planning *work);
/* Room for the partial sums of a group's stored `result`, or NULL. `node` heads the group. The
 * caller undoes what was added unless it keeps them. */
const view *clf_planning_ask_partials(planning *work, const graph_node *node, clf_value result);
/* Whether all the launches since the mark that write the result fill them. */
bool clf_planning_keep_partials(planning *work, clf_value result, build_mark since);
/* What a conv left for this node, or NULL. */
const view *clf_planning_partials_for(const planning *work, const graph_node *node);

clf_status clf_check_overwrites(const clf_graph *graph, const boundary *boundaries,
                                clf_error *error);
void clf_planning_find_updates(planning *work);
void clf_planning_count_reads(planning *work);
void clf_planning_note_reads(planning *work, const fused_group *group);
/* Whether the group should run last, so that an update of its own can be written in place. */
bool clf_planning_should_wait(const planning *work, const fused_group *group);
/* Whether the group can write the result over the input. If so, the caller must. */
bool clf_planning_overwrite(planning *work, const fused_group *group, clf_value result,
                            clf_value input);
/* The same for the input that the result updates, if any, whose tensor goes in `stored`. */
bool clf_planning_update_in_place(planning *work, const fused_group *group, clf_value result,
                                  view *stored);
/* Copies what could not be written in place. */
void clf_planning_end_step(planning *work);

/* Adds the launches of an earlier group that this one repeats, and gives NULL. If there is none,
 * the caller lowers the group and sets `end`. Its inputs, views and extras are at most
 * MOST_REPEATED_STORES. */
lowered_group *clf_planning_find_repeat(planning *work, const graph_node *node,
                                        const target *results);
/* If the driver has refused a program that was added since the mark, undoes all since then, lowers
 * the work-group limit until the group ends, and returns true. */
bool clf_planning_undo_refused(planning *work, build_mark since);
/* Stores the group's results and adds its launches. */
void clf_planning_run_group(planning *work, const fused_group *group);
void clf_planning_end_group(planning *work, const fused_group *group, clf_value result,
                            int first_launch);
void clf_planning_find_packs(planning *work);
/* Gives the schedule's own stores their memory objects. */
void clf_planning_assign_memory(planning *work);
void clf_planning_find_chains(planning *work);
