#pragma once

#include "runtime/compiled_model.hpp"

namespace backplane::core {

struct TargetRequest {
    std::string target;
    std::map<std::string, SizeRange> ranges;
    CompilationOptions options;

    /// Empty if the target names none.
    [[nodiscard]] std::string architecture() const;
    [[nodiscard]] std::shared_ptr<Device> open_compiler(Runtime& runtime) const;
};

/// See `bp_model_precompile`.
std::pair<Model, ModelStats> precompile(const std::shared_ptr<Runtime>& runtime, const Model& model,
                                        const TargetRequest& request, const CompileTerms& terms);

}  // namespace backplane::core
