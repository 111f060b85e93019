#pragma once

#include "import/piece.hpp"

// A trial lowers all that it can of a model, to learn what is supported. Its graph never runs.

namespace backplane::core {

using Declarations = std::map<std::string, Declaration, std::less<>>;

inline bool is_typed_tensor(const Declaration& declared) {
    return declared.element && declared.shape && !declared.is_sequence && !declared.is_optional;
}

struct Trial {
    /// What a node that was set aside gives is an input of it, if that is declared. What it reads is an
    /// output.
    Graph graph;
    std::map<const SourceNode*, std::string> refused;  ///< Each with the reason.
    std::vector<const SourceNode*> undecided;          ///< Only a run can tell their shapes.
};

/// Of a normalised model, which the result points into.
Trial lower_on_trial(const std::shared_ptr<const SourceModel>& model,
                     const std::shared_ptr<const CustomOperators>& custom, const Declarations& declared);

}  // namespace backplane::core
