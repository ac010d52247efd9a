/* What an op's lowering calls to add kernels to a schedule.
 *
 * A failure, or want of memory in any of its arenas, jumps straight back to clf_plan_schedule. So
 * planning has no error paths, and must hold nothing that is not in those arenas. */
#pragma once

#include "stage/schedule.h"
#include "stage/stage.h"

enum { MEMO_BUCKETS = 256 };

typedef struct builder {
    schedule *out;
    const plan_options *options;
    const device_limits *limits;
    arena pool, source_pool; /* These last until the op ends, and while a source is written. */
    jmp_buf escape;
    struct memo *memos[MEMO_BUCKETS];
    clf_status status;
    clf_error *error;
    const char *op_name;
    bool constant; /* The op reads only constants, so it runs once. */
    /* A stage could not write the op's target: its images, or its many operands. The op is then
     * lowered again, into scratch, and a map finishes the work. */
    bool target_refused;
    bool in_place; /* The target overwrites one of its own operands. */
    /* Unless 0, the op has two products of at most this many rows, which share its programs. */
    int64_t shared_rows;
    bool sizes_change; /* The graph has a changing axis. */
    /* It has none, and is a whole model, so its kernels need not serve other row counts. */
    bool has_final_sizes;
    arena files; /* From options->templates_dir. It has no escape, since they are open meanwhile. */
} builder;

#define BUILD_TRY(build, call) \
    (((build)->status = (call)) == CLF_OK ? (void)0 : longjmp((build)->escape, 1))
#define BUILD_FAIL(build, failure, ...) BUILD_TRY(build, FAIL((build)->error, failure, __VA_ARGS__))

/* In the op's pool: zeroed items, a copy of some, and formatted text. */
#define BUILD_NEW(build, type, count) ARENA_NEW(&(build)->pool, type, count)
#define BUILD_COPY(build, items, count) \
    clf_arena_copy(&(build)->pool, (items), (size_t)(count), sizeof *(items))
#define BUILD_NAME(build, ...) clf_arena_format(&(build)->pool, __VA_ARGS__)
/* Appends to one of the schedule's arrays, such as `launches` with `launch_count`. */
#define BUILD_PUSH(build, items, count, ...) \
    (void)ARENA_PUSH(&(build)->out->pool, (build)->out->items, (build)->out->count, __VA_ARGS__)

/* Memory for an answer that is slow to find. It starts zeroed, and is the same for the same key
 * until planning ends. */
void *clf_build_memo(builder *build, hash128 key, size_t size);
/* For such keys. Of a view, all counts but which store it has, and where in that it starts. */
void clf_hash_view(hasher *state, const builder *build, const view *in);
void clf_hash_step(hasher *state, const epilogue_step *step);
/* A new dense array in buffers. Its contents last until the op ends. */
view clf_build_scratch(builder *build, const shape *dims, clf_dtype dtype, axis_order order);
/* Scratch that is filled once if `source` is constant. No decoded copy of blocks is kept. */
view clf_build_scratch_for(builder *build, const view *source, const shape *dims, clf_dtype dtype,
                           axis_order order);
/* The same, with the shape and the order of `source`. */
view clf_build_scratch_like(builder *build, const view *source, clf_dtype dtype);
/* An i64 operand that takes no memory, in which each element is its own index along `axis`. */
view clf_build_indices(builder *build, const shape *dims, int axis);
/* Scratch that a target fills only once. */
view clf_build_constant_scratch(builder *build, const shape *dims, clf_dtype dtype);
/* Row-major f32 scratch that starts as zeros, and keeps what steps write to it. It counts as
 * constant, so a step can write it only as an operand. */
view clf_build_state(builder *build, const shape *dims);
/* Appends a store, and returns `layout` as a view of it. */
view clf_build_add_store(builder *build, const store *added, const view *layout);
const store *clf_build_store(const builder *build, const view *in);
/* Whether the view lies in a single buffer. */
bool clf_build_is_plain(const builder *build, const view *in);
/* The most elements, a power of two up to 16, that divide the view's offset and all its strides but
 * that of its unit axis. */
int clf_build_alignment(const builder *build, const view *in);

/* Its source must last. Gives its index, old or new. */
int clf_build_add_program(builder *build, const program_source *added);

/* How far a schedule had got, so that what follows can be undone. */
typedef struct build_mark {
    int programs, stores, launches, choices;
} build_mark;
build_mark clf_build_mark(const builder *build);
void clf_build_undo(builder *build, build_mark mark);

/* One way to do a piece of work, with an estimate of its time in any unit. */
typedef struct candidate {
    choice_name name;
    double cost;
} candidate;
candidate clf_candidate_named(double cost, const char *name_format, ...) PRINTF_LIKE(2);
/* The index of the candidate that tuning chose for `key`, or else of the cheapest. */
int clf_build_choose(builder *build, hash128 key, const candidate *candidates, int count);

