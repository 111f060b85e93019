#pragma once

#include "codegen/gpu/program.hpp"
#include "codegen/gpu/workbench.hpp"

namespace backplane::codegen::gpu {

/// Another way to compute a group. Whether it is taken is only known on the device, so a program has both.
struct LibraryOffer {
    Dim holds;        ///< 1 where it is taken, and 0 where not.
    Schedule before;  ///< Stores the left factor, unless the library can read it where it is.
    Step call;
    Schedule after;  ///< The epilogue, unless the library has one that does the same.
};

/// Finds the products that are large enough for a vendor's library to beat the generated tiles.
class LibraryProducts {
public:
    /// It adds working memory to the graph.
    LibraryProducts(Graph& graph, const AccessMap& map, const FusionPlan& plan, const Tuning& tuning);

    std::optional<LibraryOffer> offer(const Group& group);

private:
    Graph& graph_;
    const AccessMap& map_;
    const FusionPlan& plan_;
    const Tuning& tuning_;
    std::vector<bool> is_weight_;
    std::optional<ValueId> workspace_;
};

}  // namespace backplane::codegen::gpu
