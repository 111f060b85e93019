#pragma once

#include <deque>

#include "runtime/buffers.hpp"
#include "runtime/latest_use.hpp"
#include "runtime/restrictions.hpp"
#include "runtime/stage.hpp"

namespace backplane::core {

/// Stands where a device's id would for what core does itself.
inline constexpr std::string_view host_id = "host";

/// Where the user's nodes run. Those for which nothing runs are absent.
using Placements = std::map<Origin, NodePlacement>;

/// Of two places where parts of one node run, keeps the one that says most: a fallback, or else a device.
void add_placement(Placements& placements, const NodePlacement& placement);

/// Adds what came of the same rules in another graph. Either list may be empty.
void add_rule_reports(std::vector<RuleReport>& totals, const std::vector<RuleReport>& more);

/// One graph, placed on devices and compiled.
struct Program {
    /// The values and requirements. Of the nodes only the constants that are outputs remain, so that
    /// weights which providers have packed can be freed.
    Graph graph;
    std::vector<TensorType> output_types;  ///< As the caller sees them: the graph may give their bytes.
    std::deque<Stage> stages;              ///< Each reads only earlier ones.
    /// Of the values whose sizes depend on symbols, each once. Even one that is never stored has its indices.
    std::vector<TensorType> symbolic_types;
    /// Those that its stages drive, however deep they are nested.
    std::vector<std::shared_ptr<const Program>> regions;
    Placements placements;          ///< With those of the regions.
    std::vector<RuleReport> rules;  ///< Likewise.
    /// Likewise: the devices whose weights exceed their room, each with the reason.
    std::map<std::string, std::string> overflows;
    Restrictions restrictions;  ///< Those that it was placed under.
    Payer payer;

    /// Set once a run has succeeded with it, or it is warmed up for runs that may not compile.
    mutable std::atomic<bool> is_relied_on = false;
    mutable LatestUse latest_use;
};

std::vector<TensorType> symbolic_types_of(const Graph& graph);

/// What runs for one set of shapes.
struct Resolution {
    std::shared_ptr<const Program> program;
    std::vector<std::shared_ptr<const Kernel>> kernels;  ///< By stage.
    SymbolValues symbols;
};

/// Finds or compiles each stage's kernel.
Resolution resolve(std::shared_ptr<const Program> program, SymbolValues symbols, const CompileTerms& terms);

/// The first of the requirements that the symbols break, or null.
const Dim* broken_requirement(std::span<const Dim> requirements, const SymbolValues& symbols);

}  // namespace backplane::core