/* A target that only stores. */
const target *clf_into(builder *build, const view *out);
/* Puts a map before the target's own. In `formula`, the name `acc` is the kernel's value, or
 * `integer_acc` if that is a long; the other names, by first appearance, are `operands`, which are
 * broadcast. */
target clf_target_prepend(builder *build, const target *in, const char *formula,
                          const view *operands);
target clf_target_permute(builder *build, const target *in, const int *perm);
target clf_target_slice(builder *build, const target *in, int axis, int64_t start, int64_t count,
                        int64_t step);
/* As clf_view_reshape, for all of the target's views. */
bool clf_target_reshape(builder *build, const target *in, const shape *dims, target *out);
/* The axis along which the result is best written in vectors; 0 for rank 0. */
int clf_target_lane_axis(const builder *build, const target *in);
/* Whether each of its views is a scalar, or lies in a single buffer. */
bool clf_target_is_plain(const builder *build, const target *in);
bool clf_target_has_images(const builder *build, const target *in);

/* Starts a stage over the target's shape, with one lane and one work-item an element. A rank-0
 * target becomes [1]. */
void clf_stage_start(builder *build, stage *kernel, const char *template_name,
                     const target *result);
/* Appends a summed axis, and returns its index in the space. */
int clf_stage_sum_axis(stage *kernel, int64_t size);
/* Adds an operand whose reach is all of it. */
stage_operand *clf_stage_operand(stage *kernel, const char *name, const view *in);
/* Adds an operand with a reach for each of its axes. */
stage_operand *clf_stage_reached_operand(stage *kernel, const char *name, const view *in,
                                         const reach *reaches);
/* Adds an operand whose axis i follows axis i of the space, or is broadcast if its size is 1. */
stage_operand *clf_stage_aligned_operand(stage *kernel, const char *name, const view *in);
/* Sets the lanes and lane axis, and the block along it, to `lanes` on the target's lane axis. */
void clf_stage_vectorise(const builder *build, stage *kernel, int lanes);
/* Gives a work-item several vectors along the lane axis, by NEXT_VECTOR, so that they share its
 * index arithmetic. It keeps one, unless that axis is long and fixed, and all is
 * in single buffers. */
void clf_stage_sweep_lanes(const builder *build, stage *kernel);
/* Orders a vectorised stage for an operand that is contiguous along `axis`, so that neighbouring
 * work-items both read and write neighbouring memory. Its template starts with LOCATE_VECTOR. */
void clf_stage_read_across(const builder *build, stage *kernel, int axis);
void clf_stage_define(stage *kernel, const char *name, int64_t number);
/* Defines owner_name. */
void clf_stage_define_for(stage *kernel, const char *owner, const char *name, int64_t number);
/* Defines name_index. */
void clf_stage_define_at(stage *kernel, const char *name, int index, int64_t number);
/* For a template's #for. */
void clf_stage_define_list(stage *kernel, const char *name, const int *numbers, int count);
void clf_stage_define_float(stage *kernel, const char *name, double number);
void clf_stage_define_long(stage *kernel, const char *name, int64_t number);
/* A kernel argument of type `idx`, for a number that should stay out of the source. */
void clf_stage_parameter(stage *kernel, const char *name, int64_t number);
/* A parameter if the number changes with a size, and else a constant. */
void clf_stage_number(stage *kernel, const char *name, int64_t number, bool changes);

/* The kernel's function that makes a float, or a long, a value of that type; or "". */
const char *clf_conversion(bool from_integer, clf_dtype to);
/* Defines PROLOGUE: statements that set the `vec x` to a formula of x0, x1 and so on. */
void clf_stage_prologue(builder *build, stage *kernel, const expr *formula);

/* Cuts the stage into launches and appends them; an empty result adds none. Returns false, having
 * added nothing, if even the smallest box needs more tiles or arguments than a launch can take. */
bool clf_stage_try(builder *build, stage *kernel);
/* As clf_stage_try, but where that returns false it copies the operands to buffers, with the axes
 * that are read whole innermost; and fails if that is not enough. */
void clf_stage_add(builder *build, stage *kernel);

/* Writes the target's own maps of the value 0, in as many launches as their operands need. */
void clf_build_epilogue(builder *build, const target *result);
/* Writes `in`, broadcast and converted, to the target. A quantised one takes only its own type. */
void clf_build_copy(builder *build, const view *in, const target *result);
/* Writes an expression of `operands`, given by first appearance, to the target. */
void clf_build_map(builder *build, const char *formula, const view *operands, const target *result);
/* The same for a parsed expression of floats, whose operands have the shape of `out`. */
void clf_build_formula(builder *build, const expr *formula, const view *operands, const view *out);
/* `in` under a new shape: a view, or else a dense copy. */
view clf_build_reshape(builder *build, const view *in, const shape *dims);
