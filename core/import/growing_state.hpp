#pragma once

#include "import/piece.hpp"

namespace backplane::core {

/// The outputs of a whole model that are an input, with more after it along an axis that is a symbol.
std::vector<Carried> find_growing(const Scope& scope, const Piece& piece);

/// Rewrites the piece's graph as `Carried::growing_axis` says. `symbols` are those that it was specialised
/// for.
void take_spare_room(const Scope& scope, const Substitution& symbols, Piece& piece);

}  // namespace backplane::core
