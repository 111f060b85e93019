#pragma once

#include "runtime/disclosure.hpp"
#include "runtime/program_series.hpp"

namespace backplane::core {

class Routine;

/// One lowering of a scope. Any thread may call any method.
class Variant {
public:
    /// `piece` is what lowering `scope` with `facts` gives.
    Variant(const ProgramCompiler& compiler, Piece piece, std::shared_ptr<const Scope> scope,
            Specialization facts);

    /// Without its graph.
    [[nodiscard]] const Piece& piece() const { return piece_; }
    [[nodiscard]] const std::vector<Dim>& requirements() const { return requirements_; }
    /// By step, and then by body.
    [[nodiscard]] const std::vector<std::deque<Routine>>& bodies() const { return bodies_; }
    [[nodiscard]] const Routine* next() const { return next_.get(); }

    [[nodiscard]] ProgramSeries& programs() const { return programs_; }

private:
    std::vector<Dim> requirements_;
    mutable ProgramSeries programs_;
    Piece piece_;
    std::vector<std::deque<Routine>> bodies_;
    mutable std::unique_ptr<const Routine> next_;

    friend class Routine;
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
    Routine(const Routine&) = delete;
    Routine& operator=(const Routine&) = delete;
    /// Destroys those that follow it one by one, since there may be thousands.
    ~Routine();

    [[nodiscard]] const Scope& scope() const { return *scope_; }

    /// Compiles and keeps what lowering the scope gave when it was told nothing.
    void start_from(Piece general, const CompileTerms& terms) const;
    /// The same for a scope that no run has reached, if lowering it needs to be told nothing but counts.
    void anticipate(const CompileTerms& terms) const;
    /// Finds or compiles what these arguments need. There are none if only the symbols are known.
    [[nodiscard]] Choice choose(std::span<const UserValue> arguments, const SymbolValues& symbols,
                                const CompileTerms& terms) const;
    /// Those that are compiled, with the most recently chosen one last.
    [[nodiscard]] std::vector<std::shared_ptr<const Variant>> variants() const;

private:
    /// Or else what the importer has to be told to make one, or what it found wrong.
    using Lowering = std::variant<std::shared_ptr<const Variant>, NeedsSpecialization, Error>;

    [[nodiscard]] std::shared_ptr<const Lowering> lower_for(const Specialization& facts) const;
    /// Absent if a device has had a setback, after which the variant has another program for these symbols.
    [[nodiscard]] std::optional<Resolution> try_to_resolve(const Variant& variant,
                                                           const std::shared_ptr<const Program>& program,
                                                           const SymbolValues& symbols,
                                                           const CompileTerms& terms) const;

    /// Takes the routines that follow from the variants that nobody else holds, and puts them on the stack.
    void move_successors_to(std::unique_ptr<const Routine>& doomed) const noexcept;

    const ProgramCompiler& compiler_;
    std::shared_ptr<const Scope> scope_;
    mutable ShapeHistory history_;
    mutable VariantCache<Lowering> lowerings_;
    mutable std::unique_ptr<const Routine> next_doomed_;  ///< Makes that stack without allocating.
};

/// Calls `visit` on a routine, and then on the bodies and the successor of each variant that it returns.
void for_each_routine(
    const Routine& first,
    const std::function<std::vector<std::shared_ptr<const Variant>>(const Routine&)>& visit);

}  // namespace backplane::core
