#pragma once

// What a model may ask for. Models are not trusted, and a few bytes can describe any amount of work.
// docs/limits.md states these for users.

#include <backplane/graph/tensor_type.hpp>

namespace backplane::core {

inline constexpr std::size_t most_axes = 32;
inline constexpr int tensor_size_bits = 48;
/// Of the model, with those of its bodies, once its functions are inlined.
inline constexpr std::size_t most_nodes = std::size_t{1} << 20U;
/// Each of a node's operations has a copy of its name.
inline constexpr std::size_t longest_node_name = 4096;
inline constexpr std::int64_t most_parts_of_a_split = std::int64_t{1} << 20U;
/// Of all the values of one graph. Each SequenceInsert makes another sequence.
inline constexpr std::size_t most_tensors_in_sequences = std::size_t{1} << 26U;
/// Of the names and attributes that inlining copies.
inline constexpr std::size_t most_inlined_bytes = std::size_t{1} << 29U;
/// Of one graph in Backplane's own operations, of which a node may become many.
inline constexpr std::size_t most_operations = std::size_t{1} << 21U;
/// Of the names that those operations carry.
inline constexpr std::size_t most_bytes_of_origins = std::size_t{1} << 29U;
/// These two bound the recursion of all that walks a model's bodies.
inline constexpr int deepest_graph = 32;
inline constexpr std::size_t deepest_with_functions = 64;
/// Sizes that are computed from data, host steps and bodies, each of which waits for the one before.
/// Each looks at all the nodes after it again.
inline constexpr std::size_t most_pieces_in_a_row = 1024;

/// These throw `unsupported` beyond their limit.
void expect_few_nodes(std::size_t count);
void expect_few_axes(std::size_t rank);
/// Sizes that are zero or not known count as 1, so that no stride of an empty tensor can overflow either.
void expect_addressable(const TensorType& type);
void expect_addressable(DataType element, std::span<const std::int64_t> sizes);

[[noreturn]] void refuse_nesting();

}  // namespace backplane::core
