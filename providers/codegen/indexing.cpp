#include "codegen/indexing.hpp"

#include <limits>
#include <numeric>

namespace backplane::codegen {
namespace {

AxisOrder axes_longer_than_one(const Shape& shape) {
    AxisOrder axes = row_major(shape.size());
    std::erase_if(axes, [&](std::size_t axis) { return shape[axis] == 1; });
    return axes;
}

}  // namespace

Coordinates indices_over(const Shape& shape, std::string_view prefix) {
    Coordinates indices;
    for (const Dim& extent : shape)
        indices.push_back(Dim::index(concatenate(prefix, indices.size()), extent));
    return indices;
}

Dim extent_of(std::span<const Dim> indices) {
    Dim extent = 1;
    for (const Dim& index : indices) {
        if (index != 0) extent = extent * index.as_atom()->left;
    }
    return extent;
}

Dim linearize(std::span<const Dim> at, std::span<const Dim> shape) {
    Dim position = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) position = (position * shape[axis]) + at[axis];
    return position;
}

Coordinates delinearize(const Dim& position, std::span<const Dim> shape) {
    // Each coordinate is a difference of two quotients, so linearising again cancels them all.
    Coordinates at;
    Dim outer = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 1) {
            at.emplace_back(0);
            continue;
        }
        const Dim through_axis = floor_div(position, product(shape.subspan(axis + 1)));
        at.push_back(through_axis - (outer * shape[axis]));
        outer = through_axis;
    }
    return at;
}

Coordinates reshape_coordinates(const Coordinates& at, const Shape& from, const Shape& to) {
    AxisOrder from_axes = axes_longer_than_one(from);
    AxisOrder to_axes = axes_longer_than_one(to);
    Coordinates result(to.size(), 0);
    // Axes that both shapes share at either end keep their coordinates. That also copes with the
    // remaining axes being equal at run time but spelt differently.
    for (int end = 0; end < 2; ++end) {
        while (!from_axes.empty() && !to_axes.empty() && from[from_axes.back()] == to[to_axes.back()]) {
            result[to_axes.back()] = at[from_axes.back()];
            from_axes.pop_back();
            to_axes.pop_back();
        }
        std::ranges::reverse(from_axes);
        std::ranges::reverse(to_axes);
    }
    const Coordinates middle = delinearize(offset_in(at, from, from_axes), permute(to, to_axes));
    for (std::size_t i = 0; i < to_axes.size(); ++i) result[to_axes[i]] = middle[i];
    return result;
}

Coordinates without_axes(Coordinates at, std::span<const std::int64_t> axes) {
    for (const std::int64_t axis : axes) at[static_cast<std::size_t>(axis)] = 0;
    return at;
}

AxisOrder row_major(std::size_t rank) {
    AxisOrder order(rank);
    std::iota(order.begin(), order.end(), 0);
    return order;
}

std::vector<Dim> permute(std::span<const Dim> items, const AxisOrder& order) {
    std::vector<Dim> permuted;
    for (const std::size_t axis : order) permuted.push_back(items[axis]);
    return permuted;
}

Dim offset_in(const Coordinates& at, const Shape& shape, const AxisOrder& order) {
    return linearize(permute(at, order), permute(shape, order));
}

bool depends_on(const Dim& expression, const Dim& index) {
    const std::string* name = index.as_symbol();
    return name != nullptr &&
           any_symbol(expression, [&](const Dim::Atom& atom) { return atom.name == *name; });
}

std::optional<Dim> stride_along(const Dim& expression, const Dim& index) {
    Dim stride = 0;
    for (const Dim::Term& term : expression.terms()) {
        const Dim whole(term);
        if (!depends_on(whole, index)) continue;
        const Dim factor = substitute(whole, {{*index.as_symbol(), 1}});
        if (factor * index != whole) return std::nullopt;
        stride = stride + factor;
    }
    return stride;
}

std::int64_t typical_value(const Dim& expression, std::int64_t symbol_value) {
    SymbolValues guesses;
    any_symbol(expression, [&](const Dim::Atom& atom) {
        guesses.emplace(atom.name, atom.kind == Dim::Atom::Kind::index ? 0 : symbol_value);
        return false;
    });
    try {
        return evaluate(expression, guesses);
    } catch (const Error&) {
        return std::numeric_limits<std::int32_t>::max();  // The guess overflowed; the real size need not.
    }
}

}  // namespace backplane::codegen
