#pragma once

#include "runtime/program_compiler.hpp"

namespace backplane::core {

/// The programs of one graph. There is one, until a device has a setback with it. A program that nothing
/// relies on yet is then replaced. Any other stays, and the next serves the sizes at which it has failed.
/// Any thread may call any method.
class ProgramSeries {
public:
    /// The graph is kept only until it is compiled. `lower_again` gives it anew.
    ProgramSeries(const ProgramCompiler& compiler, Graph graph, std::function<Graph()> lower_again);

    /// Compiles it the first time.
    std::shared_ptr<const Program> program_for(const SymbolValues& symbols, const CompileTerms& terms);
    /// Makes `program_for` give another for these symbols. Throws the setback's error if there can be none.
    void give_way(const Program& failed, const SymbolValues& symbols, const Setback& setback,
                  const CompileTerms& terms);

    /// Those that are compiled, with the most recently chosen one last.
    [[nodiscard]] std::vector<std::shared_ptr<const Program>> compiled() const;

private:
    struct Attempt {
        Restrictions restrictions;  ///< To start compiling with.
        VariantCache<Program> program;
        std::set<SymbolValues> failed_sizes;  ///< The last attempt has none.
    };

    static std::shared_ptr<Attempt> attempt_with(Restrictions restrictions);
    [[nodiscard]] std::shared_ptr<Attempt> attempt_for(const SymbolValues& symbols);
    [[nodiscard]] Graph take_graph();
    /// So that the next run starts from the first choice again.
    void forget(const std::shared_ptr<Attempt>& hopeless, const SymbolValues& symbols);

    const ProgramCompiler& compiler_;
    std::function<Graph()> lower_again_;
    mutable std::mutex mutex_;
    std::optional<Graph> graph_;
    std::vector<std::shared_ptr<Attempt>> attempts_;  ///< Never empty.
    std::weak_ptr<Attempt> latest_;
};

}  // namespace backplane::core
