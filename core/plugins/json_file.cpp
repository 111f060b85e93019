#include "plugins/json_file.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <set>

#include <nlohmann/json.hpp>

#include <backplane/error.hpp>

namespace backplane::core {
namespace {

using Json = nlohmann::json;

std::string read_text(const std::filesystem::path& path, const JsonFile& file) {
    constexpr std::uintmax_t largest = 1U << 20U;
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path, error);
    if (error) file.reject("it cannot be read: " + error.message());
    if (size > largest) file.reject("it is larger than 1 MiB, so it is probably another kind of file");

    std::string text(size, '\0');
    if (!std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text))) {
        file.reject("it cannot be read: " + std::generic_category().message(errno));
    }
    if (text.find('\0') != std::string::npos) file.reject("it is binary or UTF-16. Save it as UTF-8.");
    return text;
}

Json parse(const std::string& text, const JsonFile& file) {
    std::set<std::string> keys;
    const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
        if (depth == 1 && event == Json::parse_event_t::key &&
            !keys.insert(parsed.get<std::string>()).second) {
            file.reject(concatenate("'", parsed.get<std::string>(), "' appears twice"));
        }
        return true;
    };
    try {
        return Json::parse(text, check, /*allow_exceptions=*/true, /*ignore_comments=*/true);
    } catch (const Json::exception& error) {
        // Drops the library's own error number, and its quotation of bytes that may not be text.
        std::string_view problem = error.what();
        problem.remove_prefix(problem.find("] ") + 2);
        file.reject(concatenate("it is not valid JSON: ", problem.substr(0, problem.find("; last read"))));
    }
}

}  // namespace

JsonFile::JsonFile(std::string_view role, const std::filesystem::path& path)
    : title_(concatenate(role, " '", path.string(), "'")) {
    const Json document = parse(read_text(path, *this), *this);
    if (!document.is_object()) reject("it must hold one JSON object, in braces");
    for (const auto& [key, value] : document.items()) {
        if (value.is_string()) {
            values_[key] = value.get<std::string>();
        } else if (value.is_array() && std::ranges::all_of(value, &Json::is_string)) {
            values_[key] = value.get<std::vector<std::string>>();
        } else if (value.is_boolean()) {
            values_[key] = value.get<bool>();
        } else if (value.is_number()) {
            values_[key] = value.get<double>();
        } else if (value.is_object() && std::ranges::all_of(value, &Json::is_number)) {
            values_[key] = value.get<Numbers>();
        } else if (!value.is_null()) {
            values_[key] = std::monostate();
        }
    }
}

template <typename T>
std::optional<T> JsonFile::get(std::string_view key, std::string_view expected) const {
    const auto found = values_.find(key);
    if (found == values_.end()) return std::nullopt;
    if (const T* value = std::get_if<T>(&found->second)) return *value;
    reject(concatenate("'", key, "' must be ", expected));
}

std::string JsonFile::text(std::string_view key) const {
    return get<std::string>(key, "a string").value_or("");
}

std::vector<std::string> JsonFile::texts(std::string_view key) const {
    return get<std::vector<std::string>>(key, R"(a list of strings, such as ["a", "b"])")
        .value_or(std::vector<std::string>());
}

std::optional<bool> JsonFile::flag(std::string_view key) const {
    return get<bool>(key, "true or false");
}

std::optional<double> JsonFile::number(std::string_view key) const {
    return get<double>(key, "a number");
}

JsonFile::Numbers JsonFile::numbers(std::string_view key) const {
    return get<Numbers>(key, R"(an object of numbers, such as {"a": 1})").value_or(Numbers());
}

void JsonFile::expect_only(std::span<const std::string_view> keys) const {
    for (const auto& [key, value] : values_) {
        if (std::ranges::find(keys, key) != keys.end()) continue;
        std::string known;
        for (const std::string_view name : keys) known += concatenate(known.empty() ? "" : ", ", name);
        reject(concatenate("'", key, "' is not a known key. The keys are ", known, "."));
    }
}

void JsonFile::reject(std::string_view problem) const {
    fail(ErrorCode::invalid_argument, title_, ": ", problem);
}

}  // namespace backplane::core
