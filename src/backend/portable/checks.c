/* The op-specs by which a driver earns trust in its extensions, and in its matrix unit. */
#include "backend/portable/portable.h"

/* clang-format off */
#define OF(type, ...) {"shape": [__VA_ARGS__], "dtype": #type}
/* Each way round, and deep enough to go round the ring of local memory. The limit allows only for
 * rounding in f32. */
#define HALVES_CHECK(type) \
    SPEC_TEXT({"version": 1, "outputs": ["y", "c"], "expect": {"y": {"max_abs": 2e-4}}, \
          "tensors": {"a": OF(type, 72, 448), "b": OF(type, 448, 40), \
                      "x": OF(type, 1, 64, 18, 20), "w": OF(type, 64, 64, 3, 3)}, \
          "ops": [{"op": "matmul", "in": ["a", "b"], "out": "y", "dtype": "f32"}, \
                  {"op": "conv", "in": ["x", "w"], "out": "c", "pad": 1, "layout": "nhwc"}]})

const char clf_f16_check[] = HALVES_CHECK(f16);
const char *const clf_matrix_checks[] = {clf_f16_check, HALVES_CHECK(bf16), NULL};
const char clf_matrix_race[] =
    SPEC_TEXT({"version": 1, "outputs": ["y"], "tensors": {"a": OF(f16, 1024, 1024), "b": OF(f16, 1024, 1024)},
          "ops": [{"op": "matmul", "in": ["a", "b"], "out": "y"}]});

/* Teams that are wider than any subgroup, and narrower. */
const char clf_shuffle_check[] =
    SPEC_TEXT({"version": 1, "outputs": ["y", "z"], "tensors": {"wide": OF(f32, 3, 4000), "narrow": OF(f32, 70, 16)},
          "ops": [{"op": "softmax", "in": ["wide"], "out": "y"}, {"op": "softmax", "in": ["narrow"], "out": "z"}]});
/* With its macros expanded, `true` would be 1. */
const char clf_byte_dot_check[] =
    SPEC_STRING({"version": 1, "outputs": ["y"], "math": "rounded",
          "tensors": {"x": {"shape": [1, 1024]}, "w": {"shape": [24, 1024], "dtype": "q8_0"}},
          "ops": [{"op": "matmul", "in": ["x", "w"], "out": "y", "trans_b": true}]});
/* clang-format on */
