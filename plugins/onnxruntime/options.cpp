#include "options.hpp"

#include <charconv>
#include <cmath>

#include <onnxruntime_session_options_config_keys.h>

#include <backplane/precision_names.hpp>
#include <backplane/suggestion.hpp>

namespace backplane::ort {
namespace {

constexpr std::string_view own_prefix = "ep.backplaneexecutionprovider.";
constexpr int most_threads = 1024;

[[noreturn]] void reject(std::string_view key, std::string_view value, std::string_view expected) {
    fail(ErrorCode::invalid_argument, "the option '", key, "' is '", value, "', but must be ", expected);
}

int number_from(std::string_view key, const std::string& value, int most) {
    int number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error != std::errc() || end != value.data() + value.size() || number < 0 || number > most)
        reject(key, value, concatenate("a number from 0 to ", most));
    return number;
}

double seconds_from(std::string_view key, const std::string& value) {
    double seconds = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), seconds);
    if (error != std::errc() || end != value.data() + value.size() || !std::isfinite(seconds) || seconds <= 0)
        reject(key, value, "a positive number of seconds");
    return seconds;
}

/// Python's own spellings arrive when a caller passes a bool.
bool flag_from(std::string_view key, std::string_view value) {
    if (value == "1" || value == "true" || value == "True") return true;
    if (value == "0" || value == "false" || value == "False") return false;
    reject(key, value, "0 or 1");
}

struct OwnOption {
    std::string_view key;
    void (*take)(std::string_view key, const std::string& value, ProviderOptions& options);
};

constexpr auto own_options = std::to_array<OwnOption>({
    {"device", [](auto, const auto& value, auto& to) { to.placement.devices = value; }},
    {"no_fallback",
     [](auto key, const auto& value, auto& to) { to.placement.no_fallback = flag_from(key, value); }},
    {"exact", [](auto key, const auto& value, auto& to) { to.placement.exact = flag_from(key, value); }},
    {"deterministic",
     [](auto key, const auto& value, auto& to) { to.placement.deterministic = flag_from(key, value); }},
    {"optimization_level", [](auto key, const auto& value,
                              auto& to) { to.compilation.optimization_level = number_from(key, value, 3); }},
    {"aggressive",
     [](auto key, const auto& value, auto& to) { to.compilation.aggressive = flag_from(key, value); }},
    {"precision",
     [](auto, const auto& value, auto& to) { to.compilation.precision = precision_named(value); }},
    {"verify", [](auto key, const auto& value, auto& to) { to.compilation.verify = flag_from(key, value); }},
    {"threads",
     [](auto key, const auto& value, auto& to) { to.threads = number_from(key, value, most_threads); }},
    {"timeout", [](auto key, const auto& value, auto& to) { to.timeout_seconds = seconds_from(key, value); }},
    {"target", [](auto, const auto& value, auto& to) { to.context.target = value; }},
});

void take(std::string_view key, const std::string& value, ProviderOptions& options) {
    const auto own = std::ranges::find(own_options, key, &OwnOption::key);
    if (own != own_options.end()) {
        own->take(key, value, options);
    } else if (key != "device_id") {  // ONNX Runtime reads that one itself.
        options.compilation.provider_options.emplace(key, value);
    }
}

}  // namespace

std::string suggestion_for_keys(const ProviderOptions& options) {
    std::vector<std::string_view> keys(own_options.size());
    std::ranges::transform(own_options, keys.begin(), &OwnOption::key);
    for (const auto& [key, value] : options.compilation.provider_options) {
        std::string suggestion = suggestion_for(key, keys);
        if (!suggestion.empty()) return suggestion;
    }
    return {};
}

ProviderOptions read_options(const OrtSessionOptions* session, std::string devices) {
    OrtKeyValuePairs* entries = nullptr;
    Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session, &entries));
    auto config = Ort::KeyValuePairs(entries).GetKeyValuePairs();

    ProviderOptions options{.placement = {.devices = std::move(devices)}};
    for (const auto& [key, value] : config) {
        if (key.starts_with(own_prefix))
            take(std::string_view(key).substr(own_prefix.size()), value, options);
    }
    options.context.is_writing = config[kOrtSessionOptionEpContextEnable] == "1";
    options.context.embeds = config[kOrtSessionOptionEpContextEmbedMode] == "1";
    options.context.model_path = config[kOrtSessionOptionEpContextFilePath];
    options.context.name_prefix = config[kOrtSessionOptionEpContextNodeNamePrefix];
    return options;
}

}  // namespace backplane::ort
