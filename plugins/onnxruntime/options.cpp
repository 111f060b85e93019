#include "options.hpp"

#include <charconv>

#include <onnxruntime_session_options_config_keys.h>

#include <backplane/precision_names.hpp>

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

/// Python's own spellings arrive when a caller passes a bool.
bool flag_from(std::string_view key, std::string_view value) {
    if (value == "1" || value == "true" || value == "True") return true;
    if (value == "0" || value == "false" || value == "False") return false;
    reject(key, value, "0 or 1");
}

void take(std::string_view key, const std::string& value, ProviderOptions& options) {
    if (key == "devices") {
        options.placement.devices = value;
    } else if (key == "no_fallback") {
        options.placement.no_fallback = flag_from(key, value);
    } else if (key == "exact") {
        options.placement.exact = flag_from(key, value);
    } else if (key == "deterministic") {
        options.placement.deterministic = flag_from(key, value);
    } else if (key == "optimization_level") {
        options.compilation.optimization_level = number_from(key, value, 3);
    } else if (key == "aggressive") {
        options.compilation.aggressive = flag_from(key, value);
    } else if (key == "precision") {
        options.compilation.precision = precision_named(value);
    } else if (key == "verify") {
        options.compilation.verify = flag_from(key, value);
    } else if (key == "threads") {
        options.threads = number_from(key, value, most_threads);
    } else if (key == "target") {
        options.context.target = value;
    } else if (key != "device_id") {  // ONNX Runtime reads that one itself.
        options.compilation.provider_options.emplace(key, value);
    }
}

}  // namespace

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
