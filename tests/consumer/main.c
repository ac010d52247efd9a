/* Valid as C and as C++. */
#include <clfuse/clfuse.h>

#include <stdio.h>
#include <string.h>

#define DEFAULTS(type, name)          \
    type name;                        \
    memset(&(name), 0, sizeof(type)); \
    (name).size = sizeof(type)

int main(void)
{
    float values[4] = {-2, 0, 1, 3};
    clf_context *context = NULL;
    clf_tensor *x = NULL;
    clf_error error;
    DEFAULTS(clf_tensor_params, vector);
    vector.rank = 1;
    vector.shape[0] = 4;
    int failed = clf_context_create(NULL, &context, &error) ||
                 clf_tensor_create(context, &vector, &x, &error);

    const clf_operand operand = {"x", x, 0};
    const clf_expr relu = {"relu(x)", &operand, 1};
    DEFAULTS(clf_map_params, map);
    map.y = x;
    map.expr = &relu;
    failed = failed || clf_tensor_write(x, CLF_F32, values, 4, &error) ||
             clf_map(context, &map, &error) || clf_tensor_read(x, CLF_F32, values, 4, &error);
    if (failed)
        puts(error.message);
    else
        printf("%g %g %g %g\n", values[0], values[1], values[2], values[3]);
    clf_tensor_release(x);
    clf_context_release(context);
    return failed;
}
