#include "options_file.hpp"

#include <fstream>

#include <nlohmann/json.hpp>

#include <backplane/error.hpp>

namespace backplane::cli {
namespace {

using nlohmann::json;

/// Absent if it is nested too deeply, or has a null.
std::optional<std::string> text_of(const json& value) {
    const auto plain = [](const json& item) {
        return item.is_string() ? item.get<std::string>() : item.dump();
    };
    if (value.is_null()) return std::nullopt;
    if (value.is_primitive()) return plain(value);
    std::string text;
    for (const auto& [key, item] : value.items()) {
        if (item.is_null() || !item.is_primitive()) return std::nullopt;
        text += concatenate(text.empty() ? "" : ",", value.is_object() ? key + "=" : "", plain(item));
    }
    return text;
}

}  // namespace

Settings read_options_file(const std::filesystem::path& file) {
    const auto reject = [&](const auto&... problem) {
        fail(ErrorCode::invalid_argument, "the options file '", file.string(), "' ", problem...);
    };
    std::ifstream stream(file);
    if (std::error_code ignored; !stream || std::filesystem::is_directory(file, ignored))
        reject("cannot be read");
    json options;
    try {
        options = json::parse(stream);
    } catch (const json::exception& error) {
        reject("is not JSON in UTF-8: ", error.what());
    }
    if (!options.is_object()) reject("does not hold an object");
    Settings settings;
    for (const auto& [key, value] : options.items()) {
        const std::optional<std::string> text = text_of(value);
        if (!text)
            reject("has '", key, "', which is no text, number or flag, nor a list or an object of those");
        settings.emplace(key, text.value());
    }
    return settings;
}

}  // namespace backplane::cli
