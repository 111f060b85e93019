#include "plugins/json_file.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <set>

#include <nlohmann/json.hpp>

#include <backplane/error.hpp>
#include <backplane/suggestion.hpp>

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

}  // namespace

/// Builds no document, since destroying one allocates, and so ends the process if memory runs out.
class JsonFile::Reader final : public Json::json_sax_t {
public:
    explicit Reader(JsonFile& file) : file_(file) {}

    bool null() override { return depth_ == 1 || take(std::monostate()); }
    bool boolean(bool value) override { return take(value); }
    bool number_integer(std::int64_t value) override { return take(static_cast<double>(value)); }
    bool number_unsigned(std::uint64_t value) override { return take(static_cast<double>(value)); }
    bool number_float(double value, const std::string& /*spelling*/) override { return take(value); }
    bool string(std::string& value) override { return take(value); }
    bool binary(Json::binary_t& /*value*/) override { return take(std::monostate()); }
    bool start_object(std::size_t /*size*/) override { return enter(depth_ == 0 || take(Numbers())); }
    bool start_array(std::size_t /*size*/) override { return enter(take(std::vector<std::string>())); }
    bool end_object() override { return leave(); }
    bool end_array() override { return leave(); }

    bool key(std::string& name) override {
        if (depth_ == 1 && !keys_.insert(name).second)
            file_.reject(concatenate("'", name, "' appears twice"));
        (depth_ == 1 ? key_ : inner_key_) = name;
        return true;
    }

    bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                     const Json::exception& error) override {
        // Drops the library's own error number, and its quotation of bytes that may not be text.
        std::string_view problem = error.what();
        problem.remove_prefix(problem.find("] ") + 2);
        file_.reject(concatenate("it is not valid JSON: ", problem.substr(0, problem.find("; last read"))));
    }

private:
    bool enter(bool goes_on) {
        ++depth_;
        return goes_on;
    }

    bool leave() {
        --depth_;
        return true;
    }

    bool take(const Value& value) {
        if (depth_ == 0) file_.reject("it must hold one JSON object, in braces");
        Value& held = file_.values_[key_];
        auto* texts = std::get_if<std::vector<std::string>>(&held);
        auto* numbers = std::get_if<Numbers>(&held);
        if (depth_ == 1) {
            held = value;
        } else if (texts != nullptr && std::holds_alternative<std::string>(value)) {
            texts->push_back(std::get<std::string>(value));
        } else if (numbers != nullptr && std::holds_alternative<double>(value)) {
            (*numbers)[inner_key_] = std::get<double>(value);
        } else {
            held = std::monostate();
        }
        return true;
    }

    JsonFile& file_;
    std::size_t depth_ = 0;
    std::set<std::string> keys_;
    std::string key_;
    std::string inner_key_;
};

JsonFile::JsonFile(std::string_view role, const std::filesystem::path& path)
    : title_(concatenate(role, " '", path.string(), "'")) {
    Reader reader(*this);
    Json::sax_parse(read_text(path, *this), &reader, Json::input_format_t::json, /*strict=*/true,
                    /*ignore_comments=*/true);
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
        reject(concatenate("'", key, "' is not a known key.", suggestion_for(key, keys), " The keys are ",
                           known, "."));
    }
}

std::string JsonFile::hint_at(std::string_view missing) const {
    for (const auto& [key, value] : values_) {
        if (key == missing || suggestion_for(key, std::array{missing}).empty()) continue;
        return concatenate(" Did you mean that by '", key, "'?");
    }
    return {};
}

void JsonFile::reject(std::string_view problem) const {
    fail(ErrorCode::invalid_argument, title_, ": ", problem);
}

}  // namespace backplane::core
