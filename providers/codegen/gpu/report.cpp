#include "codegen/gpu/report.hpp"

#include <backplane/sdk/traffic.hpp>

#include "codegen/step_profile.hpp"

namespace backplane::codegen::gpu {

Report::Report(std::string name, const Program& program, std::span<const Resources> resources)
    : name_(std::move(name)), program_(program) {
    for (std::size_t in_runs = 0; const Step& step : program.steps) {
        KernelStep& described = steps_.emplace_back();
        if (step.phase != Phase::run) continue;
        described.name = concatenate(name_, '.', in_runs++);
        described.description = step.description;
        if (!step.product) described.description += concatenate(" (shader ", step.shader, ')');
        if (!step.product && !resources.empty()) described.resources = resources[step.shader];
        for (const Origin& origin : step.origins) described.nodes.push_back(origin.name);
        if (!step.saving.rule.empty()) credit_fusion(described, step.saving.rule, step.saving.bytes);
    }
}

KernelInfo Report::info(bool with_source) const {
    KernelInfo info;
    info.name = name_;
    std::ranges::copy_if(steps_, std::back_inserter(info.steps),
                         [](const KernelStep& step) { return !step.name.empty(); });
    for (std::size_t i = 0; with_source && i < program_.shaders.size(); ++i)
        info.source += concatenate("// shader ", i, '\n', program_.shaders[i].source, '\n');
    return info;
}

OperationProfile Report::profile_of(const Step& step, std::chrono::nanoseconds time,
                                    const SymbolValues& symbols) const {
    const KernelStep& described = steps_[static_cast<std::size_t>(&step - program_.steps.data())];
    OperationProfile call = codegen::profile_of(described, step.work, symbols);
    call.total_ms = std::chrono::duration<double, std::milli>(time).count();
    return call;
}

}  // namespace backplane::codegen::gpu
