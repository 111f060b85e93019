#include "session.hpp"

#include <algorithm>

#include "terminal.hpp"

namespace backplane::cli {
namespace {

std::string_view name_of(LogLevel level) {
    switch (level) {
        case LogLevel::debug: return "debug";
        case LogLevel::info: return "info";
        case LogLevel::warning: return "warning";
        default: return "error";
    }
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
    for (const std::string& name : device_names(arguments.placement.devices)) {
        // What "auto" means depends on the model's size.
        if (name != "auto") started_.push_back(runtime_.open(name));
    }
}

Model Session::load(const std::filesystem::path& file) {
    progress_.show("reading " + file.filename().string());
    return Model::load(file);
}

CompiledModel Session::compile(const Model& model) {
    progress_.show("compiling");
    const Monitor monitor{.progress = [&](std::string_view stage, std::size_t done, std::size_t total) {
        progress_.show(stage, total == 0 ? 0 : static_cast<double>(done) / static_cast<double>(total));
    }};
    return {runtime_, model, arguments_.placement, arguments_.compilation, monitor};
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

std::vector<std::string> devices_of(const CompiledModel& compiled) {
    std::vector<std::string> ids;
    for (const KernelReport& kernel : compiled.statistics().kernels) {
        if (std::ranges::find(ids, kernel.device) == ids.end()) ids.push_back(kernel.device);
    }
    return ids;
}

}  // namespace backplane::cli
