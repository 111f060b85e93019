// A kernel for each of a few operations. These run on the host: replace their bodies with calls to your
// driver.

#include "kernels.hpp"

#include <numeric>

using namespace backplane;

namespace {

// Tensors are dense and row-major, and the operands of a pointwise operation have its result's shape.
template <typename Function>
void binary(const OperationCall& call) {
    const float* x = call.operands[0].data<float>();
    const float* y = call.operands[1].data<float>();
    std::transform(x, x + call.results[0].count, y, call.results[0].data<float>(), Function());
}

void relu(const OperationCall& call) {
    const float* x = call.operands[0].data<float>();
    float* y = call.results[0].data<float>();
    // Written this way round, NaN stays NaN.
    for (std::int64_t i = 0; i < call.results[0].count; ++i) y[i] = x[i] < 0 ? 0 : x[i];
}

void transpose(const OperationCall& call) {
    const DeviceTensor& x = call.operands[0];
    const DeviceTensor& y = call.results[0];
    const Integers& order = call.node.integers("order");
    for (std::int64_t position = 0; position < y.count; ++position) {
        std::int64_t source = 0;
        std::int64_t rest = position;
        for (std::size_t axis = order.size(); axis-- > 0; rest /= y.shape[axis]) {
            const auto inner = x.shape.subspan(order[axis] + 1);
            const auto stride = std::reduce(inner.begin(), inner.end(), std::int64_t{1}, std::multiplies());
            source += rest % y.shape[axis] * stride;
        }
        y.data<float>()[position] = x.data<float>()[source];
    }
}

// Multiplies [..., m, k] by [..., k, n] or by [k, n]. With k = 0 the result is zeros.
void dot(const OperationCall& call) {
    const DeviceTensor& left = call.operands[0];
    const DeviceTensor& right = call.operands[1];
    const std::int64_t m = left.shape[left.shape.size() - 2];
    const std::int64_t k = left.shape.back();
    const std::int64_t n = right.shape.back();
    // The host lends its threads, so that two pools never compete.
    call.services.executor.parallel_for(call.results[0].count / n, [&](std::size_t task) {
        call.services.cancellation.throw_if_requested();
        const auto row = static_cast<std::int64_t>(task);
        const float* x = left.data<float>() + (row * k);
        const float* y = right.data<float>() + (right.shape.size() == 2 ? 0 : row / m * k * n);
        float* sums = call.results[0].data<float>() + (row * n);
        std::fill_n(sums, n, 0.0F);
        for (std::int64_t i = 0; i < k; ++i) {
            for (std::int64_t column = 0; column < n; ++column) sums[column] += x[i] * y[(i * n) + column];
        }
    });
}

}  // namespace

// Backplane gives every other node to the next device.
std::vector<OperationKernel> kernels() {
    return {
        {"relu", {DataType::f32}, relu},
        {"add", {DataType::f32}, binary<std::plus<>>},
        {"mul", {DataType::f32}, binary<std::multiplies<>>},
        {"transpose", {DataType::f32}, transpose},
        {"dot", {DataType::f32}, dot},
    };
}
