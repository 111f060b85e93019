#pragma once

#include <backplane/api/support_records.hpp>

#include "import/trial.hpp"
#include "runtime/program_compiler.hpp"

namespace backplane::core {

/// See `bp_support_query`.
struct SupportRequest {
    Declarations results;
    std::vector<std::size_t> withheld;
    bool only_tensors_cross = false;
    CompileRequest compiling;
};

/// See `bp_builder_support`.
SupportReport support_of(const std::shared_ptr<Runtime>& runtime, SourceModel source, SupportRequest request);

}  // namespace backplane::core
