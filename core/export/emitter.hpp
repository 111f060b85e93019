#pragma once

#include <deque>
#include <functional>

#include "export/serialize.hpp"
#include "export/unique_names.hpp"

namespace backplane::core::exporting {

/// A value of the ONNX model that is being written.
struct Tensor {
    std::string name;
    DataType element = DataType::f32;
};

using Tensors = std::vector<Tensor>;
using Operators = std::set<std::string>;

/// The type in which `op` computes values of `type`: the same, or a wider one if ONNX's operator does not
/// take it or runtimes commonly lack it.
DataType carrier_for(std::string_view op, DataType type);

/// f32 for a 16-bit float.
inline DataType at_least_f32(DataType type) {
    return is_floating(type) && size_of(type) < sizeof(float) ? DataType::f32 : type;
}

/// Builds an ONNX model node by node. Names are unique in the whole model, and what nothing reads is dropped.
class Emitter {
public:
    /// Declares the inputs of `graph`, and keeps the names of its symbols and outputs free.
    explicit Emitter(const Graph& graph);

    [[nodiscard]] const Tensors& inputs() const { return inputs_; }
    [[nodiscard]] const std::vector<std::string>& output_names() const { return output_names_; }
    std::string take_name(const std::string& wish) { return value_names_.take(wish); }

    /// The following nodes are named after `label`.
    void begin(std::string label);
    /// The operators that were needed since the last call, also in bodies and for sizes that were at hand.
    Operators take_operators() { return std::exchange(operators_, {}); }

    /// Adds one node as it is. `op` may have a domain and a dot before it.
    Tensors node(std::string_view op, const Tensors& inputs, SourceAttributes attributes,
                 const std::vector<DataType>& results);
    /// An operator whose result is a truth or has its first operand's type, with casts to its carrier and
    /// back.
    Tensor apply(std::string_view op, Tensors inputs, SourceAttributes attributes = {});
    /// ONNX's Cast, if the type differs.
    Tensor cast(const Tensor& x, DataType to);

    Tensor constant(const TensorType& type, const Weight& elements, const std::string& wish = {});
    /// An infinity becomes an integer type's least or greatest value.
    Tensor scalar(DataType type, double value);
    Tensor integers(const Integers& values);

    /// Whether `x` is a result of the nodes since `begin` that no other node can know of.
    [[nodiscard]] bool is_fresh(const Tensor& x) const { return fresh_.contains(x.name); }
    /// Gives `x` a name from `take_name`, through an Identity unless it is fresh.
    Tensor named(Tensor x, const std::string& name);
    void declare(const Tensor& x, const Shape& shape) { types_.try_emplace(x.name, x.element, shape); }

    /// The graph of the nodes that `build` adds. They may read all that is around them.
    Body body(std::vector<Declaration> inputs, const std::vector<Shape>& output_shapes,
              const std::function<Tensors()>& build);
    /// The bytes of the model, once a value has each of the `output_names`.
    std::string finish() &&;

    // These are in sizes.cpp.

    /// The values of expressions, as a list of i64.
    Tensor sizes(const Shape& dims);
    /// The values of expressions, as i64 of a fixed `shape`.
    Tensor sizes(const Shape& dims, const Shape& shape);
    Tensor reshape(const Tensor& x, const Shape& shape);
    Tensor expand(const Tensor& x, const Shape& shape) { return apply("Expand", {x, sizes(shape)}); }
    /// 0, 1, 2 and so on, in row-major order.
    Tensor numbers(const Shape& shape);

private:
    struct KnownSizes {
        Tensor list;
        Operators operators;
    };

    struct Scope {
        SourceGraph graph;
        std::map<std::string, Tensor> constants;
        std::map<Shape, KnownSizes, StructuralLess> sizes;
    };

    struct InputAxis {
        std::size_t input;
        std::int64_t axis;
    };

    Tensor compute_sizes(const Shape& dims);
    Tensor compute_size(const Dim& dim);
    Tensor compute_atom(const Dim::Atom& atom);
    void drop_unread(SourceGraph& graph);

    UniqueNames value_names_;
    UniqueNames node_names_;
    Tensors inputs_;
    std::vector<std::string> output_names_;
    std::map<Dim, InputAxis, StructuralLess> input_axes_;
    std::map<std::string, std::string> symbol_inputs_;  ///< The names of those that are no input's dimension.
    std::deque<Scope> scopes_;                          ///< The model's graph, and then the open bodies.
    Opsets opsets_;
    ValueTypes types_;
    std::set<std::string> read_;  ///< By the graphs that are complete.

    std::string label_;
    Operators operators_;
    std::set<std::string> fresh_;
    std::size_t first_fresh_node_ = 0;
};

}  // namespace backplane::core::exporting
