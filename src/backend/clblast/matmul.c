/* Which products GEMM can take. */
#include "backend/clblast/clblast.h"

/* Describes `in`, broadcast to the batches of `result`. False if GEMM cannot take it. */
static bool describe(const builder *build, const view *in, const shape *result, int64_t batches,
                     gemm_matrix *out)
{
    const tiling *tiles = &clf_build_store(build, in)->tiling;
    shape stretched = *result;
    const int64_t rows = stretched.dims[result->rank - 2] = in->shape.dims[in->shape.rank - 2];
    const int64_t columns = stretched.dims[result->rank - 1] = in->shape.dims[in->shape.rank - 1];
    view stack = clf_view_broadcast(in, &stretched);
    if (in->dtype != CLF_F32 || !clf_build_is_plain(build, in) || tiles->misaligned ||
        tiles->elements > MAX_GEMM_ELEMENTS ||
        !clf_view_reshape(&stack, &SHAPE(batches, rows, columns), &stack))
        return false;
    const bool by_columns = columns > 1 && stack.strides[2] != 1;
    const int along = by_columns ? 1 : 2, across = 3 - along;
    const int64_t line = stack.shape.dims[along];
    *out = (gemm_matrix){by_columns, stack.shape.dims[across] > 1 ? stack.strides[across] : line,
                         batches > 1 ? stack.strides[0] : 0};
    return (line == 1 || stack.strides[along] == 1) && out->leading >= line;
}

/* Tuning records hold this hash, so what it covers is part of their format. CLBlast changes kernels
 * with the sizes, so they are exact. */
static hash128 key_of(const builder *build, const gemm_shape *gemm)
{
    const gemm_matrix *in = gemm->matrices;
    const int64_t facts[] = {
        gemm->m,          gemm->n,          gemm->k,          gemm->batches,
        in[0].by_columns, in[1].by_columns, in[2].by_columns, build->options->math};
    return clf_hash(facts, sizeof facts);
}

static bool is_chosen(builder *build, const gemm_shape *gemm)
{
    static const candidate both[] = {{{OWN_KERNEL_NAME}, 0}, {{CLBLAST_NAME}, 1}};
    const plan_options *options = build->options;
    /* A trial by rank is about the library's own kernels. */
    const int first = options->library_forced, count = first || options->trial ? 1 : 2;
    return first + clf_build_choose(build, key_of(build, gemm), both + first, count);
}

static void add_launch(builder *build, const gemm_shape *gemm, const view *const *views)
{
    schedule *out = build->out;
    launch_argument arguments[2 * GEMM_MATRICES], *next = arguments;
    double elements = 0;
    for (int i = 0; i < GEMM_MATRICES; i++) {
        *next++ =
            (launch_argument){.kind = ARGUMENT_TILE, .store = views[i]->store, .written = i == 2};
        *next++ =
            (launch_argument){ARGUMENT_OFFSET, views[i]->store, 8, .number = views[i]->offset};
        elements += (double)clf_shape_count(&views[i]->shape);
    }
    const launch added = {
        .program = clf_build_add_program(build, &(program_source){.source = "// CLBlast's GEMM\n"}),
        .library = &clf_backend_clblast,
        .call = clf_arena_copy(&out->pool, gemm, 1, sizeof *gemm),
        .arguments = clf_arena_copy(&out->pool, arguments, COUNT_OF(arguments), sizeof *arguments),
        .argument_count = COUNT_OF(arguments),
        .label = "matmul " CLBLAST_NAME,
        .flops = 2 * (double)clf_shape_count(&views[2]->shape) * (double)gemm->k,
        .bytes = elements * sizeof(float)};
    BUILD_PUSH(build, launches, launch_count, added);
}

bool clf_clblast_matmul(builder *build, const view *a, const view *b, const target *result)
{
    const shape *dims = &result->shape;
    const int64_t count = clf_shape_count(dims);
    if (result->step_count > 1 || !count || !clf_shape_count(&a->shape))
        return false;
    const view *const views[GEMM_MATRICES] = {a, b, &result->views[0]};
    gemm_shape gemm = {.m = dims->dims[dims->rank - 2],
                       .n = dims->dims[dims->rank - 1],
                       .k = a->shape.dims[a->shape.rank - 1]};
    gemm.batches = count / gemm.m / gemm.n;
    for (int i = 0; i < GEMM_MATRICES; i++)
        if (!describe(build, views[i], dims, gemm.batches, &gemm.matrices[i]))
            return false;
    if (!is_chosen(build, &gemm))
        return false;
    add_launch(build, &gemm, views);
    return true;
}
