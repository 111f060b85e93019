#pragma once

#include <filesystem>
#include <string_view>

#include <backplane/graph/weight.hpp>

namespace backplane::core {

/// Maps a whole file for reading. `role` says what it is in messages, such as "model".
Weight map_file(const std::filesystem::path& file, std::string_view role);

/// Some of the bytes of `whole`, which stays alive. If it is mapped, `release_pages` gives back the
/// pages that lie wholly inside the part.
Weight part_of(const Weight& whole, std::span<const std::byte> part);

inline std::string_view as_text(std::span<const std::byte> bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace backplane::core
