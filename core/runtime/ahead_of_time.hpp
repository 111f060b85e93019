#pragma once

#include "runtime/compiled_model.hpp"

namespace backplane::core {

struct TargetRequest {
    std::string target;
    std::map<std::string, SizeRange> ranges;
    CompilationOptions options;
};

/// See `bp_model_precompile`.
std::pair<Model, ModelStats> precompile(const std::shared_ptr<Runtime>& runtime, const Model& model,
                                        const TargetRequest& request, const CompileTerms& terms);

}  // namespace backplane::core
