#pragma once

#include "import/source_model.hpp"

namespace backplane::core {

/// The domain of the few operators that those spellings need besides ONNX's. No model can name it.
inline constexpr std::string_view scan_domain = "ai.backplane.scan";

/// Appends `node`, or for a Scan or SequenceMap the nodes that do the same with a Loop. `counter` numbers
/// the tensors that they add.
void spell_with_loops(SourceNode node, std::size_t& counter, std::vector<SourceNode>& into);

}  // namespace backplane::core
