#pragma once

#include <backplane/api/conformance_records.hpp>
#include <backplane/api/runtime.hpp>
#include <backplane/conformance.h>

// C++ over <backplane/conformance.h>, which states the contracts.

namespace backplane {

inline std::vector<ConformanceCheck> conformance_checks() {
    return receive_record<ConformanceSuite>(bp_conformance_suite).checks;
}

/// What one manifest, library or folder of plugins holds.
inline Inventory probe_plugins(const Runtime& runtime, const std::filesystem::path& path) {
    return receive_record<Inventory>(bp_conformance_probe, runtime.get(), path.c_str());
}

inline ConformanceOutcome run_conformance_check(const Runtime& runtime, const std::string& device,
                                                const std::string& check,
                                                const CompilationOptions& options = {},
                                                std::uint64_t seed = 0) {
    const COptions compilation(options);
    const bp_conformance_options request{sizeof(request), compilation.get(), seed};
    return receive_record<ConformanceOutcome>(bp_conformance_run, runtime.get(), device.c_str(),
                                              check.c_str(), &request);
}

}  // namespace backplane
