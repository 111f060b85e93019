#pragma once

#include <mutex>

#include "import/piece.hpp"
#include "runtime/buffers.hpp"

namespace backplane::core {

/// Decides which sizes of a scope's open parameters are constants. All are at first; one that is then seen
/// to vary is a symbol from there on. Any thread may call it.
class ShapeHistory {
public:
    /// For each open tensor its sizes, with -1 for a symbol.
    using Pattern = Integers;

    /// The earliest pattern that `sizes` fit, so equal arguments always find what was compiled for them.
    /// `kinds` tells apart the arguments whose sizes cannot be compared.
    Pattern pattern_for(const Integers& kinds, const Integers& sizes, bool may_learn);

private:
    std::mutex mutex_;
    std::map<Integers, std::vector<Pattern>> patterns_;
};

/// Tells the lowering no more about one set of arguments than it turns out to need, so that what is compiled
/// serves as many others as it can.
class Disclosure {
public:
    /// `arguments` is empty if only the symbols are known.
    Disclosure(const Scope& scope, std::span<const UserValue> arguments, SymbolValues symbols)
        : scope_(scope), arguments_(arguments), symbols_(std::move(symbols)) {}

    [[nodiscard]] const Specialization& facts() const { return facts_; }
    /// Equal for equal facts.
    [[nodiscard]] const Integers& key() const { return key_; }
    /// With those that the facts introduce.
    [[nodiscard]] const SymbolValues& symbols() const { return symbols_; }
    /// Of the parameters whose elements have been told.
    [[nodiscard]] const std::map<std::size_t, Weight>& elements() const { return elements_; }

    void tell_open_parameters(ShapeHistory& history, bool may_learn);

    // These return whether anything was new.
    bool tell(const Wants& wants);
    bool tell_symbols_of(const Dim& broken_requirement);
    /// Without arguments or open parameters: takes the sizes that are wanted for any from 0 up, as counts
    /// are. False if more is wanted, or nothing new.
    bool assume_counts(const Wants& wants);

private:
    bool tell_symbols(const std::set<std::string>& names);
    bool tell_all_symbols();
    bool tell_elements(std::size_t parameter, bool as_sizes);
    void tell_sizes(std::size_t parameter, const Integers& numbers);
    [[nodiscard]] const UserValue& argument(std::size_t parameter) const;
    Dim new_symbol(std::size_t parameter, std::string_view kind, std::size_t index, std::int64_t value);

    const Scope& scope_;
    std::span<const UserValue> arguments_;
    SymbolValues symbols_;
    Specialization facts_;
    Integers key_;
    std::map<std::size_t, Weight> elements_;
};

}  // namespace backplane::core
