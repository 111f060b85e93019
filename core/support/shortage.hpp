#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>
#include <system_error>

namespace backplane::core {

/// Such a shortage passes, so it must not be kept as a plugin's fault. `dlopen` tells it only in words.
inline bool is_short_of_descriptors(const std::exception& error) {
    return std::ranges::any_of(std::array{EMFILE, ENFILE}, [&](int code) {
        return std::string_view(error.what()).find(std::generic_category().message(code)) !=
               std::string_view::npos;
    });
}

}  // namespace backplane::core
