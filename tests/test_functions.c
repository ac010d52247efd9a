/* The device's functions against the host's, element by element. The kernel is built here, since a
 * plan chooses its own lanes and never takes FAST_MATH on a CPU. */
#include "base/integer.h"
#include "expr/expr.h"
#include "stage/templates.h"
#include "support/compare.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { POINTS = 4096, OPERANDS = 3 };

typedef struct function_case {
    const char *source; /* Its operands take x, y and z, by first appearance. */
    double exact, fast; /* Limits on the relative error. A `fast` of 0 means the same. */
    double absolute;    /* Allowed besides, where a sum cancels. */
} function_case;

static const function_case cases[] = {
    {"x + y", 1e-7, 0, 0},
    {"x - y", 1e-7, 0, 0},
    {"x * y", 1e-7, 0, 0},
    {"x / y", 4e-7, 0, 0},
    {"-x", 0, 0, 0},
    {"(x < y) + 2 * (x <= y) + 4 * (x > y) + 8 * (x >= y) + 16 * (x == y) + 32 * (x != y)", 0, 0,
     0},
    {"abs(x)", 0, 0, 0},
    {"floor(x)", 0, 0, 0},
    {"ceil(x)", 0, 0, 0},
    {"min(x, y)", 0, 0, 0},
    {"max(x, y)", 0, 0, 0},
    {"clamp(x, y, z)", 0, 0, 0},
    {"where(x, y, z)", 0, 0, 0},
    {"relu(x)", 0, 0, 0},
    {"relu6(x)", 0, 0, 0},
    {"relu_grad(x, y)", 0, 0, 0},
    {"leaky_relu(x, y)", 1e-7, 0, 0},
    {"exp(x)", 5e-7, 0, 0},
    {"log(x)", 5e-7, 0, 0},
    {"sqrt(x)", 5e-7, 0, 0},
    {"rsqrt(x)", 5e-7, 0, 0},
    {"sin(x)", 6e-7, 0, 0},
    {"cos(x)", 6e-7, 0, 0},
    {"erf(x)", 2e-6, 0, 0},
    {"pow(x, y)", 2e-6, 0, 0},
    {"pow(x, 2)", 1e-7, 0, 0},
    {"pow(x, 3)", 2e-7, 0, 0},
    {"pow(x, -3)", 2e-6, 0, 0},
    {"elu(x)", 5e-7, 0, 0},
    {"softplus(x)", 1e-6, 0, 0},
    {"hardsigmoid(x)", 2e-7, 0, 0},
    {"hardswish(x)", 3e-7, 0, 0},
    {"tanh(x)", 7e-7, 1e-4, 0},
    {"sigmoid(x)", 1e-6, 2e-5, 0},
    {"silu(x)", 1e-6, 2e-5, 0},
    {"mish(x)", 1e-6, 2e-5, 0},
    /* Deep in a tail, the exponent is near -87, and rounding it costs up to 1e-5. */
    {"gelu(max(x, -5.5))", 2e-6, 1.5e-4, 0},
    {"gelu(x)", 6e-6, 7.5e-3, 0},
    {"gelu_tanh(max(x, -3))", 3e-6, 2e-5, 0},
    {"gelu_tanh(x)", 2e-5, 3e-5, 0},
    {"silu_grad(2, x)", 1e-6, 0, 3e-7},
    {"silu_grad(2, min(x, -3))", 2e-6, 0, 0},
    {"gelu_grad(2, x)", 1e-6, 0, 5e-7},
    {"gelu_grad(2, min(x, -2))", 6e-6, 0, 0},
};
/* The kernel's data has a row for each operand, one for each case, and one of native_recip(x). */
enum { CASES = COUNT_OF(cases), RECIPROCALS = OPERANDS + CASES };

/* Every triple of a few special values, every pair of more, and then random ones of all sizes. */
static void choose_points(float points[OPERANDS][POINTS])
{
    static const float special[] = {
        NAN,     INFINITY, -INFINITY, 0,     1,  -2,  3,   0.5F, -0.0F, -1,    -3,    6,     0.01F,
        -1e-10F, 20.625F,  -13.25F,   44.5F, 89, -89, 100, -100, 1e4F,  -1e4F, 1e30F, -1e30F};
    enum { FEW = 6, MORE = COUNT_OF(special) };
    random_source source = random_start(0);
    for (int i = 0; i < POINTS; i++) {
        const int pair = i - FEW * FEW * FEW;
        for (int operand = 0, triple = i; operand < OPERANDS; operand++, triple /= FEW) {
            const double size = i % 2 ? 14 : pow(10, random_real(&source, -4, 4));
            points[operand][i] = (float)random_real(&source, -size, size);
            if (pair < 0)
                points[operand][i] = special[triple % FEW];
            else if (pair < MORE * MORE)
                points[operand][i] = special[operand ? pair % MORE : pair / MORE];
        }
    }
}

static text kernel_source(const expr *formulas, int lanes, bool fast)
{
    text out = {0};
    clf_text_format(&out,
                    "#define INLINE static inline\n#define LANES %d\n#define FAST_MATH %d\n"
                    "typedef float%.0d vec;\n#include \"lib/functions.cl\"\n",
                    lanes, fast, lanes > 1 ? lanes : 0);
    clf_text_format(&out,
                    "kernel void run(global vec *data) {\n"
                    "const int row = %d / LANES; data += get_global_id(0);\n"
                    "const vec x = data[0], y = data[row], z = data[2 * row];\n",
                    POINTS);
    for (int i = 0; i < CASES; i++) {
        char result[32];
        (void)snprintf(result, sizeof result, "data[%d * row]", OPERANDS + i);
        clf_expr_print(&formulas[i], (const char *[]){"x", "y", "z"}, result, "", &out);
    }
    clf_text_format(&out, "data[%d * row] = native_recip(x);\n}\n", RECIPROCALS);
    text source = {0};
    builder build = {.options = &(plan_options){0}, .error = &(clf_error){0}};
    listing names = clf_listing_start(&build, 0, &source);
    clf_template_expand(&names, "the test", out.data);
    clf_listing_finish(&names);
    clf_arena_free(&build.source_pool);
    clf_text_free(&out);
    return source;
}

