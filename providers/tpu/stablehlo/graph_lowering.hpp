#pragma once

#include "tpu/stablehlo/context.hpp"

namespace backplane::tpu::stablehlo {

/// Writes the nodes of a graph and of its regions. Their constants become parameters of the module.
class GraphLowering {
public:
    explicit GraphLowering(Context& context) : context_(context) {}

    Tensor add_parameter(Parameter parameter);
    /// Gives the outputs.
    Tensors lower(const Graph& graph, const Tensors& inputs);
    /// By parameter of the module.
    [[nodiscard]] const Tensors& parameters() const { return parameters_; }

private:
    Tensors lower_node(const Graph& graph, const Call& call);
    Tensor lower_constant(const Call& call, const std::string& name);
    Tensors lower_branch(const Graph& graph, const Call& call);
    Tensors lower_loop(const Graph& graph, const Call& call);

    Context& context_;
    Tensors parameters_;
    std::map<std::pair<DataType, std::uint64_t>, Tensor> numbers_;  ///< The parameters that hold one.
};

}  // namespace backplane::tpu::stablehlo
