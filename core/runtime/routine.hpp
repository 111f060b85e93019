#pragma once

#include "runtime/disclosure.hpp"
#include "runtime/program_compiler.hpp"

namespace backplane::core {

class Routine;

/// One lowering of a scope. Any thread may call any method.
class Variant {
public:
    Variant(const ProgramCompiler& compiler, Piece piece);

    /// Without its graph.
    [[nodiscard]] const Piece& piece() const { return piece_; }
    [[nodiscard]] const std::vector<Dim>& requirements() const { return requirements_; }
    /// By step, and then by body.
    [[nodiscard]] const std::vector<std::deque<Routine>>& bodies() const { return bodies_; }
    [[nodiscard]] const Routine* next() const { return next_.get(); }

    /// Compiles the graph the first time.
    std::shared_ptr<const Program> program(const CompileTerms& terms) const;
    /// Null before that.
    [[nodiscard]] std::shared_ptr<const Program> compiled() const;

private:
    const ProgramCompiler& compiler_;
    mutable Graph graph_;  ///< Until it is compiled.
    Piece piece_;
    std::vector<Dim> requirements_;
    std::vector<std::deque<Routine>> bodies_;
    std::unique_ptr<const Routine> next_;
    mutable VariantCache<Program> program_;
};

/// What runs for one set of arguments.
struct Choice {
    std::shared_ptr<const Variant> variant;
    Resolution resolution;
    std::map<std::size_t, Weight> elements;  ///< Of the parameters whose elements led to it.
};

/// A scope with all that has been lowered and compiled of it. Any thread may call any method.
class Routine {
public:
    Routine(const ProgramCompiler& compiler, std::shared_ptr<const Scope> scope)
        : compiler_(compiler), scope_(std::move(scope)) {}

    [[nodiscard]] const Scope& scope() const { return *scope_; }

    /// Compiles and keeps what lowering the scope gave when it was told nothing.
    void start_from(Piece general, const CompileTerms& terms) const;
    /// Finds or compiles what these arguments need. There are none if only the symbols are known.
    [[nodiscard]] Choice choose(std::span<const UserValue> arguments, const SymbolValues& symbols,
                                const CompileTerms& terms) const;
    /// Those that are compiled, with the most recently chosen one last.
    [[nodiscard]] std::vector<std::shared_ptr<const Variant>> variants() const;

private:
    /// Or else what the importer has to be told to make one, or what it found wrong.
    using Lowering = std::variant<std::shared_ptr<const Variant>, NeedsSpecialization, Error>;

    [[nodiscard]] std::shared_ptr<const Lowering> lower_for(const Specialization& facts) const;

    const ProgramCompiler& compiler_;
    std::shared_ptr<const Scope> scope_;
    mutable ShapeHistory history_;
    mutable VariantCache<Lowering> lowerings_;
};

}  // namespace backplane::core
