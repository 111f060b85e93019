#pragma once

#include "export/emitter.hpp"

namespace backplane::core::exporting {

/// What the model holds for one value of a graph. ONNX broadcasts by itself, so a broadcast and the pointwise
/// results after it stay narrow: they keep their axes of 1 until a reader needs them whole.
struct Held {
    Shape shape;                           ///< Of the narrow form.
    Tensor narrow;                         ///< Of a constant: its type, and the wish for its name.
    Weight elements;                       ///< Of a constant, which is written in whichever shape is read.
    std::optional<Tensor> whole;           ///< If it differs, and is needed.
    std::optional<ValueId> reshaped_from;  ///< Lets two reshapes become one.
};

/// One node that is being written. Pointwise operands and indices are narrow, and all others whole.
class Call {
public:
    Call(Emitter& emitter, const Graph& whole, const Node& subject, std::span<const Held> values)
        : emit(emitter), graph(whole), node(subject), values_(values) {}

    [[nodiscard]] Tensor input(std::size_t index) const;
    /// Those from `first` on.
    [[nodiscard]] Tensors inputs(std::size_t first = 0) const;
    /// The operand in another shape with as many elements.
    [[nodiscard]] Tensor input_as(std::size_t index, const Shape& shape) const;
    /// The shape of `input(index)`.
    [[nodiscard]] const Shape& shape(std::size_t index) const;
    [[nodiscard]] DataType element(std::size_t index) const { return graph.type(node.inputs[index]).element; }
    [[nodiscard]] const TensorType& result() const { return graph.type(node.output()); }
    [[nodiscard]] std::vector<DataType> result_elements() const;
    /// The elements that the operand consists of or repeats, if they are constant; otherwise null.
    [[nodiscard]] const Weight& constant(std::size_t index) const { return held(index).elements; }

    Emitter& emit;
    const Graph& graph;
    const Node& node;

private:
    [[nodiscard]] const Held& held(std::size_t index) const { return values_[node.inputs.at(index)]; }
    [[nodiscard]] const Tensor* expanded(std::size_t index) const;

    std::span<const Held> values_;
};

/// Adds the nodes of a region, and gives its outputs.
Tensors write_region(Emitter& emit, const Graph& region, const Tensors& inputs);
/// Adds the decomposition of a composite that ONNX's operator cannot express.
Tensors write_pieces(const Call& call);

/// What one node of a graph becomes.
struct Outcome {
    Operators operators;
    std::string refusal;
};

std::vector<Outcome> describe_nodes(const Graph& graph);
std::string write_model(const Graph& graph);

/// The shape in which `iota` is written.
inline Shape line_along(const Shape& shape, std::size_t axis) {
    Shape line(shape.size(), 1);
    line[axis] = shape[axis];
    return line;
}

/// Surrounds `x` with a scalar, if any amount is not 0.
Tensor padded(Emitter& emit, const Tensor& x, const Tensor& value, Shape low, const Shape& high);

/// The node's combiner. For bool it is never `add` or `mul`, which mean `max` and `min`.
Combiner combiner_for(const Call& call);

/// How one operation is written. It throws `ErrorCode::unsupported` for a node that cannot be.
struct Translation {
    Op op;
    Tensors (*write)(const Call& call);
};

using Translations = std::vector<Translation>;

Translations control_flow_translations();
Translations indexing_translations();
Translations movement_translations();
Translations pointwise_translations();
Translations reduction_translations();
Translations window_translations();

}  // namespace backplane::core::exporting
