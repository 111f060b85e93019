#include "options_file.hpp"

#include <cerrno>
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

template <typename... Parts>
[[noreturn]] void reject(const std::filesystem::path& file, const Parts&... problem) {
    fail(ErrorCode::invalid_argument, "the options file '", file.string(), "' ", problem...);
}

/// It may be a pipe, whose size is not known.
std::string read_text(const std::filesystem::path& file) {
    constexpr std::size_t largest = 1U << 20U;
    std::string text(largest + 1, '\0');
    std::ifstream stream(file, std::ios::binary);
    if (!stream || stream.read(text.data(), std::ssize(text)).bad())
        reject(file, "cannot be read: ", std::generic_category().message(errno));
    text.resize(stream.gcount());
    if (text.find('\0') != std::string::npos) reject(file, "is binary or UTF-16. Save it as UTF-8");
    if (text.size() > largest) reject(file, "is larger than 1 MiB, so it is probably another kind of file");
    return text;
}

json read_json(const std::filesystem::path& file) try {
    return json::parse(read_text(file), nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
} catch (const json::exception& error) {
    std::string_view problem = error.what();
    problem.remove_prefix(problem.find("] ") + 2);  // The library's own error number.
    reject(file, "is not JSON in UTF-8: ", problem);
}

}  // namespace

Settings read_options_file(const std::filesystem::path& file) {
    const json options = read_json(file);
    if (!options.is_object()) reject(file, "does not hold an object");
    Settings settings;
    for (const auto& [key, value] : options.items()) {
        const std::optional<std::string> text = text_of(value);
        if (!text)
            reject(file, "has '", key,
                   "', which is no text, number or flag, nor a list or an object of those");
        settings.emplace(key, text.value());
    }
    return settings;
}

}  // namespace backplane::cli
