#include "verify/onnx_writer.hpp"

#include <backplane/c/onnx_export.h>
#include <backplane/graph/operations.hpp>

#include "export/serialize.hpp"
#include "export/unique_names.hpp"

namespace backplane::core {

std::string serialize_as_onnx(const Graph& graph) {
    exporting::UniqueNames value_names;
    exporting::UniqueNames node_names;
    std::vector<std::string> names;
    names.reserve(graph.values.size());
    for (const Value& value : graph.values) names.push_back(value_names.take(value.name));
    const auto declared = [&](ValueId value) {
        return exporting::declaration(names[value], graph.type(value));
    };

    SourceModel model;
    model.opsets = {{"", BP_ONNX_OPSET}, {std::string(own_domain), 1}};
    std::ranges::transform(graph.inputs, std::back_inserter(model.inputs), declared);
    std::ranges::transform(graph.outputs, std::back_inserter(model.outputs), declared);
    for (const Node& node : graph.nodes) {
        if (node.op == Op::constant) {
            model.initializers[names[node.output()]] = {graph.type(node.output()), node.weight};
            continue;
        }
        SourceNode& written = model.nodes.emplace_back();
        const std::size_t dot = node.other_name.rfind('.');
        written.domain = node.op == Op::other ? node.other_name.substr(0, dot) : own_domain;
        written.op_type = node.op == Op::other ? node.other_name.substr(dot + 1) : name_of(node);
        model.opsets.try_emplace(written.domain, 1);
        written.name = node_names.take(node.origins.empty() ? written.op_type : node.origins.back().name);
        for (const ValueId input : node.inputs) written.inputs.push_back(names[input]);
        for (const ValueId output : node.outputs) written.outputs.push_back(names[output]);
        written.attributes = exporting::source_attributes(node.attributes);
    }
    return exporting::serialize(model);
}

}  // namespace backplane::core
