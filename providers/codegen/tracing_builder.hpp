#pragma once

#include <backplane/graph/builder.hpp>

namespace backplane::codegen {

struct Range {
    std::int64_t least;
    std::int64_t greatest;

    [[nodiscard]] bool contains(const Range& other) const {
        return least <= other.least && other.greatest <= greatest;
    }
};

/// Generated code that relies on this is wrong for weights outside the range.
struct WeightRange {
    ValueId constant;
    Range range;
};

/// A builder that can look back at how a value was made.
class TracingBuilder : public GraphBuilder {
public:
    using GraphBuilder::GraphBuilder;

    /// A copy, since adding nodes moves them. That of an input has no operands, and `Op::other`.
    Node producer(ValueId value) {
        const std::vector<Node>& nodes = graph().nodes;
        for (; indexed_ < nodes.size(); ++indexed_) producers_[nodes[indexed_].output()] = indexed_;
        const auto found = producers_.find(value);
        return found != producers_.end() ? nodes[found->second] : Node();
    }

    /// Adds one of the generator's own nodes.
    ValueId add_own(Node node, TensorType result) {
        node.origins = origins();
        return place(std::move(node), {std::move(result)}).front();
    }

    /// `x` combined with one number.
    ValueId with_number(Op op, ValueId x, std::int64_t number) {
        return pointwise(op, {x, scalar(element(x), static_cast<double>(number))});
    }

    std::vector<WeightRange> relied_on;

private:
    std::map<ValueId, std::size_t> producers_;
    std::size_t indexed_ = 0;
};

}  // namespace backplane::codegen
