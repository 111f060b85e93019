#pragma once

#include <cstring>

#include <backplane/graph/check.hpp>
#include <backplane/half.hpp>

namespace backplane {

/// Appends checked nodes to a graph. Its methods return an operand unchanged when there is nothing
/// to do. A reference into the graph's values does not survive adding a node.
class GraphBuilder {
public:
    explicit GraphBuilder(Graph& graph)
        : graph_(graph), required_(graph.requirements.begin(), graph.requirements.end()) {}
    virtual ~GraphBuilder() = default;

    [[nodiscard]] Graph& graph() const { return graph_; }
    [[nodiscard]] TensorType type(ValueId value) const { return graph_.type(value); }
    [[nodiscard]] Shape shape(ValueId value) const { return graph_.shape(value); }
    [[nodiscard]] DataType element(ValueId value) const { return graph_.type(value).element; }
    [[nodiscard]] std::size_t rank(ValueId value) const { return graph_.type(value).rank(); }

    /// The user's nodes that the following nodes come from.
    void set_origins(std::vector<Origin> origins) { origins_ = std::move(origins); }
    [[nodiscard]] const std::vector<Origin>& origins() const { return origins_; }

    /// Records that `expression` must not be negative at run time.
    void require_nonnegative(const Dim& expression) {
        if (provably_at_most(0, expression) || !required_.insert(expression).second) return;
        graph_.requirements.push_back(expression);
    }

    ValueId input(std::string name, TensorType type) {
        return graph_.inputs.emplace_back(graph_.add_value(std::move(type), std::move(name)));
    }

    /// Checks `node`, which must be built in, and gives it new outputs. Every other method ends here.
    virtual std::vector<ValueId> append(Node node) {
        std::vector<TensorType> results = admit(node);
        return place(std::move(node), std::move(results));
    }

    ValueId apply(Op op, std::vector<ValueId> inputs, Attributes attributes = {}, Weight weight = {}) {
        Node node;
        node.op = op;
        node.inputs = std::move(inputs);
        node.attributes = std::move(attributes);
        node.weight = std::move(weight);
        return append(std::move(node)).front();
    }

    ValueId constant(const TensorType& type, Weight elements) {
        return apply(Op::constant, {}, {{"type", to_attribute(type.element)}, {"shape", type.shape}},
                     std::move(elements));
    }

    /// A constant of rank 0. An infinity becomes an integer type's least or greatest value.
    ValueId scalar(DataType type, double value) { return constant({type, {}}, encode(type, value)); }

    ValueId iota(Shape shape, std::size_t axis) {
        return apply(Op::iota, {}, {{"shape", std::move(shape)}, {"axis", static_cast<std::int64_t>(axis)}});
    }

    /// The value of an expression, as an i64 of rank 0.
    ValueId dim(const Dim& value) {
        return apply(Op::dim, {}, {{"shape", Shape{}}, {"values", Shape{value}}});
    }

    ValueId cast(ValueId x, DataType to) {
        return element(x) == to ? x : apply(Op::cast, {x}, {{"type", to_attribute(to)}});
    }

    ValueId reshape(ValueId x, Shape to) {
        return shape(x) == to ? x : apply(Op::reshape, {x}, {{"shape", std::move(to)}});
    }

    ValueId transpose(ValueId x, Integers order) {
        Integers identity(rank(x));
        std::iota(identity.begin(), identity.end(), 0);
        return order == identity ? x : apply(Op::transpose, {x}, {{"order", std::move(order)}});
    }

    /// Aligns the last axes, as NumPy does.
    ValueId broadcast(ValueId x, Shape to) {
        Shape aligned = shape(x);
        rules::expect(aligned.size() <= to.size(), "cannot broadcast ", type(x), " to rank ", to.size());
        aligned.insert(aligned.begin(), to.size() - aligned.size(), 1);
        x = reshape(x, aligned);
        return aligned == to ? x : apply(Op::broadcast, {x}, {{"shape", std::move(to)}});
    }

    /// The shape that both broadcast to. Dimensions other than the constant 1 are taken to be equal,
    /// which `broadcast` then records as a requirement.
    static Shape common_shape(const Shape& left, const Shape& right) {
        Shape result = left.size() >= right.size() ? left : right;
        const Shape& shorter = left.size() >= right.size() ? right : left;
        auto dim = result.end() - std::ssize(shorter);
        for (const Dim& other : shorter) {
            if (other != 1 && *dim != 1 && other != *dim && other.is_constant() && dim->is_constant()) {
                fail(ErrorCode::invalid_model, "shapes ", list_text(left), " and ", list_text(right),
                     " do not broadcast");
            }
            if (other != 1) *dim = *dim == 1 ? other : std::min(*dim, other, StructuralLess());
            ++dim;
        }
        return result;
    }

