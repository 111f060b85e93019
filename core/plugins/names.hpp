#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace backplane::core {

/// The items between separators, without surrounding blanks. Empty ones are dropped.
inline std::vector<std::string> split_items(std::string_view list, char separator) {
    std::vector<std::string> items;
    for (std::size_t start = 0; start < list.size();) {
        const std::size_t end = std::min(list.find(separator, start), list.size());
        const std::string_view item = list.substr(start, end - start);
        if (const std::size_t first = item.find_first_not_of(" \t\r\n"); first != std::string_view::npos) {
            items.emplace_back(item.substr(first, item.find_last_not_of(" \t\r\n") + 1 - first));
        }
        start = end + 1;
    }
    return items;
}

/// A name can then never be taken for a device's index, a list or a path.
inline bool is_plugin_name(std::string_view name) {
    return !name.empty() &&
           name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos &&
           name.front() >= 'a' && name != "auto";
}

/// Of a device's id, or of any name of the form NAME or NAME:INDEX.
inline std::string plugin_part(std::string_view name) {
    return std::string(name.substr(0, name.find(':')));
}

/// Names of plugins, devices and log levels are ASCII, and their case does not matter.
inline std::string lower_case(std::string_view name) {
    std::string lowered(name);
    for (char& letter : lowered) {
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    }
    return lowered;
}

}  // namespace backplane::core
