#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

namespace backplane::core {

/// A JSON value as its text. The library's own lists and objects allocate when they are destroyed, which
/// would end a process that has run out of memory, so it only spells the scalars.
class Json {
public:
    using Member = std::pair<std::string_view, Json>;

    Json(const auto& scalar)  // NOLINT(google-explicit-constructor)
        : text_(nlohmann::json(scalar).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace)) {}

    static Json list(std::initializer_list<Json> items = {}) {
        Json json('[', ']');
        for (const Json& item : items) json.add(item);
        return json;
    }
    static Json object(std::initializer_list<Member> members = {}) {
        Json json('{', '}');
        for (const auto& [key, value] : members) json.add(key, value);
        return json;
    }

    /// To a list.
    void add(const Json& item) { append(item.text_); }
    /// To an object.
    void add(std::string_view key, const Json& value) { append(Json(key).text_ + ':' + value.text_); }

    [[nodiscard]] const std::string& text() const { return text_; }

private:
    Json(char opening, char closing) : text_{opening, closing} {}

    void append(const std::string& entry) {
        text_.insert(text_.size() - 1, text_.size() > 2 ? ',' + entry : entry);
    }

    std::string text_;
};

}  // namespace backplane::core
