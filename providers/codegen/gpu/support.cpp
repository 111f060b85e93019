#include "codegen/gpu/support.hpp"

#include <backplane/graph/operations.hpp>

#include "codegen/gpu/options.hpp"
#include "codegen/halves.hpp"

namespace backplane::codegen::gpu {

std::string why_not(const Target& target, DataType type) {
    if (find_data_type(type) == nullptr || is_storage_only(type))
        return concatenate("it has no code for ", type);
    const auto lacks = [&](const char* feature) {
        return concatenate(type, " needs ", feature, ", which the device lacks");
    };
    if (type == DataType::f64 && !target.has_fp64) return lacks("64-bit floats");
    if (size_of(type) == 8 && !target.has_int64) return lacks("64-bit integers");
    if (size_of(type) == 2 && !target.stores_16_bits) return lacks("16-bit storage");
    if (size_of(type) == 1 && !target.stores_8_bits) return lacks("8-bit storage");
    return {};
}

HardwareCapability capability_of(const Target& target) {
    HardwareCapability capability;
    for (const DataTypeInfo& type : data_types) {
        if (why_not(target, type.type).empty()) capability.data_types.push_back(type.type);
    }
    for (const OpInfo& op : operations) {
        if (is_primitive(op.op) || op.op == Op::convolution || op.op == Op::softmax)
            capability.operations.emplace_back(op.name);
    }
    capability.exact = true;
    capability.deterministic = true;
    capability.options = {std::string(indices_key)};
    for (const auto& [precision, name] : reduced_precisions) {
        if (target.fragments.contains(precision) || (precision == Precision::fp16 && target.stores_16_bits))
            capability.options.push_back(concatenate("precision=", name));
    }
    capability.largest_baked_weight_bytes = sizeof(double);  // A single number becomes part of the code.
    capability.layouts = {"row-major"};
    capability.precision_losses = {
        "exp, tanh, erf, log, pow, sin, cos and atan2 are within a few units in the last place"};
    return capability;
}

Support support_for(const Target& target, const Graph& graph, const Node& node) {
    if (is_control_flow(node.op)) return Support::no("it leaves control flow to the host");
    for (const auto* values : {&node.inputs, &node.outputs}) {
        for (const ValueId value : *values) {
            if (std::string reason = why_not(target, graph.type(value).element); !reason.empty())
                return Support::no(std::move(reason));
        }
    }
    const DataType first = graph.type(node.inputs.empty() ? node.output() : node.inputs[0]).element;
    if (node.op == Op::convolution || (node.op == Op::softmax && first == DataType::f32))
        return Support::native();
    // The pieces of other composites fuse with each other and with their neighbours.
    if (!is_primitive(node.op)) return Support::decompose();

    if (node.op == Op::cast && is_half(data_type_in(node.attributes)) &&
        rounds_through_f64(first, data_type_in(node.attributes)) && !why_not(target, DataType::f64).empty())
        return Support::no(
            concatenate("rounding ", first, " to bf16 needs 64-bit floats, which the device lacks"));
    return Support::native();
}

}  // namespace backplane::codegen::gpu
