#include "codegen/saved_program.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace backplane::codegen {

std::uint64_t checksum_of(std::span<const std::byte> bytes) {
    return XXH3_64bits(bytes.data(), bytes.size());
}

void keep_only_constants(Graph& graph, const std::set<ValueId>& used) {
    std::erase_if(graph.nodes,
                  [&](const Node& node) { return node.op != Op::constant || !used.contains(node.output()); });
    graph.nodes.shrink_to_fit();
}

SavedGraph save_graph(const Graph& graph, std::size_t subgraph_values, const std::set<ValueId>& used) {
    const std::vector<const Node*> constants = producers_of(graph);
    SavedGraph saved{subgraph_values, graph.values.size(), {}};
    for (const ValueId id : used) {
        SavedValue& value = saved.used.emplace_back(SavedValue{id, graph.type(id), {}});
        if (id < subgraph_values || constants[id] == nullptr) continue;
        const std::span<const std::byte> elements = constants[id]->weight->bytes();
        value.elements.assign(reinterpret_cast<const char*>(elements.data()), elements.size());
    }
    return saved;
}

Graph restore_graph(SavedGraph saved, const Graph& subgraph) {
    if (saved.subgraph_values != subgraph.values.size())
        fail(ErrorCode::invalid_argument, "the kernel is of another subgraph");
    Graph graph{.values = std::vector<Value>(saved.value_count),
                .inputs = subgraph.inputs,
                .outputs = subgraph.outputs};
    const std::vector<const Node*> producers = producers_of(subgraph);
    for (SavedValue& value : saved.used) {
        graph.values.at(value.id).type = std::move(value.type);
        Weight weight = value.elements.empty() ? nullptr : copy_to_weight<char>(value.elements);
        if (value.id < producers.size() && producers[value.id] != nullptr)
            weight = producers[value.id]->weight;
        if (weight)
            graph.nodes.push_back({.op = Op::constant, .outputs = {value.id}, .weight = std::move(weight)});
    }
    return graph;
}

std::vector<std::byte> seal(ArchiveWriter archive) {
    archive.write_each(checksum_of(archive.bytes));
    return std::move(archive.bytes);
}

ArchiveReader unseal(std::span<const std::byte> bytes, std::uint64_t version) {
    const std::span<const std::byte> content =
        bytes.first(bytes.size() - std::min(bytes.size(), sizeof(std::uint64_t)));
    if (ArchiveReader(bytes.subspan(content.size())).read<std::uint64_t>() != checksum_of(content))
        fail(ErrorCode::invalid_argument, "the kernel's bytes are damaged");
    ArchiveReader archive(content);
    if (archive.read<std::uint64_t>() != version)
        fail(ErrorCode::unsupported, "the kernel is of another version of this plugin");
    return archive;
}

}  // namespace backplane::codegen
