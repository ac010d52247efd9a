#include "support/sweep.h"

#include <math.h>
#include <stdlib.h>

void sweep(uint64_t salt, int count, void (*describe)(sweep_case *current))
{
    static const clf_dtype dtypes[] = {CLF_F32, CLF_F32, CLF_F16, CLF_BF16};
    const char *rounds = getenv("CLFUSE_TEST_ROUNDS");
    for (int i = 0; i < count * (rounds ? strtol(rounds, NULL, 10) : 1); i++) {
        sweep_case current = {random_start(salt * 1000 + (uint64_t)i), i, new_graph(),
                              .like = {.size = sizeof current.like}};
        current.like.dtype = dtypes[random_integer(&current.random, 0, 3)];
        current.like.storage = random_integer(&current.random, 0, 2) ? CLF_BUFFER : CLF_IMAGE;
        current.context = test_context((context_kind)((salt + (uint64_t)i) % CONTEXT_KINDS));
        describe(&current);
        clf_graph_release(current.graph);
    }
}

void sweep_shape(sweep_case *current, int least_rank, int most_rank, int64_t most)
{
    random_source *random = &current->random;
    clf_tensor_params *like = &current->like;
    like->rank = (int)random_integer(random, least_rank, most_rank);
    double shares[CLF_MAX_RANK] = {0}, total = random_real(random, 0, 0.3);
    for (int i = 0; i < like->rank; i++)
        total += shares[i] = random_real(random, 0.05, 1);
    for (int i = 0; i < like->rank; i++) {
        like->shape[i] = (int64_t)pow((double)most, shares[i] / total);
        if (like->shape[i] > 8 && random_integer(random, 0, 1))
            like->shape[i] -= like->shape[i] % 8;
    }
    like->layout = like->rank == 4 && random_integer(random, 0, 1) ? CLF_NHWC : CLF_LAYOUT_AUTO;
}

void sweep_compare(sweep_case *current, clf_value result)
{
    random_source *random = &current->random;
    if (result && random_integer(random, 0, 1)) {
        clf_tensor_params params = {.size = sizeof params};
        ASSERT_OK(clf_graph_describe(current->graph, result, &params, &error));
        const clf_value other = add_input(current->graph, &params);
        ADD_MAP(current->graph, "result * (other + 2)", result, other);
    }
    COMPARE(current->graph, .context = current->context, .twice = true, .fills = &current->fill,
            .fill_count = current->fill.value != 0, .seed = (uint64_t)current->number,
            .views = random_integer(random, 0, 2) == 0);
}
