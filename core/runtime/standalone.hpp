#pragma once

#include "runtime/ahead_of_time.hpp"

namespace backplane::core {

/// See `bp_model_export`.
ExportedFiles export_model(Runtime& runtime, const Model& model, const TargetRequest& request,
                           const CompileTerms& terms);

}  // namespace backplane::core
