#include "import/lowering/axes.hpp"

#include "import/lowering/structured.hpp"
#include "import/messages.hpp"
#include "support/limits.hpp"

namespace backplane::core::lowering {

std::size_t resolve_axis(std::int64_t axis, std::size_t rank) {
    const auto count = static_cast<std::int64_t>(rank);
    expect(axis >= -count && axis < count, "axis ", axis, " is out of range for rank ", rank);
    return axis < 0 ? axis + count : axis;
}

Axes resolve_axes(const Integers& axes, std::size_t rank) {
    expect_few_axes(axes.size());
    Axes resolved;
    for (const std::int64_t axis : axes) {
        expect(!contains(resolved, resolve_axis(axis, rank)), "axis ", axis, " is listed twice");
        resolved.push_back(resolve_axis(axis, rank));
    }
    return resolved;
}

Axes axes_between(std::size_t first, std::size_t end) {
    Axes axes;
    for (std::size_t axis = first; axis < end; ++axis) axes.push_back(axis);
    return axes;
}

bool contains(const Axes& axes, std::size_t axis) {
    return std::ranges::find(axes, axis) != axes.end();
}

Shape joined(std::initializer_list<Shape> parts) {
    Shape shape;
    for (const Shape& part : parts) shape.insert(shape.end(), part.begin(), part.end());
    return shape;
}

Shape only_at(std::size_t axis, const Dim& value, std::size_t rank, const Dim& otherwise) {
    Shape shape(rank, otherwise);
    shape.at(axis) = value;
    return shape;
}

Tensor squeeze(Tensor x, const Axes& axes) {
    Shape shape;
    for (std::size_t axis = 0; axis < x.rank(); ++axis) {
        if (!contains(axes, axis)) shape.push_back(x.dim(axis));
    }
    return reshape(x, shape);
}

Tensor placed(Tensor x, std::size_t first, std::size_t rank) {
    expect(first + x.rank() <= rank, x.type(), " does not fit at axis ", first, " of a tensor of rank ",
           rank);
    return reshape(x, joined({Shape(first, 1), x.shape(), Shape(rank - first - x.rank(), 1)}));
}

Tensor as_scalar(Tensor x) {
    const Dim count = x.type().element_count();
    expect(!count.is_constant() || count == 1, "a single value is needed, not ", x.type());
    return reshape(x, {});
}

Tensor slice_axis(Tensor x, std::size_t axis, const Dim& start, const Dim& size, std::int64_t step) {
    expect(axis < x.rank(), x.type(), " has too few axes");
    Shape shape = x.shape();
    Integers steps(x.rank(), 1);
    shape[axis] = size;
    steps[axis] = step;
    return slice(x, only_at(axis, start, x.rank(), 0), steps, shape);
}

Tensor flip(Tensor x, std::size_t axis) {
    return slice_axis(x, axis, x.dim(axis) - 1, x.dim(axis), -1);
}

Tensor take(Tensor data, std::size_t axis, Tensor indices, Indices kind) {
    const Shape shape = joined({data.dims(0, axis), indices.shape(), data.dims(axis + 1)});
    Integers sources;
    for (const std::size_t source : axes_between(0, data.rank())) {
        sources.push_back(static_cast<std::int64_t>(source < axis ? source : source + indices.rank() - 1));
    }
    sources[axis] = by_index;
    return gather(data, sources, {placed(indices, axis, shape.size())}, shape, kind);
}

Tensor sum(Tensor x, const Axes& axes) {
    return reduce(x, axes, Combiner::add);
}

Tensor mean(Tensor x, const Axes& axes) {
    Dim count = 1;
    for (const std::size_t axis : axes) count = count * x.dim(axis);
    const Tensor wide = is_floating(x.element()) ? widened(x) : x;
    return cast(sum(wide, axes) / scalar_like(wide, count), x.element());
}

Tensor log_softmax(Tensor x, std::size_t axis) {
    const Tensor wide = widened(x);
    const Tensor shifted = wide - reduce(wide, {axis}, Combiner::max);
    return cast(shifted - log(sum(exp(shifted), {axis})), x.element());
}

}  // namespace backplane::core::lowering
