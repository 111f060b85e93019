#pragma once

#include "tpu/options.hpp"

namespace backplane::tpu {

/// The symbol that the replicas split. Absent if nobody asks for that, or no input's first axis is a symbol.
std::optional<std::string> batch_symbol_of(const Graph& subgraph, const Options& options);

/// A subgraph as one replica runs it.
struct Batch {
    /// The subgraph has no symbol but perhaps the batch.
    Batch(const Graph& subgraph, const Options& options);

    Graph graph;                ///< It has no symbols.
    std::int64_t per_core = 0;  ///< 0 if the batch is not split.
    std::vector<bool> splits;   ///< By input. All outputs are joined.
};

}  // namespace backplane::tpu
