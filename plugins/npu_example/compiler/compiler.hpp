#pragma once

#include <chrono>

#include <backplane/graph/graph.hpp>
#include <backplane/sdk/services.hpp>

namespace npu {

struct CompilerOptions {
    bool fuse = true;
    /// Waited for each instruction. Real compilers take minutes, and this shows how the host bears that.
    std::chrono::milliseconds delay{0};
};

/// Turns a subgraph of supported nodes and static shapes into a binary for `Device::load`.
std::vector<std::byte> compile(const backplane::Graph& subgraph, const CompilerOptions& options,
                               const backplane::Services& services);

}  // namespace npu
