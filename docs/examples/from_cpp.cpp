// The C API from C++11: structs are zeroed and given their size, and unique_ptr releases handles.
#include <clfuse/clfuse.h>

#include <iostream>
#include <memory>
#include <stdexcept>

template <typename Params> static Params defaults()
{
    Params params{};
    params.size = sizeof params;
    return params;
}

static float doubled(float number)
{
    clf_error error;
    const auto check = [&error](clf_status status) {
        if (status != CLF_OK)
            throw std::runtime_error(error.message);
    };

    clf_context *gpu;
    check(clf_context_create(nullptr, &gpu, &error));
    const std::unique_ptr<clf_context, void (*)(clf_context *)> own_gpu(gpu, clf_context_release);

    auto one = defaults<clf_tensor_params>();
    one.rank = 1;
    one.shape[0] = 1;
    clf_tensor *x;
    check(clf_tensor_create(gpu, &one, &x, &error));
    const std::unique_ptr<clf_tensor, void (*)(clf_tensor *)> own_x(x, clf_tensor_release);
    check(clf_tensor_write(x, CLF_F32, &number, 1, &error));

    const clf_operand operands[] = {{"k", nullptr, 2}, {"x", x, 0}};
    const clf_expr expr = {"k * x", operands, 2};
    auto map = defaults<clf_map_params>();
    map.y = x;
    map.expr = &expr;
    check(clf_map(gpu, &map, &error));
    check(clf_tensor_read(x, CLF_F32, &number, 1, &error));
    return number;
}

int main()
{
    try {
        return doubled(21) == 42 ? 0 : 1;
    } catch (const std::exception &failure) {
        std::cerr << failure.what() << '\n';
        return 1;
    }
}
