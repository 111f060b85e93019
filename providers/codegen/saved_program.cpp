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

RestoredGraph::RestoredGraph(SavedGraph saved, const Graph& subgraph)
    : graph_{.values = std::vector<Value>(subgraph.values.size()),
             .inputs = subgraph.inputs,
             .outputs = subgraph.outputs} {
    if (saved.subgraph_values != subgraph.values.size())
        fail(ErrorCode::invalid_argument, "the kernel is of another subgraph");
    const std::vector<const Node*> producers = producers_of(subgraph);
    for (SavedValue& value : saved.used) {
        expect_well_formed(value.id < saved.value_count && find_data_type(value.type.element) != nullptr);
        ValueId id = value.id;
        Weight weight;
        if (id < saved.subgraph_values) {
            // Symbols have been renamed.
            expect_well_formed(!subgraph.type(id).is_static() || value.type == subgraph.type(id));
            if (producers[id] != nullptr) weight = producers[id]->weight;
        } else {
            id = graph_.add_value({});
            if (!value.elements.empty()) weight = copy_to_weight<char>(value.elements);
        }
        expect_well_formed(numbers_.emplace(value.id, id).second);
        graph_.values[id].type = std::move(value.type);
        if (!weight) continue;
        const TensorType& type = graph_.type(id);
        expect_well_formed(type.is_static() && type.byte_size() == std::ssize(weight->bytes()));
        constants_.insert(id);
        graph_.nodes.push_back({.op = Op::constant, .outputs = {id}, .weight = std::move(weight)});
    }
}

void RestoredGraph::renumber(ValueId& value) const {
    const auto found = numbers_.find(value);
    expect_well_formed(found != numbers_.end());
    value = found->second;
}

void RestoredGraph::renumber(Operand& operand) const {
    expect_well_formed(operand.kind <= Operand::Kind::fault);
    if (!operand.has_value()) return;
    renumber(operand.value);
    if (operand.kind == Operand::Kind::tensor) {
        expect_well_formed(operand.order.empty());
    } else {
        expect_well_formed(
            constants_.contains(operand.value) && !operand.order.empty() &&
            std::ranges::is_permutation(operand.order, row_major(graph_.type(operand.value).rank())));
    }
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
        fail(ErrorCode::incompatible_version, "the kernel is of another version of this plugin");
    return archive;
}

}  // namespace backplane::codegen
