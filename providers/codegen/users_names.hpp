#pragma once

#include "codegen/fusion.hpp"

// The way from the user's names for dimensions and nodes to the generator's, and back.

namespace backplane::codegen {

struct RenamedSymbols {
    std::vector<std::string> names;  ///< In the order of the original's.
    Substitution back;
};

/// The user's names for dimensions could collide with the generator's names for indices.
RenamedSymbols rename_symbols(Graph& graph);

/// The user's nodes behind groups that run as one step. It leaves out views of constants: every layer that
/// adds or compares with one number shares the same view.
std::vector<Origin> origins_of(const AccessMap& map, std::span<const Group* const> groups);

}  // namespace backplane::codegen
