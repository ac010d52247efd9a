// The product core for any GPU. A work-group multiplies tiles in local memory, while it fetches the
// next into registers.
#constants ITEM_ROWS // Of the results that a work-item sums, in squares of 4 x 4.
//PREFIX
#include "product/space.cl"
#include "product/share.cl" a b

#define ITEMS_DOWN (a_TILE / ITEM_ROWS)
#define ITEMS_ACROSS (GROUP_SIZE / ITEMS_DOWN)
#define ITEM_COLUMNS (b_TILE / ITEMS_ACROSS)

#for x in a b
// In float4s. The spare one spreads a transposing store over the banks.
#define ${x}_PITCH (${x}_TILE / 4 + ${x}_ALONG_SUM)

INLINE void ${x}_keep_share(const ${x}_run *held, local float4 *tile)
{
    UNROLL for (int i = 0; i < ${x}_SHARE; i++) {
        if (!${x}_IS_MINE(i))
            continue;
        float lanes[${x}_RUN];
        vstore${${x}_RUN}(held[i], 0, lanes);
        local float *place = (local float *)tile + ${x}_MY_DEPTH(i) * 4 * ${x}_PITCH + ${x}_MY_LINE(i);
#if ${x}_ALONG_SUM || ${x}_RUN == 1
        UNROLL for (int lane = 0; lane < ${x}_RUN; lane++)
            place[lane * 4 * ${x}_PITCH] = lanes[lane];
#else
        UNROLL for (int quad = 0; quad < ${x}_RUN / 4; quad++)
            ((local float4 *)place)[quad] = vload4(quad, lanes);
#endif
    }
}
#endfor

INLINE void multiply(local const float4 *a_tile, local const float4 *b_tile,
                     float4 sums[ITEM_ROWS][ITEM_COLUMNS / 4])
{
    UNROLL for (int k = 0; k < TILE_DEPTH; k++) {
        float4 b[ITEM_COLUMNS / 4];
        UNROLL for (int j = 0; j < ITEM_COLUMNS / 4; j++)
            b[j] = b_tile[k * b_PITCH + j * ITEMS_ACROSS];
        UNROLL for (int i = 0; i < ITEM_ROWS / 4; i++) {
            const float4 a = a_tile[k * a_PITCH + i * ITEMS_DOWN];
            UNROLL for (int j = 0; j < ITEM_COLUMNS / 4; j++) {
                sums[4 * i][j] += a.x * b[j];
                sums[4 * i + 1][j] += a.y * b[j];
                sums[4 * i + 2][j] += a.z * b[j];
                sums[4 * i + 3][j] += a.w * b[j];
            }
        }
    }
}

KERNEL product(
//ARGS
)
{
    local float4 a_tiles[2][TILE_DEPTH * a_PITCH], b_tiles[2][TILE_DEPTH * b_PITCH];
    idx at[RANK] = {0}, first_row, first_column;
    place_block(PASS, get_group_id(0), a_TILE, b_TILE, at, &first_row, &first_column);
    cursor a_lines[a_SHARE], b_lines[b_SHARE];
    a_find_lines(PASS, at, first_row, a_lines);
    b_find_lines(PASS, at, first_column, b_lines);

    // 32 neighbouring work-items cover 4 x 8 squares, which reads local memory least.
    const int id = get_local_id(0), strip = min(ITEMS_ACROSS, 8);
    const int down = id / strip % ITEMS_DOWN, across = id / strip / ITEMS_DOWN * strip + id % strip;
    float4 sums[ITEM_ROWS][ITEM_COLUMNS / 4] = {0};
    a_run a_held[a_SHARE];
    b_run b_held[b_SHARE];
    const idx begin = SUM_BEGIN(at), end = SUM_END(at);
    a_fetch_share(PASS, a_lines, begin, a_held);
    b_fetch_share(PASS, b_lines, begin, b_held);
    int turn = 0;
    for (idx k = begin; k < end; k += TILE_DEPTH, turn ^= 1) {
        a_keep_share(a_held, a_tiles[turn]);
        b_keep_share(b_held, b_tiles[turn]);
        barrier(CLK_LOCAL_MEM_FENCE);
        a_fetch_share(PASS, a_lines, k + TILE_DEPTH, a_held);
        b_fetch_share(PASS, b_lines, k + TILE_DEPTH, b_held);
        multiply(a_tiles[turn] + down, b_tiles[turn] + across, sums);
    }

    UNROLL_LANES for (int i = 0; i < ITEM_ROWS; i++) {
        if (place_ROW(PASS, first_row + (i / 4 * ITEMS_DOWN + down) * 4 + i % 4, at) <= 0)
            continue;
        UNROLL_LANES for (int j = 0; j < ITEM_COLUMNS / 4; j++) {
            vec value = sums[i][j];
            if (place_COLUMN(PASS, first_column + (j * ITEMS_ACROSS + across) * 4, at) <= 0 ||
                !carry(PASS, at, &value))
                continue;
            //BINOP
            STORE(at, value);
        }
    }
}
