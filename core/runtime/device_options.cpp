#include "runtime/device_options.hpp"

#include <algorithm>

#include <backplane/precision_names.hpp>
#include <backplane/suggestion.hpp>

namespace backplane::core {
namespace {

/// Resets each option that is set and whose name `keep` rejects.
template <typename Keep>
void keep_options_if(CompilationOptions& options, const Keep& keep) {
    const std::string_view precision = precision_name(options.precision);
    if (options.precision != Precision::model && !keep(concatenate("precision=", precision))) {
        options.precision = Precision::model;
    }
    if (!options.flags.empty() && !keep("flags")) options.flags.clear();
    if (!options.defines.empty() && !keep("defines")) options.defines.clear();
    if (!options.include_paths.empty() && !keep("include_paths")) options.include_paths.clear();
    std::erase_if(options.provider_options, [&](const auto& option) { return !keep(option.first); });
}

bool declares(const Device& device, const std::string& option) {
    return std::ranges::count(device.capability().options, option) != 0;
}

}  // namespace

CompilationOptions options_for(const Device& device, CompilationOptions options) {
    keep_options_if(options, [&](const std::string& option) { return declares(device, option); });
    return options;
}

void expect_options_honoured(const CompilationOptions& options,
                             std::span<const std::shared_ptr<Device>> devices) {
    CompilationOptions visited = options;
    keep_options_if(visited, [&](const std::string& option) {
        if (std::ranges::any_of(devices, [&](const auto& device) { return declares(*device, option); }))
            return true;
        std::string offers;
        std::vector<std::string_view> names;
        for (const auto& device : devices) {
            const std::vector<std::string>& known = device->capability().options;
            names.insert(names.end(), known.begin(), known.end());
            offers += concatenate(offers.empty() ? " " : ". ", device->id(),
                                  known.empty() ? " has no options" : " has " + list_text(known));
        }
        fail(ErrorCode::unsupported, "no chosen device has the option '", option, "'.",
             option.starts_with("precision=") ? "" : suggestion_for(option, names), offers);
    });
}

}  // namespace backplane::core
