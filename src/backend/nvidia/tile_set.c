/* The few kernels that between them serve a product best, whatever its count of rows. Keeping to
 * them keeps programs few. */
#include "backend/nvidia/wgmma.h"

#include <math.h>

/* Powers of two are met most, so they count for more. */
static const int64_t probes[] = {16,   64,   128,  192,  256,  320,  384,  512,  640,   768,
                                 1024, 1152, 1536, 2048, 2560, 3072, 4096, 8192, 16384, 65536};
enum { PROBES = COUNT_OF(probes), ROUND_WEIGHT = 3, PASSES = 3 };
#define LAUNCH_CYCLES 4000.0
#define WORST_LOSS 1e6

/* What each kernel loses to the best at each probe. One large loss outweighs many small ones. */
typedef struct losses {
    double of[MOST_SET_KERNELS][PROBES];
    int kernel_count;
} losses;

static void measure(kernel_cycles *cycles, const void *context, losses *table)
{
    for (int probe = 0; probe < PROBES; probe++) {
        double each[MOST_SET_KERNELS], best = INFINITY;
        cycles(context, probes[probe], each);
        for (int i = 0; i < table->kernel_count; i++) {
            each[i] += LAUNCH_CYCLES;
            best = fmin(best, each[i]);
        }
        const double weight = probes[probe] == floor_pow2(probes[probe]) ? ROUND_WEIGHT : 1;
        for (int i = 0; i < table->kernel_count; i++)
            table->of[i][probe] = weight * fmin(pow(each[i] / best, 3), WORST_LOSS);
    }
}

static int best_addition(const losses *table, uint64_t set)
{
    double so_far[PROBES], least = INFINITY;
    for (int probe = 0; probe < PROBES; probe++) {
        so_far[probe] = INFINITY;
        for (int i = 0; i < table->kernel_count; i++)
            if (set >> i & 1)
                so_far[probe] = fmin(so_far[probe], table->of[i][probe]);
    }
    int best = 0;
    for (int i = 0; i < table->kernel_count; i++) {
        double total = 0;
        for (int probe = 0; probe < PROBES; probe++)
            total += fmin(so_far[probe], table->of[i][probe]);
        if (total < least && !(set >> i & 1)) {
            least = total;
            best = i;
        }
    }
    return best;
}

/* Fills the places one by one, and then reconsiders each beside the others. */
uint64_t clf_choose_tile_set(kernel_cycles *cycles, const void *context, int kernel_count,
                             int places)
{
    losses table = {.kernel_count = kernel_count};
    measure(cycles, context, &table);
    uint64_t set = 0, taken[MOST_SET_KERNELS] = {0};
    for (int turn = 0; turn < PASSES * places; turn++) {
        uint64_t *place = &taken[turn % places];
        set &= ~*place;
        *place = UINT64_C(1) << best_addition(&table, set);
        set |= *place;
    }
    return set;
}
