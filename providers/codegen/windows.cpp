#include "codegen/windows.hpp"

#include <numeric>

namespace backplane::codegen {

Shape joined(Shape first, std::span<const Dim> second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Integers moving_axis(std::size_t rank, std::size_t from, std::size_t to) {
    Integers order(rank);
    std::iota(order.begin(), order.end(), 0);
    order.erase(order.begin() + static_cast<std::ptrdiff_t>(from));
    order.insert(order.begin() + static_cast<std::ptrdiff_t>(to), static_cast<std::int64_t>(from));
    return order;
}

ValueId window_index(GraphBuilder& build, const Shape& shape, std::size_t outer, const Dim& outer_step,
                     std::size_t inner, const Dim& inner_step) {
    const auto scaled_position = [&](std::size_t axis, const Dim& scale) {
        Shape line(shape.size(), 1);
        line[axis] = shape[axis];
        const ValueId position = build.iota(line, axis);
        return build.mul(position, build.dim(scale));
    };
    const ValueId start = scaled_position(outer, outer_step);
    return build.add(start, scaled_position(inner, inner_step));
}

ValueId windows_of(GraphBuilder& build, const Node& convolution, ValueId image, ValueId border,
                   const Shape& filter) {
    const ValueId padded = build.pad(image, border, joined({0, 0}, convolution.dims("low")),
                                     joined({0, 0}, convolution.dims("high")));
    const Shape result = build.shape(convolution.output());
    const std::size_t spatial = filter.size() - 2;
    Shape shape = joined({convolution.integer("groups"), result[0]}, std::span(result).subspan(2));
    shape = joined(joined(shape, std::span(filter).subspan(2)), Shape{filter[1]});

    std::vector<ValueId> operands{padded, window_index(build, shape, 0, filter[1], shape.size() - 1, 1)};
    for (std::size_t axis = 0; axis < spatial; ++axis) {
        operands.push_back(window_index(build, shape, 2 + axis, convolution.integers("strides")[axis],
                                        2 + spatial + axis, convolution.integers("dilations")[axis]));
    }
    Integers sources(filter.size(), -1);
    sources[0] = 1;
    return build.apply(Op::gather, operands, {{"sources", sources}, {"shape", shape}, {"in_range", 1}});
}

ValueId as_image(GraphBuilder& build, const Node& convolution, ValueId sums) {
    const std::size_t rank = build.rank(sums);
    sums = build.transpose(sums, moving_axis(rank, 1, 0));
    return build.reshape(build.transpose(sums, moving_axis(rank, rank - 1, 2)),
                         build.shape(convolution.output()));
}

ValueId per_channel(GraphBuilder& build, const Node& convolution, ValueId x) {
    Shape shape(build.rank(convolution.output()), 1);
    shape[1] = build.shape(convolution.output())[1];
    return build.reshape(x, shape);
}

}  // namespace backplane::codegen
