// A product of few rows, whose speed is that of reading b once.
#constants ROWS      // At most.
#constants SHARES    // Work-items that divide a column's sum, and add their parts in local memory.
#constants IN_FLIGHT // A work-item's loads of b.
#chains
//PREFIX
#include "product/space.cl"

#define ACROSS (GROUP_SIZE / SHARES)
#define STEP (b_ALONG_SUM ? b_RUN : 1)
// Where there is a barrier, PoCL 3.1's compiler walks every path through loads that branch.
#if IS_CPU && SHARES > 1
#define TURNS _Pragma("nounroll")
#define IN_TURN TURNS
#else
#define TURNS
#define IN_TURN UNROLL
#endif

INLINE vec add_lanes(b_run sum)
{
#if b_ALONG_SUM
    float lanes[b_RUN], total = 0.0f;
    vstore${b_RUN}(sum, 0, lanes);
    UNROLL for (int lane = 0; lane < b_RUN; lane++)
        total += lanes[lane];
    return total;
#else
    return sum;
#endif
}

typedef struct {
    vec parts[GROUP_SIZE];
} local_memory;

KERNEL product(
//ARGS
)
{
#if SHARES > 1
    LOCAL_MEMORY(own);
    local vec *const parts = own->parts;
#endif
    const int id = get_local_id(0), apart = b_ALONG_SUM ? 1 : ACROSS;
    const int share = id / apart % SHARES, across = b_ALONG_SUM ? id / SHARES : id % ACROSS;
    idx at[RANK] = {0}, first_row, column;
    place_block(PASS, get_group_id(0), ROWS, ACROSS * LANES, at, &first_row, &column);
    column += across * LANES;
    const cursor b_column = b_line(PASS, at, column);
    cursor a_rows[ROWS];
    b_run sums[ROWS];
    UNROLL for (int i = 0; i < ROWS; i++) {
        a_rows[i] = a_line(PASS, at, first_row + i);
        sums[i] = 0.0f;
    }
    TURNS for (idx first = SUM_BEGIN(at); first < SUM_END(at); first += IN_FLIGHT * SHARES * STEP) {
        b_run b[IN_FLIGHT];
        UNROLL for (int j = 0; j < IN_FLIGHT; j++)
            b[j] = b_fetch(PASS, b_column, b_sum(PASS, first + (j * SHARES + share) * STEP));
        IN_TURN for (int j = 0; j < IN_FLIGHT; j++) {
            const cursor a_term = a_sum(PASS, first + (j * SHARES + share) * STEP);
            UNROLL for (int i = 0; i < ROWS; i++)
                sums[i] += a_fetch(PASS, a_rows[i], a_term) * b[j];
        }
    }
    UNROLL_LANES for (int i = 0; i < ROWS; i++) {
        vec value = add_lanes(sums[i]);
#if SHARES > 1
        parts[id] = value;
        for (int left = SHARES / 2; left > 0; left /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (share < left)
                parts[id] += parts[id + left * apart];
        }
        value = parts[id];
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        if (share == 0 && place_ROW(PASS, first_row + i, at) > 0 &&
            place_COLUMN(PASS, column, at) > 0 && carry(PASS, at, &value)) {
            //BINOP
            STORE(at, value);
        }
    }
}
