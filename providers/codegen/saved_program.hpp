#pragma once

#include "codegen/archive.hpp"
#include "codegen/operand.hpp"
#include "codegen/savings.hpp"
#include "codegen/work.hpp"

// What the serialised kernels of all generators have in common. Compiled files hold these bytes.

namespace backplane::codegen {

/// A tensor that steps use.
struct SavedValue {
    ValueId id = 0;
    TensorType type;
    std::string elements;  ///< Of a constant that the generator has made.
};

/// A scheduled graph without its nodes, and without the subgraph's weights.
struct SavedGraph {
    std::size_t subgraph_values = 0;  ///< The values after these are the generator's own.
    std::size_t value_count = 0;
    std::vector<SavedValue> used;
};

template <typename Step>
std::set<ValueId> values_in_use(const std::vector<Step>& steps) {
    std::set<ValueId> used;
    for (const Step& step : steps) {
        for (const Operand& operand : step.operands) {
            if (operand.has_value()) used.insert(operand.value);
        }
    }
    return used;
}

/// Once a graph is scheduled, its only nodes that matter are the constants that steps read.
void keep_only_constants(Graph& graph, const std::set<ValueId>& used);

SavedGraph save_graph(const Graph& graph, std::size_t subgraph_values, const std::set<ValueId>& used);

/// A `SavedGraph` with the subgraph's weights. The generator's own values are numbered anew, without gaps, so
/// that no saved number decides how much is allocated.
class RestoredGraph {
public:
    RestoredGraph(SavedGraph saved, const Graph& subgraph);

    /// These give what a saved step refers to its new number. They fail unless the graph has it.
    void renumber(ValueId& value) const;
    void renumber(Operand& operand) const;

    [[nodiscard]] Graph finish() && { return std::move(graph_); }

private:
    Graph graph_;
    std::map<ValueId, ValueId> numbers_;  ///< By saved number.
    std::set<ValueId> constants_;
};

std::uint64_t checksum_of(std::span<const std::byte> bytes);
/// Adds a checksum to an archive that begins with the version of its format.
std::vector<std::byte> seal(ArchiveWriter archive);
/// Checks both, and reads on after the version. Another one is `ErrorCode::incompatible_version`.
ArchiveReader unseal(std::span<const std::byte> bytes, std::uint64_t version);

template <>
inline constexpr auto members_of<SavedValue> =
    std::tuple{&SavedValue::id, &SavedValue::type, &SavedValue::elements};
template <>
inline constexpr auto members_of<SavedGraph> =
    std::tuple{&SavedGraph::subgraph_values, &SavedGraph::value_count, &SavedGraph::used};
template <>
inline constexpr auto members_of<TensorType> = std::tuple{&TensorType::element, &TensorType::shape};
template <>
inline constexpr auto members_of<Origin> = std::tuple{&Origin::name, &Origin::op};
template <>
inline constexpr auto members_of<Operand> =
    std::tuple{&Operand::kind, &Operand::value, &Operand::order, &Operand::bytes};
template <>
inline constexpr auto members_of<Saving> = std::tuple{&Saving::rule, &Saving::bytes};
template <>
inline constexpr auto members_of<Work> = std::tuple{&Work::multiply_adds, &Work::bytes};

}  // namespace backplane::codegen
