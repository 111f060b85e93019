#pragma once

#include "tpu/stablehlo/writer.hpp"

namespace backplane::tpu::stablehlo {

/// Along which axis the tensors whose names match are cut, one piece for each partition.
struct ShardRule {
    std::string pattern;  ///< `*` stands for any text.
    std::size_t axis = 0;
};

struct Style {
    bool multiplies_in_bf16 = false;
    bool keeps_subnormals = true;
    bool names_nodes = false;  ///< In comments.
    std::int64_t replicas = 1;
    std::int64_t partitions = 1;
    std::vector<ShardRule> shard_rules;
    bool uses_shardy = false;
    /// Otherwise, those that no rule names are whole on every partition.
    bool leaves_parameters_open = false;
    bool leaves_outputs_open = false;
};

struct Parameter {
    Type type;
    std::string name;  ///< The user's.
    Weight weight;     ///< Null for an input.
    std::optional<std::size_t> input = {};
    std::optional<std::size_t> sharded_axis = {};
    bool is_donor = false;  ///< A result may take its memory.
};

struct Result {
    Type type;
    std::size_t output;
};

/// An index operand that may be out of range.
struct Check {
    std::vector<Origin> origins;
    std::int64_t extent;
};

/// Empty tensors are neither parameters nor results. If there are checks, or no results, one more tells of a
/// fault: two i64, which are 0 or 1 + the number of the check, and the index.
struct Module {
    std::string text;
    std::vector<Parameter> parameters;
    std::vector<Result> results;
    std::vector<Check> checks;

    [[nodiscard]] bool tells_of_faults() const { return !checks.empty() || results.empty(); }
};

/// Empty if it can be lowered.
std::string why_not(const Graph& graph, const Node& node, std::span<const DataType> types);
/// The subgraph has no symbols.
Module lower(const Graph& subgraph, const Style& style);

}  // namespace backplane::tpu::stablehlo
