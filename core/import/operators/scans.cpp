#include "import/iteration_forms.hpp"
#include "import/operators/structures.hpp"

// What a Scan does around its body, once that is a Loop's.

namespace backplane::core::lowering {
namespace {

Tensors length(NodeContext& node) {
    const Tensors scanned = node.inputs();
    const Integers axes = node.integers("axes");
    const auto length_of = [&](std::size_t index) {
        return scanned[index].dim(resolve_axis(axes[index], scanned[index].rank()));
    };
    for (std::size_t index = 1; index < scanned.size(); ++index)
        node.require_equal(length_of(index), length_of(0),
                           concatenate("the length of scanned input ", index));
    return {node.from_dims({}, {length_of(0)})};
}

Tensors row(NodeContext& node) {
    const Tensor x = node.input(0);
    const std::size_t axis = node.axis(x);
    const Tensor number = node.input(1);
    const Tensor position = node.flag("reversed") ? scalar_like(number, x.dim(axis) - 1) - number : number;
    return {take(x, axis, position, Indices::unchecked)};
}

Tensors arrange(NodeContext& node) {
    const Tensor rows = node.input(0);
    Axes order = axes_between(1, rows.rank());
    order.insert(order.begin() + static_cast<std::ptrdiff_t>(node.axis(rows)), 0);
    return {transpose(node.flag("reversed") ? flip(rows, 0) : rows, order)};
}

Tensors shorten(NodeContext& node) {
    return {slice_axis(node.input(0), 0, 0, dim_in(node.input(1)))};
}

/// Pads with zeros to the length of the second input.
Tensors lengthen(NodeContext& node) {
    const Tensor rows = node.input(0);
    const Dim missing = node.input(1).dim(0) - rows.dim(0);
    return {pad(rows, 0.0, Shape(rows.rank(), 0), only_at(0, missing, rows.rank(), 0))};
}

}  // namespace

Family scan_operators() {
    return {
        {"Arrange", arrange, 1, scan_domain},   {"Length", length, 1, scan_domain},
        {"Lengthen", lengthen, 1, scan_domain}, {"Row", row, 1, scan_domain},
        {"Shorten", shorten, 1, scan_domain},
    };
}

}  // namespace backplane::core::lowering
