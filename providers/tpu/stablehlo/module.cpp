#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <backplane/graph/operations.hpp>

#include "tpu/stablehlo/graph_lowering.hpp"

namespace backplane::tpu::stablehlo {
namespace {

bool matches(const std::string& pattern, const std::string& name) {
    return pattern == name || fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

/// A pattern passes over what it cannot cut evenly, but a name does not.
std::optional<std::size_t> sharded_axis_of(const Parameter& parameter, const Style& style) {
    const Integers& shape = parameter.type.shape;
    for (const auto& [pattern, axis] : style.shard_rules) {
        if (!matches(pattern, parameter.name)) continue;
        if (axis < shape.size() && shape[axis] % style.partitions == 0) return axis;
        if (pattern == parameter.name)
            fail(ErrorCode::invalid_argument, "'", pattern, "' is ", list_text(shape), ", so its axis ", axis,
                 " cannot be cut into ", style.partitions, " equal pieces");
    }
    return std::nullopt;
}

/// With no axis it is whole on every partition.
std::string sharding_attribute(const Type& type, std::optional<std::size_t> axis, const Style& style) {
    std::vector<std::string> axes(type.shape.size(), style.uses_shardy ? "{}" : "1");
    if (axis) axes[*axis] = style.uses_shardy ? "{\"partitions\"}" : fmt::to_string(style.partitions);
    if (style.uses_shardy)
        return fmt::format("sdy.sharding = #sdy.sharding<@mesh, [{}]>", fmt::join(axes, ", "));
    return fmt::format(
        "mhlo.sharding = \"{{{}}}\"",
        axis ? fmt::format("devices=[{}]<=[{}]", fmt::join(axes, ","), style.partitions) : "replicated");
}

std::string declare_parameters(Module& module, const Tensors& tensors, const Style& style) {
    std::multimap<std::string, std::size_t> results_without_donor;  // By type, and then in order.
    for (std::size_t result = 0; style.partitions == 1 && result < module.results.size(); ++result)
        results_without_donor.emplace(module.results[result].type.text(), result);
    std::vector<std::string> declarations;
    for (Parameter& parameter : module.parameters) {
        std::string attribute;
        parameter.sharded_axis = sharded_axis_of(parameter, style);
        if (style.partitions > 1 && (parameter.sharded_axis || !style.leaves_parameters_open))
            attribute = sharding_attribute(parameter.type, parameter.sharded_axis, style);
        const std::string type = parameter.type.text();
        if (const auto [first, end] = results_without_donor.equal_range(type);
            first != end && !parameter.weight) {
            parameter.is_donor = true;
            attribute = fmt::format("tf.aliasing_output = {} : i32", first->second);
            results_without_donor.erase(first);
        }
        declarations.push_back(fmt::format("\n      {}: {}{}", tensors[declarations.size()].name, type,
                                           attribute.empty() ? "" : " {" + attribute + "}"));
    }
    return fmt::format("{}", fmt::join(declarations, ","));
}

std::string declare_results(const Tensors& results, const Style& style) {
    std::vector<std::string> declarations;
    for (const Tensor& result : results) {
        declarations.push_back(result.text());
        if (style.partitions > 1 && !style.leaves_outputs_open)
            declarations.back() += " {" + sharding_attribute(result, std::nullopt, style) + "}";
    }
    return fmt::format("{}", fmt::join(declarations, ", "));
}

}  // namespace

std::string why_not(const Graph& graph, const Node& node, std::span<const DataType> types) {
    if (node.op == Op::other) return concatenate("it has no code for ", name_of(node));
    for (const auto* values : {&node.inputs, &node.outputs}) {
        for (const ValueId value : *values) {
            const DataType type = graph.type(value).element;
            if (std::ranges::count(types, type) == 0) return concatenate("it has no code for ", type);
        }
    }
    for (const Graph& region : node.regions) {
        for (const Node& inner : region.nodes) {
            if (std::string reason = why_not(region, inner, types); !reason.empty()) return reason;
        }
    }
    return {};
}

Module lower(const Graph& subgraph, const Style& style) {
    Module module;
    Context context{style, module};
    context.fault = context.write.bits({DataType::i64, {2}}, 0);
    GraphLowering lowering(context);
    Tensors inputs;
    for (const ValueId input : subgraph.inputs)
        inputs.push_back(lowering.add_parameter(
            {type_of(subgraph.type(input)), subgraph.values[input].name, nullptr, inputs.size()}));

    Tensors results;
    for (std::size_t output = 0; const Tensor& tensor : lowering.lower(subgraph, inputs)) {
        if (tensor.count() != 0) module.results.push_back({results.emplace_back(tensor), output});
        ++output;
    }
    if (module.tells_of_faults()) results.push_back(context.fault);
    context.write.apply_many("func.return", results, {});
    module.text = fmt::format(
        R"(module @backplane attributes {{mhlo.num_replicas = {} : i32, mhlo.num_partitions = {} : i32}} {{
{}  func.func public @main({}) -> ({}) {{
{}  }}
}}
)",
        style.replicas, style.partitions,
        style.uses_shardy ? fmt::format("  sdy.mesh @mesh = <[\"partitions\"={}]>\n", style.partitions) : "",
        declare_parameters(module, lowering.parameters(), style), declare_results(results, style),
        context.write.text());
    return module;
}

}  // namespace backplane::tpu::stablehlo
