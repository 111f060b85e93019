#include "json.hpp"

#include <fmt/base.h>
#include <nlohmann/json.hpp>

namespace backplane::cli {
namespace {

using Json = nlohmann::ordered_json;

Json as_json(const Field& field) {
    const auto convert = [&]<typename T>(const T& value) -> Json {
        if constexpr (std::same_as<T, Field::Container>) {
            const bool is_list = value == Field::Container::list;
            Json container = is_list ? Json::array() : Json::object();
            for (const Field& child : field.children) {
                (is_list ? container.emplace_back() : container[child.key]) = as_json(child);
            }
            return container;
        } else {
            return value;
        }
    };
    return std::visit(convert, field.value);
}

}  // namespace

void print_json_field(const Field& root, JsonLayout layout) {
    const int indent = layout == JsonLayout::indented ? 2 : -1;
    // Only ASCII, so that no name can control a terminal. Invalid UTF-8 becomes U+FFFD.
    fmt::print("{}\n", as_json(root).dump(indent, ' ', true, Json::error_handler_t::replace));
}

}  // namespace backplane::cli
