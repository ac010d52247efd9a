/* The overlap search, against marking each byte. */
#include "runtime/overlap.h"
#include "support/testing.h"

enum { BYTES = 1024, ROUNDS = 20000 };

static view random_view(random_source *source)
{
    view out = {.dtype = random_integer(source, 0, 1) ? CLF_F32 : CLF_F16,
                .shape.rank = (int)random_integer(source, 0, 3)};
    for (int i = 0; i < out.shape.rank; i++) {
        out.shape.dims[i] = random_integer(source, 0, 4);
        out.strides[i] = random_integer(source, 0, 14);
    }
    return out;
}

/* Returns whether any byte was marked twice. */
static bool mark(const view *in, int64_t start, bool *marks)
{
    bool twice = false;
    for (int64_t i = 0; i < clf_shape_count(&in->shape); i++) {
        int64_t element = 0, left = i;
        for (int axis = 0; axis < in->shape.rank; left /= in->shape.dims[axis++])
            element += left % in->shape.dims[axis] * in->strides[axis];
        for (int byte = 0; byte < dtype_bytes(in->dtype); byte++) {
            bool *place = &marks[start + element * dtype_bytes(in->dtype) + byte];
            twice |= *place;
            *place = true;
        }
    }
    return twice;
}

static void small_views_get_exact_answers(void **state)
{
    (void)state;
    random_source source = random_start(1);
    int overlapping = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const view a = random_view(&source), b = random_view(&source);
        const int64_t a_start = random_integer(&source, 0, 20) * dtype_bytes(a.dtype);
        const int64_t b_start = random_integer(&source, 0, 20) * dtype_bytes(b.dtype);
        bool in_a[BYTES] = {false}, in_b[BYTES] = {false}, shared = false;
        assert_int_equal(clf_view_overlaps_itself(&a), mark(&a, a_start, in_a));
        mark(&b, b_start, in_b);
        for (int i = 0; i < BYTES; i++)
            shared |= in_a[i] && in_b[i];
        assert_int_equal(clf_views_overlap(&a, a_start, &b, b_start), shared);
        overlapping += shared;
    }
    assert_in_range(overlapping, ROUNDS / 20, ROUNDS / 2);
}

static void huge_interleaved_views_are_told_apart(void **state)
{
    (void)state;
    const int64_t rows = 1 << 24, pitch = 100003;
    const view left = {.dtype = CLF_F32, .shape = SHAPE(rows, 50000), .strides = {pitch, 1}};
    const view right = {.dtype = CLF_F32, .shape = SHAPE(50003, rows), .strides = {1, pitch}};
    assert_false(clf_views_overlap(&left, 0, &right, INT64_C(4) * 50000));
    assert_true(clf_views_overlap(&left, 0, &right, INT64_C(4) * 49999));
    assert_true(clf_views_overlap(&left, 0, &right, INT64_C(4) * 50001));
    assert_false(clf_view_overlaps_itself(&right));

    const view by_4 = {.dtype = CLF_F32, .shape = SHAPE(1 << 30), .strides = {4}};
    const view by_6 = {.dtype = CLF_F32, .shape = SHAPE(1 << 30), .strides = {6}};
    assert_false(clf_views_overlap(&by_4, 0, &by_6, 4));
    assert_true(clf_views_overlap(&by_4, 0, &by_6, 8));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_views_get_exact_answers),
        cmocka_unit_test(huge_interleaved_views_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