static void run_kernel(const char *source, size_t items, void *data, size_t bytes)
{
    cl_command_queue queue = clf_context_queue(test_context(CONTEXT_DEFAULT));
    cl_context context = NULL;
    cl_device_id device = NULL;
    clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL);
    clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 1, &device, "-w", NULL, NULL) != CL_SUCCESS) {
        static char log[65536];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fail_msg("%s", log);
    }
    cl_kernel kernel = clCreateKernel(program, "run", NULL);
    cl_mem memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, data, NULL);
    assert_int_equal(clSetKernelArg(kernel, 0, sizeof(cl_mem), &memory), CL_SUCCESS);
    assert_int_equal(
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &(size_t){1}, 0, NULL, NULL),
        CL_SUCCESS);
    assert_int_equal(clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, bytes, data, 0, NULL, NULL),
                     CL_SUCCESS);
    clReleaseMemObject(memory);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
}

static bool is_close(float got, double want, double relative, double absolute)
{
    if (!isfinite((float)want))
        return isnan(want) ? isnan(got) : got == (float)want;
    /* A device may flush a gate to zero where it is subnormal, before x multiplies it. */
    return fabs(got - want) <= relative * fabs(want) + absolute + 200 * FLT_MIN;
}

static int count_faults(int index, const expr *formula, bool fast, float data[][POINTS])
{
    const function_case *row = &cases[index];
    int faults = 0;
    for (int i = 0; i < POINTS; i++) {
        exact_number scratch[64];
        const double at[OPERANDS] = {data[0][i], data[1][i], data[2][i]};
        const double want =
            clf_expr_evaluate(
                formula,
                (exact_number[]){real_number(at[0]), real_number(at[1]), real_number(at[2])},
                (float_leeway){0}, scratch)
                .real;
        const float got = data[OPERANDS + index][i];
        if (!is_close(got, want, fast && row->fast > 0 ? row->fast : row->exact, row->absolute) &&
            faults++ < 3)
            print_error("%s at %.9g, %.9g, %.9g: got %.9g, want %.9g\n", row->source, at[0], at[1],
                        at[2], got, want);
    }
    return faults;
}

static clf_device_info test_device(void)
{
    clf_device_info device = {.size = sizeof device};
    ASSERT_OK(clf_context_device(test_context(CONTEXT_DEFAULT), &device, &error));
    return device;
}

static bool has_vector_unit(void)
{
    cl_uint width = 0;
    clGetDeviceInfo(test_device().id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, sizeof width, &width,
                    NULL);
    return width > 1;
}

/* Intel's CPU runtime gives 12 bits. No plan takes the fast forms there, but on a GPU they must
 * pass. */
static bool is_cpu_with_coarse_natives(float data[][POINTS])
{
    bool coarse = false;
    for (int i = 0; i < POINTS; i++)
        coarse |= data[0][i] == 3 && !is_close(data[RECIPROCALS][i], 1.0 / 3, 1e-6, 0);
    return coarse && !test_device().is_gpu;
}

static void check_functions(int lanes, bool fast)
{
    /* Unrolled lane by lane, so many functions take llvmpipe minutes to compile. */
    if (lanes > 4 && !has_vector_unit())
        skip();
    static float data[RECIPROCALS + 1][POINTS];
    arena pool = {0};
    expr formulas[CASES];
    for (int i = 0; i < CASES; i++) {
        ASSERT_OK(clf_expr_parse(cases[i].source, &pool, &formulas[i], &error));
        for (int point = 0; point < POINTS; point++)
            data[OPERANDS + i][point] = NAN;
    }
    choose_points(data);
    text source = kernel_source(formulas, lanes, fast);
    run_kernel(clf_text_string(&source), (size_t)(POINTS / lanes), data, sizeof data);
    clf_text_free(&source);
    int faults = 0;
    const bool skipped = fast && is_cpu_with_coarse_natives(data);
    for (int i = 0; !skipped && i < CASES; i++)
        faults += count_faults(i, &formulas[i], fast, data);
    clf_arena_free(&pool);
    if (skipped)
        skip();
    assert_int_equal(faults, 0);
}

#define FUNCTION_TEST(name, lanes, fast)  \
    static void name(void **state)        \
    {                                     \
        (void)state;                      \
        check_functions((lanes), (fast)); \
    }

FUNCTION_TEST(exact_scalar, 1, false)
FUNCTION_TEST(exact_4_lanes, 4, false)
FUNCTION_TEST(exact_8_lanes, 8, false)
FUNCTION_TEST(exact_16_lanes, 16, false)
FUNCTION_TEST(fast_scalar, 1, true)
FUNCTION_TEST(fast_4_lanes, 4, true)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_scalar),  cmocka_unit_test(exact_4_lanes),
        cmocka_unit_test(exact_8_lanes), cmocka_unit_test(exact_16_lanes),
        cmocka_unit_test(fast_scalar),   cmocka_unit_test(fast_4_lanes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
