#include <cstring>
#include <numeric>

#include "interpreter/arithmetic.hpp"
#include "interpreter/evaluators.hpp"
#include "interpreter/walk.hpp"

namespace backplane::core::evaluators {
namespace {

/// Calls `visit` with the offsets of the elements of each line along the node's axis.
void for_each_line(const Evaluation& call, const std::function<void(const Integers&)>& visit) {
    const std::int64_t axis = call.node.integer("axis");
    Integers sizes = call.operands[0].sizes;
    const Integers strides = strides_of(sizes);
    Integers line(std::exchange(sizes[axis], 1));
    Walk starts(sizes, strides);
    for (std::int64_t left = element_count(sizes); left > 0; --left) {
        call.cancellation.throw_if_requested();
        std::int64_t next = starts.next();
        for (std::int64_t& offset : line) offset = std::exchange(next, next + strides[axis]);
        visit(line);
    }
}

}  // namespace

void reduce(const Evaluation& call) {
    const Combiner combiner = combiner_of(call.node.attributes);
    const Result& result = call.result();
    with_wide_type(result.element, [&]<typename Wide>(Wide) {
        const Binary<Wide> combine = function_of<Wide>(combiner);
        std::vector<Wide> totals(result.count(), identity_of<Wide>(combiner, result.element));
        Walk targets(call.operands[0].sizes, strides_of(result.sizes));
        std::int64_t step = 0;
        for (const Wide element : load_all<Wide>(call.operands[0])) {
            call.poll(step++);
            Wide& total = totals[targets.next()];
            total = combine(total, element);
        }
        store<Wide>(totals, result);
    });
}

void scan(const Evaluation& call) {
    with_wide_type(call.result().element, [&]<typename Wide>(Wide) {
        const Binary<Wide> combine = function_of<Wide>(combiner_of(call.node.attributes));
        std::vector<Wide> x = load_all<Wide>(call.operands[0]);
        for_each_line(call, [&](const Integers& line) {
            for (std::size_t i = 1; i < line.size(); ++i) x[line[i]] = combine(x[line[i - 1]], x[line[i]]);
        });
        store<Wide>(x, call.result());
    });
}

void sort(const Evaluation& call) {
    const Operand& input = call.operands[0];
    std::function<bool(std::int64_t, std::int64_t)> is_less;
    with_wide_type(input.element, [&]<typename Wide>(Wide) {
        is_less = [x = load_all<Wide>(input)](std::int64_t left, std::int64_t right) {
            return x[left] < x[right] || (std::isnan(x[right]) && !std::isnan(x[left]));
        };
    });
    const bool descending = call.node.integer("descending") != 0;
    const std::size_t size = size_of(input.element);
    Integers positions(input.count());
    Integers order;
    for_each_line(call, [&](const Integers& line) {
        order.resize(line.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, [&](std::int64_t left, std::int64_t right) {
            return descending ? is_less(line[right], line[left]) : is_less(line[left], line[right]);
        });
        for (std::size_t i = 0; i < line.size(); ++i) {
            std::memcpy(call.result().data + (line[i] * size), input.data + (line[order[i]] * size), size);
            positions[line[i]] = order[i];
        }
    });
    store<std::int64_t>(positions, call.results[1]);
}

void softmax(const Evaluation& call) {
    std::vector<double> x = load_all<double>(call.operands[0]);
    for_each_line(call, [&](const Integers& line) {
        double greatest = x[line.front()];
        for (const std::int64_t at : line) greatest = greater(greatest, x[at]);
        double total = 0;
        for (const std::int64_t at : line) {
            x[at] = std::exp(x[at] - greatest);
            total += x[at];
        }
        for (const std::int64_t at : line) x[at] /= total;
    });
    store<double>(x, call.result());
}

void layer_norm(const Evaluation& call) {
    const std::vector<double> scale = load_all<double>(call.operands[1]);
    std::vector<double> bias(scale.size(), 0);
    if (call.operands.size() > 2) load<double>(call.operands[2], 0, bias);
    const auto length = static_cast<double>(scale.size());
    const std::int64_t count = call.result().count();
    std::vector<double> row(scale.size());
    for (std::int64_t first = 0; first < count; first += std::ssize(row)) {
        call.cancellation.throw_if_requested();
        load<double>(call.operands[0], first, row);
        const double mean = std::accumulate(row.begin(), row.end(), 0.0) / length;
        for (double& element : row) element -= mean;
        const double variance = std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / length;
        const double deviation = std::sqrt(variance + call.node.real("epsilon"));
        for (std::size_t i = 0; i < row.size(); ++i) row[i] = (row[i] / deviation * scale[i]) + bias[i];
        store<double>(row, call.result(), first);
    }
}

}  // namespace backplane::core::evaluators
