// The product core for CPUs. One work-item owns a block of the result. It does not prefetch: that
// gains about 2%, and needs a compiler's built-in.
#arguments BLOCK_ROWS BLOCK_COLUMNS
#constants MOST_ROWS MOST_COLUMNS   // Of a block.
#constants DEPTH                    // Terms of both factors that are packed at a time.
#constants PANEL_ROWS PANEL_VECTORS // The vectors of 16 that are summed in registers.
#chains
//PREFIX
#include "product/space.cl"

#define PANEL_COLUMNS (16 * PANEL_VECTORS)
#define PANELS (MOST_COLUMNS / PANEL_COLUMNS)
// a is packed in the direction that it is read in, since it is only ever broadcast.
#define A_PITCH (MOST_ROWS + 16)
#define A_AT(row, k) (a_ALONG_SUM ? (row) * DEPTH + (k) : (k) * A_PITCH + (row))
#define B_AT(column, k) (((column) / PANEL_COLUMNS * DEPTH + (k)) * PANEL_COLUMNS + (column) % PANEL_COLUMNS)
#define a_LINE_STEP (a_ALONG_SUM ? 1 : a_RUN)
#define b_LINE_STEP (b_ALONG_SUM ? 1 : b_RUN)

INLINE void pack_a(PARAMS, const cursor *lines, int rows, idx first, int depth, float *packed)
{
#if a_ALONG_SUM
    cursor sums[DEPTH / a_RUN];
    for (int k = 0; k < depth; k += a_RUN)
        sums[k / a_RUN] = a_sum(PASS, first + k);
    for (int row = 0; row < rows; row++)
        for (int k = 0; k < depth; k += a_RUN)
            vstore${a_RUN}(a_fetch(PASS, lines[row], sums[k / a_RUN]), 0, packed + A_AT(row, k));
#else
    for (int k = 0; k < depth; k++) {
        const cursor sum = a_sum(PASS, first + k);
        for (int row = 0; row < rows; row += a_RUN)
            vstore${a_RUN}(a_fetch(PASS, lines[row / a_RUN], sum), 0, packed + A_AT(row, k));
    }
#endif
}

INLINE void pack_b(PARAMS, const cursor *lines, int columns, idx first, int depth, float *packed)
{
    for (int k = 0; k < depth; k += b_ALONG_SUM ? b_RUN : 1) {
        const cursor sum = b_sum(PASS, first + k);
        for (int column = 0; column < columns; column += b_LINE_STEP) {
            const b_run run = b_fetch(PASS, lines[column / b_LINE_STEP], sum);
#if b_ALONG_SUM
            float lanes[b_RUN];
            vstore${b_RUN}(run, 0, lanes);
            UNROLL for (int lane = 0; lane < b_RUN; lane++)
                packed[B_AT(column, k) + lane * PANEL_COLUMNS] = lanes[lane];
#else
            vstore${b_RUN}(run, 0, packed + B_AT(column, k));
#endif
        }
    }
}

// Each pass starts from zero, which also keeps the rounding error of a long sum small.
INLINE void multiply(const float *a, const float16 *b, int depth, bool is_first, float16 *block)
{
    float16 sums[PANEL_ROWS][PANEL_VECTORS];
    UNROLL for (int i = 0; i < PANEL_ROWS; i++)
        UNROLL for (int j = 0; j < PANEL_VECTORS; j++)
            sums[i][j] = 0.0f;
    _Pragma("unroll 2") for (int k = 0; k < depth; k++)
        UNROLL for (int i = 0; i < PANEL_ROWS; i++)
            UNROLL for (int j = 0; j < PANEL_VECTORS; j++)
                sums[i][j] += a[A_AT(i, k)] * b[k * PANEL_VECTORS + j];
    UNROLL for (int i = 0; i < PANEL_ROWS; i++)
        UNROLL for (int j = 0; j < PANEL_VECTORS; j++)
            block[i * PANEL_VECTORS + j] = is_first ? sums[i][j] : block[i * PANEL_VECTORS + j] + sums[i][j];
}

KERNEL product(
//ARGS
)
{
    float a_packed[DEPTH * A_PITCH] __attribute__((aligned(64)));
    float16 b_packed[PANELS][DEPTH * PANEL_VECTORS], block[PANELS][MOST_ROWS * PANEL_VECTORS];
    cursor a_lines[A_PITCH], b_lines[MOST_COLUMNS];
    idx at[RANK] = {0}, first_row, first_column;
    place_block(PASS, get_group_id(0), BLOCK_ROWS, BLOCK_COLUMNS, at, &first_row, &first_column);
    const int rows = min((idx)BLOCK_ROWS, (idx)(ROW_COUNT - first_row));
    const int columns = min((idx)BLOCK_COLUMNS, (idx)(COLUMN_COUNT - first_column));
    const int packed_rows = CEIL_DIV(rows, PANEL_ROWS) * PANEL_ROWS, panels = CEIL_DIV(columns, PANEL_COLUMNS);
    for (int row = 0; row < packed_rows; row += a_LINE_STEP)
        a_lines[row / a_LINE_STEP] = a_line(PASS, at, first_row + row);
    for (int column = 0; column < panels * PANEL_COLUMNS; column += b_LINE_STEP)
        b_lines[column / b_LINE_STEP] = b_line(PASS, at, first_column + column);

    for (idx k = SUM_BEGIN(at); k < SUM_END(at); k += DEPTH) {
        const int depth = min((idx)DEPTH, (idx)(SUM_END(at) - k));
        pack_a(PASS, a_lines, packed_rows, k, depth, a_packed);
        pack_b(PASS, b_lines, panels * PANEL_COLUMNS, k, depth, (float *)b_packed);
        for (int panel = 0; panel < panels; panel++)
            for (int row = 0; row < rows; row += PANEL_ROWS)
                multiply(a_packed + A_AT(row, 0), b_packed[panel], depth, k == SUM_BEGIN(at),
                         block[panel] + row * PANEL_VECTORS);
    }

    for (int row = 0; row < rows; row++) {
        if (place_ROW(PASS, first_row + row, at) <= 0)
            continue;
        _Pragma("nounroll") for (int vector = 0; vector < columns / 16; vector++) {
            vec value = block[vector / PANEL_VECTORS][row * PANEL_VECTORS + vector % PANEL_VECTORS];
            if (place_COLUMN(PASS, first_column + 16 * vector, at) <= 0 || !carry(PASS, at, &value))
                continue;
            //BINOP
            STORE(at, value);
        }
    }
}
