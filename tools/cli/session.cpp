#include "session.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

#include <backplane/api/operators.hpp>

#include "interruption.hpp"
#include "model_files.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

std::string_view name_of(LogLevel level) {
    const auto named = std::ranges::find(log_levels, level, &NamedLogLevel::level);
    return named != log_levels.end() ? named->name : "error";
}

RuntimeOptions with_log(RuntimeOptions options, Progress& progress, const std::string& prefix) {
    options.log = [&progress, &prefix](LogLevel level, std::string_view message) {
        progress.interrupt([&] { print_message(name_of(level), concatenate(prefix, message)); });
    };
    return options;
}

}  // namespace

Session::Session(const SharedArguments& arguments)
    : arguments_(arguments), runtime_(with_log(arguments.runtime, progress_, log_prefix_)) {
    Operators rules;
    for (const auto& [op, pattern] : arguments.fusions) rules.add_rule({op, op, pattern});
    if (!arguments.fusions.empty()) add_operators(runtime_, std::move(rules));
    for (const std::string& name : device_names(arguments.placement.devices)) {
        // What "auto" means depends on the model's size.
        if (name != "auto") started_.push_back(runtime_.open(name));
    }
}

void Session::require(const std::vector<std::string>& lists) const {
    for (const std::string& list : lists) {
        for (const std::string& name : device_names(list)) std::ignore = runtime_.resolve(name);
    }
}

Model Session::load(const std::filesystem::path& file) {
    progress_.show("reading " + file.filename().string());
    return load_model(file).link(runtime_);
}

CompiledModel Session::compile(const Model& model) {
    progress_.show("compiling");
    std::optional<CompiledModel> compiled;
    watch([&](const Monitor& monitor) {
        compiled.emplace(runtime_, model, arguments_.placement, arguments_.compilation, monitor);
    });
    return std::move(compiled).value();
}

Context Session::context_for(const CompiledModel& compiled) const {
    Context context(compiled);
    if (arguments_.timeout_seconds)
        context.set_timeout(std::chrono::duration<double>(*arguments_.timeout_seconds));
    return context;
}

void Session::warm_up(Context& context) {
    const std::optional<double> limit = arguments_.timeout_seconds;
    const Stopwatch clock;
    const auto is_late = [&] { return limit && clock.milliseconds() > *limit * 1000; };
    try {
        watch([&](const Monitor& monitor) {
            context.warm_up({monitor.progress, [&] { return monitor.is_cancelled() || is_late(); }});
        });
    } catch (const Error& error) {
        if (error.code() != ErrorCode::cancelled || !is_late()) throw;
        fail(ErrorCode::timed_out, "the first run took longer than its timeout of ", *limit, " s");
    }
}

void Session::watch(const std::function<void(const Monitor&)>& work) {
    const auto show = [&](std::string_view stage, std::size_t done, std::size_t total) {
        progress_.show(stage, total == 0 ? 0 : static_cast<double>(done) / static_cast<double>(total));
    };
    try {
        const InterruptionRequest request;
        work({show, InterruptionRequest::is_made});
    } catch (const Error&) {
        if (!InterruptionRequest::is_made()) throw;
    }
    if (InterruptionRequest::is_made()) throw Interrupted();
}

SharedArguments with_isolation(SharedArguments shared, Isolation isolation) {
    const char* asked = secure_getenv("BACKPLANE_ISOLATION");
    if (!shared.runtime.isolation && (asked == nullptr || *asked == '\0'))
        shared.runtime.isolation = isolation;
    return shared;
}

std::vector<std::string> device_names(const std::string& list) {
    std::vector<std::string> names;
    std::istringstream items(list);
    for (std::string name; std::getline(items >> std::ws, name, ',');) {
        name.erase(name.find_last_not_of(' ') + 1);
        if (!name.empty()) names.push_back(name);
    }
    return names;
}

std::vector<HardwareDevice> devices_named(const Runtime& runtime, const std::string& list) {
    std::vector<HardwareDevice> devices = runtime.inventory().devices;
    std::set<std::string> ids;
    for (const std::string& name : device_names(list)) {
        bool is_listed = false;
        for (const HardwareDevice& device : devices) {
            if (device.id != name && !device.id.starts_with(name + ':')) continue;
            ids.insert(device.id);
            is_listed = true;
        }
        if (!is_listed) ids.insert(runtime.resolve(name).id);
    }
    if (!ids.empty())
        std::erase_if(devices, [&](const HardwareDevice& device) { return !ids.contains(device.id); });
    return devices;
}

std::vector<std::string> devices_of(const CompiledModel& compiled) {
    std::vector<std::string> ids;
    for (const KernelReport& kernel : compiled.statistics().kernels) {
        if (std::ranges::find(ids, kernel.device) == ids.end()) ids.push_back(kernel.device);
    }
    return ids;
}

}  // namespace backplane::cli
