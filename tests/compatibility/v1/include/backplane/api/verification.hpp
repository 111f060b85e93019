#pragma once

#include <backplane/api/compiled_model.hpp>
#include <backplane/api/verification_records.hpp>

namespace backplane {

/// What `CompilationOptions::verify` has found in the runs so far.
inline Verification verification_of(const CompiledModel& compiled) {
    return receive_record<Verification>(bp_compiled_model_verification, compiled.get());
}

}  // namespace backplane
