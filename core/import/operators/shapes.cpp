#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

Tensors identity(NodeContext& node) {
    return {node.input(0)};
}

Tensors shape_of(NodeContext& node) {
    const Tensor x = node.input(0);
    const auto rank = static_cast<std::int64_t>(x.rank());
    const auto bound = [&](std::string_view name, std::int64_t otherwise) -> std::size_t {
        const std::int64_t axis = node.integer(name, otherwise);
        return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const std::size_t start = bound("start", 0);
    const Shape dims = x.dims(start, std::max(start, bound("end", rank)));
    return {node.from_dims({std::ssize(dims)}, dims)};
}

Tensors element_count(NodeContext& node) {
    return {node.from_dims({}, {node.input(0).type().element_count()})};
}

Tensors reshape_to(NodeContext& node) {
    const Tensor x = node.input(0);
    const Shape asked = dims_in(node.input(1));
    const bool zero_copies = !node.flag("allowzero");
    Shape shape = asked;
    std::optional<std::size_t> inferred;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        Dim& dim = shape[axis];
        if (dim == -1) {
            expect(!inferred, "the shape ", list_text(asked), " has more than one -1");
            inferred = axis;
            dim = 1;
        } else if (zero_copies && dim == 0) {
            dim = x.dim(axis);
        } else if (zero_copies && !dim.is_constant() && (axis >= x.rank() || dim != x.dim(axis))) {
            node.assume_at_most(1, dim);  // Were it zero, it would mean another size.
        }
    }
    if (inferred) {
        const Dim others = product(shape);
        const Dim count = x.type().element_count();
        const bool indivisible = count.is_constant() && others.is_constant() && floor_mod(count, others) != 0;
        expect(!provably_at_most(others, 0) && !indivisible, "cannot reshape ", x.type(), " to ",
               list_text(asked));
        shape[*inferred] = floor_div(count, others);
        if (shape[*inferred] * others != count) node.assume_at_most(1, others);
    }
    return {reshape(x, shape)};
}

Tensors flatten(NodeContext& node) {
    const Tensor x = node.input(0);
    const std::size_t axis = std::cmp_equal(node.integer("axis", 1), x.rank()) ? x.rank() : node.axis(x, 1);
    return {reshape(x, {product(x.dims(0, axis)), product(x.dims(axis))})};
}

Tensors squeeze_axes(NodeContext& node) {
    const Tensor x = node.input(0);
    Axes axes = resolve_axes(node.fixed_list("axes", 1, 13).value_or(Integers()), x.rank());
    for (const std::size_t axis : axes) node.require_equal(x.dim(axis), 1, "the size of a squeezed axis");
    if (!axes.empty()) return {squeeze(x, axes)};
    for (std::size_t axis = 0; axis < x.rank(); ++axis) {
        if (x.dim(axis) == 1) axes.push_back(axis);
        if (!x.dim(axis).is_constant()) node.guess_larger_than_one(x.dim(axis));
    }
    return {squeeze(x, axes)};
}

Tensors unsqueeze_axes(NodeContext& node) {
    const Tensor x = node.input(0);
    const std::optional<Integers> listed = node.fixed_list("axes", 1, 13);
    expect(listed.has_value(), "the axes are missing");
    Axes axes = resolve_axes(*listed, x.rank() + listed->size());
    std::ranges::sort(axes);
    Shape shape = x.shape();
    for (const std::size_t axis : axes) shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), 1);
    return {reshape(x, shape)};
}

Tensors expand(NodeContext& node) {
    const Tensor x = node.input(0);
    const Shape asked = sizes_in(node.input(1));
    const Shape shape = common_shape(x.shape(), asked);
    for (std::size_t axis = 0; axis < asked.size(); ++axis) {
        const Dim& result = shape[shape.size() - asked.size() + axis];
        if (asked[axis] != 1) node.require_equal(asked[axis], result, "a size to expand to");
    }
    return {broadcast(x, shape)};
}

}  // namespace

Tensor with_shape(NodeContext& node, Tensor x, std::string_view name, const Shape& shape) {
    expect(x.rank() == shape.size(), name, " must have shape ", list_text(shape), ", not ",
           list_text(x.shape()));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        node.require_equal(x.dim(axis), shape[axis], concatenate("axis ", axis, " of ", name));
    }
    return reshape(x, shape);
}

Family shape_operators() {
    return {
        {"Expand", expand},        {"Flatten", flatten},          {"Identity", identity, 1},
        {"Reshape", reshape_to},   {"Shape", shape_of},           {"Size", element_count},
        {"Squeeze", squeeze_axes}, {"Unsqueeze", unsqueeze_axes},
    };
}

}  // namespace backplane::core::lowering
