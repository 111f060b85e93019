#include "cpu_runtime/support.hpp"

#include <backplane/graph/operations.hpp>

#include "codegen/cpu/tiling.hpp"

namespace backplane::cpu_runtime {
namespace {

constexpr std::string_view winograd_key = "winograd";

}  // namespace

void add_abilities(HardwareCapability& capability) {
    for (const DataTypeInfo& type : data_types) capability.data_types.push_back(type.type);
    for (const OpInfo& op : operations) {
        if (is_primitive(op.op) || op.op == Op::convolution) capability.operations.emplace_back(op.name);
    }
    capability.exact = true;
    capability.deterministic = true;
    capability.options = {std::string(winograd_key)};
    capability.largest_baked_weight_bytes = sizeof(double);  // A single number becomes part of the code.
    capability.layouts = {"row-major"};
    capability.precision_losses = {"exp, tanh and erf in f32 have a relative error of up to 5e-7",
                                   "Winograd's convolution rounds about three times as much, and spreads NaN "
                                   "and infinities to nearby outputs"};
}

Support support_for(const Graph& graph, const Node& node, const CompilationOptions& options) {
    for (const auto* values : {&node.inputs, &node.outputs}) {
        for (const ValueId value : *values) {
            const DataType type = graph.type(value).element;
            if (find_data_type(type) == nullptr) return Support::no(concatenate("it has no code for ", type));
        }
    }
    if (is_primitive(node.op)) return Support::native();
    if (is_control_flow(node.op)) return Support::no("it leaves control flow to the host");
    const codegen::cpu::Tuning tuning{{}, options.optimization_level};
    // The pieces of other composites fuse with each other and with their neighbours.
    const bool tiled = node.op == Op::convolution && codegen::cpu::is_tiled_convolution(graph, node, tuning);
    return tiled ? Support::native() : Support::decompose();
}

codegen::cpu::Tuning tuning_for(const InstructionSet& instruction_set, const CompilationOptions& options) {
    codegen::cpu::Tuning tuning{.machine = instruction_set.machine,
                                .level = options.optimization_level,
                                .precision = options.precision};
    if (const auto given = options.provider_options.find(winograd_key);
        given != options.provider_options.end()) {
        if (given->second != "on" && given->second != "off")
            fail(ErrorCode::invalid_argument, "option 'winograd' is '", given->second,
                 "', not 'on' or 'off'");
        tuning.winograd = given->second == "on";
    }
    return tuning;
}

}  // namespace backplane::cpu_runtime
