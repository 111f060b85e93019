#pragma once

#include <chrono>

#include <backplane/records.hpp>

#include "codegen/gpu/program.hpp"

namespace backplane::codegen::gpu {

using Resources = decltype(KernelStep::resources);

/// What a kernel tells its users about its program, which must outlast this.
class Report {
public:
    /// `name` sets its steps apart from other kernels'. `resources`, if there are any, are by shader.
    Report(std::string name, const Program& program, std::span<const Resources> resources = {});

    [[nodiscard]] KernelInfo info(bool with_source) const;
    [[nodiscard]] OperationProfile profile_of(const Step& step, std::chrono::nanoseconds time,
                                              const SymbolValues& symbols) const;

private:
    std::string name_;
    const Program& program_;
    std::vector<KernelStep> steps_;  ///< By step. Those before the runs have no name.
};

}  // namespace backplane::codegen::gpu
