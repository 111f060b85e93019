#pragma once

#include <cmath>

#include "tpu/stablehlo/module.hpp"

// What the lowerings of the operations share.

namespace backplane::tpu::stablehlo {

struct Context {
    const Style& style;
    Module& module;
    Writer write = {};
    /// Two i64: 0, or 1 + the number of the first check that has failed so far; and the index that failed it.
    Tensor fault = {};

    /// Halves are computed in f32.
    Tensor widen(const Tensor& x);
};

/// One node, with its operands in the module.
struct Call {
    const Node& node;
    Tensors operands;
    Type result;  ///< The first.

    [[nodiscard]] const Tensor& x() const { return operands.front(); }
    [[nodiscard]] Integers sizes(std::string_view attribute) const {
        return evaluate(node.dims(attribute), {});
    }
    [[nodiscard]] std::size_t axis() const { return static_cast<std::size_t>(node.integer("axis")); }
};

/// With the exact semantics of the primitive.
Tensor lower_pointwise(Context& context, Op op, Tensors operands, DataType result,
                       const Attributes& attributes = {});
/// Of f32 or f64.
Tensor error_function(Writer& write, const Tensor& x);
/// `neg`, `abs`, `relu`, `sigmoid` and `gelu`.
Tensor lower_activation(Context& context, const Call& call);
Tensor lower_softmax(Context& context, const Call& call);
Tensor lower_layer_norm(Context& context, const Call& call);

/// The form in which elements are combined.
class Combining {
public:
    Combining(Context& context, Combiner combiner, DataType element);

    [[nodiscard]] std::string_view operation() const;
    [[nodiscard]] Tensor identity() const;
    [[nodiscard]] Tensor enter(const Tensor& x) const;
    [[nodiscard]] Tensor leave(const Tensor& x) const;

private:
    Context& context_;
    Combiner combiner_;
    DataType element_;
    bool uses_keys_;
};

Tensor lower_reduce(Context& context, const Call& call);
Tensor lower_scan(Context& context, const Call& call);
Tensors lower_sort(Context& context, const Call& call);
Tensor lower_max_pool(Context& context, const Call& call);
Tensor lower_average_pool(Context& context, const Call& call);
Tensor lower_dot(Context& context, const Call& call);
Tensor lower_convolution(Context& context, const Call& call);
Tensor lower_gather(Context& context, const Call& call);
Tensor lower_scatter(Context& context, const Call& call);

/// The attribute of a window's padding, with none along the first `skipped` axes.
std::string padding_attribute(std::size_t skipped, const Integers& low, const Integers& high);

}  // namespace backplane::tpu::stablehlo
