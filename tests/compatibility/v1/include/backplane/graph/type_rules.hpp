#pragma once

#include <backplane/graph/dim_algebra.hpp>
#include <backplane/graph/graph.hpp>

// Each rule checks the operands and attributes of one kind of node, and gives the types of its results.

namespace backplane::rules {

using Types = std::vector<TensorType>;

template <typename... Parts>
void expect(bool condition, const Parts&... parts) {
    if (!condition) fail(ErrorCode::invalid_model, parts...);
}

/// A node being checked. What can only be decided at run time is collected in `requirements`.
struct Check {
    const Graph& graph;
    const Node& node;
    std::vector<Dim> requirements;

    [[nodiscard]] const TensorType& operand(std::size_t index) const {
        return graph.type(node.inputs.at(index));
    }

    template <typename... Parts>
    void require_at_most(const Dim& left, const Dim& right, const Parts&... complaint) {
        if (provably_at_most(left, right)) return;
        expect(!provably_less(right, left), complaint...);
        requirements.push_back(right - left);
    }

    /// Requires two dimensions to be equal, and gives the simpler spelling.
    template <typename... Parts>
    Dim unify(const Dim& left, const Dim& right, const Parts&... complaint) {
        if (left == right) return left;
        require_at_most(left, right, complaint...);
        require_at_most(right, left, complaint...);
        return std::min(left, right, StructuralLess());
    }

    /// Unifies `type` with `other` in everything but the axis `except`.
    void merge(TensorType& type, const TensorType& other, std::optional<std::size_t> except = {}) {
        const TensorType first = type;
        expect(type.element == other.element && type.rank() == other.rank(), first, " does not match ",
               other);
        for (std::size_t axis = 0; axis < type.rank(); ++axis) {
            if (axis == except) continue;
            type.shape[axis] = unify(first.shape[axis], other.shape[axis], first, " does not match ", other);
        }
    }

    [[nodiscard]] std::size_t axis(std::size_t rank) const {
        return checked_axis(node.integer("axis"), rank);
    }

    const Shape& shape_attribute() {
        const Shape& shape = node.dims("shape");
        for (const Dim& dim : shape) require_at_most(0, dim, "a dimension is negative: ", dim);
        return shape;
    }

    /// An attribute with one entry per axis.
    template <typename List>
    [[nodiscard]] const List& per_axis(std::string_view name, std::size_t axes) const {
        const auto& list = get_attribute<List>(node.attributes, name);
        expect(list.size() == axes, "'", name, "' has ", list.size(), " entries for ", axes, " axes");
        return list;
    }

    /// A per-axis attribute of sizes that are at least `least`.
    template <typename List>
    const List& sizes(std::string_view name, std::size_t axes, std::int64_t least) {
        const auto& list = per_axis<List>(name, axes);
        for (const auto& size : list) require_at_most(least, size, "'", name, "' must be at least ", least);
        return list;
    }

    static std::size_t checked_axis(std::int64_t axis, std::size_t rank) {
        expect(axis >= 0 && std::cmp_less(axis, rank), "axis ", axis, " is out of range for rank ", rank);
        return static_cast<std::size_t>(axis);
    }

