#include "runtime/ahead_of_time.hpp"

#include "plugins/names.hpp"
#include "runtime/survey.hpp"

namespace backplane::core {
namespace {

/// Compiles what follows a size that is computed from data, and the bodies that the host drives.
void anticipate_runs(const Routine& first, const CompileTerms& terms) {
    for_each_routine(first, [&](const Routine& routine) {
        try {
            routine.anticipate(terms);
        } catch (const Error& error) {
            // No run may ever come here.
            if (error.code() != ErrorCode::unsupported) throw;
        }
        return routine.variants();
    });
}

}  // namespace

std::string TargetRequest::architecture() const {
    const std::string plugin = plugin_part(target);
    if (!is_plugin_name(plugin) || target.ends_with(':'))
        fail(ErrorCode::invalid_argument, "the target '", target,
             "' should have the form PLUGIN or PLUGIN:ARCHITECTURE");
    return target == plugin ? "" : target.substr(plugin.size() + 1);
}

std::shared_ptr<Device> TargetRequest::open_compiler(Runtime& runtime) const {
    return std::make_shared<Device>(HardwareDevice{.id = target},
                                    runtime.registry().open_compiler(plugin_part(target), architecture()));
}

std::pair<Model, ModelStats> precompile(const std::shared_ptr<Runtime>& runtime, const Model& model,
                                        const TargetRequest& request, const CompileTerms& terms) {
    // Without an architecture, it means the plugin's best device.
    const auto target = request.architecture().empty() ? nullptr : request.open_compiler(*runtime);
    const Model stored = model.as_stored().link(runtime->operators());
    Precompiled collected{request.target, request.options, {}};
    const CompiledModel compiled(runtime, stored,
                                 {.devices = plugin_part(request.target),
                                  .options = request.options,
                                  .collected = &collected,
                                  .target = target},
                                 terms);
    if (!request.ranges.empty()) compiled.warm_up(request.ranges, terms);
    anticipate_runs(compiled.routine(), terms);
    const Survey found = survey(compiled.routine(), Variants::all);
    if (!found.unreached.empty()) {
        runtime->logger().warning(found.unreached.size(),
                                  " nodes depend on what only a run can tell, and will be compiled then");
    } else if (collected.kernels.empty()) {
        runtime->logger().warning(
            "the file has no kernels. A device that takes only fixed shapes needs the sizes to compile for");
    }
    return {stored.with_kernels(std::move(collected)), compiled.statistics()};
}

}  // namespace backplane::core
