#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

namespace backplane {

namespace detail {

/// The fewest letters to add, drop, change or swap with a neighbour. Case, and - for _, count for nothing.
inline std::size_t edit_distance(std::string_view from, std::string_view to) {
    const auto plain = [](char letter) {
        if (letter == '-') return int{'_'};
        return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
    };
    const auto match = [&](std::size_t i, std::size_t j) { return plain(from[i]) == plain(to[j]); };
    std::array<std::vector<std::size_t>, 3> rows;
    rows.fill(std::vector<std::size_t>(to.size() + 1));
    auto& [older, old, row] = rows;
    std::iota(row.begin(), row.end(), 0);
    for (std::size_t i = 0; i < from.size(); ++i) {
        std::ranges::rotate(rows, rows.begin() + 1);
        row[0] = i + 1;
        for (std::size_t j = 0; j < to.size(); ++j) {
            row[j + 1] = std::min({row[j] + 1, old[j + 1] + 1, old[j] + (match(i, j) ? 0 : 1)});
            if (i > 0 && j > 0 && match(i, j - 1) && match(i - 1, j))
                row[j + 1] = std::min(row[j + 1], older[j - 1] + 1);
        }
    }
    return row.back();
}

}  // namespace detail

/// " Did you mean 'NAME'?" for the nearest of the `known` names, if `given` could be a misspelling of it.
/// Otherwise empty.
template <typename Names>
std::string suggestion_for(std::string_view given, const Names& known) {
    constexpr std::size_t longest_typed_name = 100;
    if (given.size() > longest_typed_name) return {};
    std::string suggestion;
    std::size_t least = std::min<std::size_t>(given.size() / 3, 3) + 1;
    for (const auto& item : known) {
        const std::string_view name = item;
        if (name.size() >= given.size() + least) continue;
        if (const std::size_t distance = detail::edit_distance(given, name); distance < least) {
            least = distance;
            suggestion = " Did you mean '" + std::string(name) + "'?";
        }
    }
    return suggestion;
}

}  // namespace backplane