    static std::vector<bool> distinct_axes(const Integers& axes, std::size_t rank) {
        std::vector<bool> listed(rank, false);
        for (const std::int64_t axis : axes) {
            expect(!listed[checked_axis(axis, rank)], "axis ", axis, " is listed twice");
            listed[static_cast<std::size_t>(axis)] = true;
        }
        return listed;
    }
};

inline Types constant(Check& check) {
    const TensorType type{data_type_in(check.node.attributes), check.shape_attribute()};
    expect(type.is_static() && check.node.weight != nullptr, "a constant needs a fixed shape and elements");
    const auto size = std::ssize(check.node.weight->bytes());
    expect(type.byte_size() == size, type, " takes ", type.byte_size(), " bytes, but ", size, " are given");
    return {type};
}

inline Types iota(Check& check) {
    const TensorType type{DataType::i64, check.shape_attribute()};
    Check::checked_axis(check.node.integer("axis"), type.rank());
    return {type};
}

inline Types dim(Check& check) {
    const TensorType type{DataType::i64, check.shape_attribute()};
    expect(type.element_count() == std::ssize(check.node.dims("values")), "the values do not fill ", type);
    return {type};
}

inline Types same(Check& check) {
    TensorType type = check.operand(0);
    for (std::size_t i = 1; i < check.node.inputs.size(); ++i) check.merge(type, check.operand(i));
    return {type};
}

inline Types cast(Check& check) {
    return {{data_type_in(check.node.attributes), check.operand(0).shape}};
}

inline Types bitcast(Check& check) {
    const DataType from = check.operand(0).element;
    const DataType to = data_type_in(check.node.attributes);
    expect(info(from).bits == info(to).bits && to != DataType::boolean, "cannot reinterpret ", from, " as ",
           to);
    return cast(check);
}

inline Types compare(Check& check) {
    comparison_of(check.node.attributes);
    return {{DataType::boolean, same(check).front().shape}};
}

inline Types select(Check& check) {
    expect(check.operand(0).element == DataType::boolean, "the condition is ", check.operand(0),
           ", not bool");
    TensorType type = check.operand(1);
    check.merge(type, check.operand(2));
    check.merge(type, {type.element, check.operand(0).shape});
    return {type};
}

inline Types reshape(Check& check) {
    const TensorType& input = check.operand(0);
    const TensorType type{input.element, check.shape_attribute()};
    check.unify(input.element_count(), type.element_count(), "cannot reshape ", input, " to ", type);
    return {type};
}

inline Types transpose(Check& check) {
    const TensorType& input = check.operand(0);
    const auto& order = check.per_axis<Integers>("order", input.rank());
    Check::distinct_axes(order, input.rank());
    TensorType type{input.element, {}};
    for (const std::int64_t axis : order) type.shape.push_back(input.shape[static_cast<std::size_t>(axis)]);
    return {type};
}

inline Types broadcast(Check& check) {
    const TensorType& input = check.operand(0);
    const TensorType type{input.element, check.sizes<Shape>("shape", input.rank(), 0)};
    for (std::size_t axis = 0; axis < type.rank(); ++axis) {
        if (input.shape[axis] == 1) continue;
        check.unify(input.shape[axis], type.shape[axis], "cannot broadcast ", input, " to ", type);
    }
    return {type};
}

inline Types slice(Check& check) {
    const TensorType& input = check.operand(0);
    const TensorType type{input.element, check.sizes<Shape>("shape", input.rank(), 0)};
    const auto& starts = check.per_axis<Shape>("starts", input.rank());
    const auto& steps = check.per_axis<Integers>("steps", input.rank());
    for (std::size_t axis = 0; axis < type.rank(); ++axis) {
        expect(steps[axis] != 0, "a step is zero");
        if (type.shape[axis] == 0) continue;
        const Dim last = starts[axis] + ((type.shape[axis] - 1) * steps[axis]);
        const bool forwards = steps[axis] > 0;
        check.require_at_most(0, forwards ? starts[axis] : last, "the slice leaves ", input);
        check.require_at_most(forwards ? last : starts[axis], input.shape[axis] - 1, "the slice leaves ",
                              input);
    }
    return {type};
}

inline Types pad(Check& check) {
    TensorType type = check.operand(0);
    expect(check.operand(1) == TensorType{type.element, {}}, "the padding must be a scalar of ",
           type.element);
    const auto& low = check.sizes<Shape>("low", type.rank(), 0);
    const auto& high = check.sizes<Shape>("high", type.rank(), 0);
    for (std::size_t axis = 0; axis < type.rank(); ++axis) {
        type.shape[axis] = low[axis] + type.shape[axis] + high[axis];
    }
    return {type};
}

inline Types concat(Check& check) {
    TensorType type = check.operand(0);
    const std::size_t axis = check.axis(type.rank());
    for (std::size_t i = 1; i < check.node.inputs.size(); ++i) {
        check.merge(type, check.operand(i), axis);
        type.shape[axis] = type.shape[axis] + check.operand(i).shape[axis];
    }
    return {type};
}

/// Checks how gather and scatter address operand 0 from each position of `shape`.
inline void addressing(Check& check, const Shape& shape, std::size_t first_index) {
    const TensorType& data = check.operand(0);
    std::size_t next = first_index;
    const auto& sources = check.per_axis<Integers>("sources", data.rank());
    for (std::size_t axis = 0; axis < data.rank(); ++axis) {
        if (sources[axis] != -1) {
            const Dim& extent = shape[Check::checked_axis(sources[axis], shape.size())];
            check.require_at_most(extent, data.shape[axis], extent, " exceeds axis ", axis, " of ", data);
            continue;
        }
        expect(next < check.node.inputs.size(), "axis ", axis, " has no index operand");
        const TensorType& index = check.operand(next++);
        expect(index.element == DataType::i64 && index.rank() == shape.size(), "indices of ", index,
               " must be i64 of rank ", shape.size());
        for (std::size_t i = 0; i < shape.size(); ++i) {
            if (index.shape[i] != 1) check.unify(index.shape[i], shape[i], index, " does not fit ", shape[i]);
        }
    }
    expect(next == check.node.inputs.size(), "there are more index operands than indexed axes");
}

inline Types gather(Check& check) {
    const TensorType type{check.operand(0).element, check.shape_attribute()};
    addressing(check, type.shape, 1);
    return {type};
}

inline Types scatter(Check& check) {
    const TensorType& updates = check.operand(1);
    expect(combiner_of(check.node.attributes) == Combiner::replace || !is_storage_only(updates.element),
           updates.element, " can only be replaced, not combined");
    expect(updates.element == check.operand(0).element, updates, " cannot update ", check.operand(0));
    addressing(check, updates.shape, 2);
    return {check.operand(0)};
}

inline Types reduce(Check& check) {
    expect(combiner_of(check.node.attributes) != Combiner::replace, "cannot reduce by replacing");
    TensorType type = check.operand(0);
    const std::vector<bool> reduced = Check::distinct_axes(check.node.integers("axes"), type.rank());
    for (std::size_t axis = 0; axis < type.rank(); ++axis) {
        if (reduced[axis]) type.shape[axis] = 1;
    }
    return {type};
}

inline Types along_axis(Check& check) {
    Check::checked_axis(check.node.integer("axis"), check.operand(0).rank());
    return {check.operand(0)};
}

inline Types scan(Check& check) {
    expect(combiner_of(check.node.attributes) != Combiner::replace, "cannot scan by replacing");
    return along_axis(check);
}

inline Types sort(Check& check) {
    return {along_axis(check).front(), {DataType::i64, check.operand(0).shape}};
}

inline Types dot(Check& check) {
    const TensorType& left = check.operand(0);
    const TensorType& right = check.operand(1);
    expect(left.element == right.element && left.rank() >= 2 &&
               (right.rank() == 2 || right.rank() == left.rank()),
           "cannot multiply ", left, " by ", right);
    TensorType type = left;
    for (std::size_t axis = 0; axis + 2 < right.rank(); ++axis) {
        type.shape[axis] =
            check.unify(left.shape[axis], right.shape[axis], "cannot multiply ", left, " by ", right);
    }
    check.unify(left.shape.back(), right.shape[right.rank() - 2], "cannot multiply ", left, " by ", right);
    type.shape.back() = right.shape.back();
    return {type};
}

}  // namespace backplane::rules