    /// A pointwise operation whose operands are broadcast together.
    ValueId pointwise(Op op, std::vector<ValueId> inputs, Attributes attributes = {}) {
        Shape common;
        for (const ValueId input : inputs) common = common_shape(common, shape(input));
        for (ValueId& input : inputs) input = broadcast(input, common);
        return apply(op, std::move(inputs), std::move(attributes));
    }

    ValueId add(ValueId x, ValueId y) { return pointwise(Op::add, {x, y}); }
    ValueId sub(ValueId x, ValueId y) { return pointwise(Op::sub, {x, y}); }
    ValueId mul(ValueId x, ValueId y) { return pointwise(Op::mul, {x, y}); }
    ValueId div(ValueId x, ValueId y) { return pointwise(Op::div, {x, y}); }
    ValueId select(ValueId condition, ValueId x, ValueId y) {
        return pointwise(Op::select, {condition, x, y});
    }
    ValueId compare(Comparison comparison, ValueId x, ValueId y) {
        return pointwise(Op::compare, {x, y}, {{"comparison", to_attribute(comparison)}});
    }

    ValueId slice(ValueId x, Shape starts, Integers steps, Shape to) {
        if (to == shape(x) && starts == Shape(to.size(), 0) && steps == Integers(to.size(), 1)) return x;
        return apply(Op::slice, {x},
                     {{"starts", std::move(starts)}, {"steps", std::move(steps)}, {"shape", std::move(to)}});
    }

    ValueId pad(ValueId x, ValueId value, Shape low, Shape high) {
        if (low == Shape(rank(x), 0) && high == low) return x;
        return apply(Op::pad, {x, value}, {{"low", std::move(low)}, {"high", std::move(high)}});
    }

    ValueId concat(std::vector<ValueId> parts, std::size_t axis) {
        return apply(Op::concat, std::move(parts), {{"axis", static_cast<std::int64_t>(axis)}});
    }

    ValueId reduce(ValueId x, Integers axes, Combiner combiner) {
        if (axes.empty()) return x;
        return apply(Op::reduce, {x}, {{"axes", std::move(axes)}, {"combiner", to_attribute(combiner)}});
    }

protected:
    /// The first half of `append`: checks the node, records its requirements and fills in its origins.
    std::vector<TensorType> admit(Node& node) {
        CheckedNode checked = check_node(graph_, node);
        for (const Dim& requirement : checked.requirements) require_nonnegative(requirement);
        if (node.origins.empty()) node.origins = origins_;
        return std::move(checked.results);
    }

    /// The second half: adds the node with new outputs of these types.
    std::vector<ValueId> place(Node node, std::vector<TensorType> results) {
        node.outputs.clear();
        for (TensorType& result : results) node.outputs.push_back(graph_.add_value(std::move(result)));
        return graph_.nodes.emplace_back(std::move(node)).outputs;
    }

private:
    static Weight encode(DataType type, double value) {
        const auto bytes_of = [](auto number) {
            return copy_to_weight(std::span<const decltype(number)>(&number, 1));
        };
        const auto saturated = [&]<typename T>(T) {
            using Limits = std::numeric_limits<T>;
            if (value >= static_cast<double>(Limits::max())) return bytes_of(Limits::max());
            if (value <= static_cast<double>(Limits::min())) return bytes_of(Limits::min());
            return bytes_of(std::isnan(value) ? T{} : static_cast<T>(value));
        };
        switch (type) {
            case DataType::boolean: return saturated(bool{});
            case DataType::i8: return saturated(std::int8_t{});
            case DataType::i16: return saturated(std::int16_t{});
            case DataType::i32: return saturated(std::int32_t{});
            case DataType::i64: return saturated(std::int64_t{});
            case DataType::u8: return saturated(std::uint8_t{});
            case DataType::u16: return saturated(std::uint16_t{});
            case DataType::u32: return saturated(std::uint32_t{});
            case DataType::u64: return saturated(std::uint64_t{});
            case DataType::f16: return bytes_of(Half(value));
            case DataType::bf16: return bytes_of(BrainHalf(value));
            case DataType::f32: return bytes_of(static_cast<float>(value));
            case DataType::f64: return bytes_of(value);
            default: fail(ErrorCode::unsupported, "a scalar of ", type, " is not supported");
        }
    }

    Graph& graph_;
    std::set<Dim, StructuralLess> required_;
    std::vector<Origin> origins_;
};

}  // namespace backplane
