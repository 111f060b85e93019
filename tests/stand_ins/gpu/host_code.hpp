#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace stand_in {

/// Whether STAND_IN_GPU has this word now.
inline bool is(std::string_view word) {
    const char* words = std::getenv("STAND_IN_GPU");
    return words != nullptr && std::string_view(words).find(word) != std::string_view::npos;
}

/// The stand-in's machine code starts with its size, and goes on as a shared library.
using CodeSize = std::size_t;

struct TemporaryFolder {
    TemporaryFolder() {
        std::string name = std::filesystem::temp_directory_path() / "stand-in-gpu-XXXXXX";
        if (mkdtemp(name.data()) != nullptr) path = name;
    }
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path, ignored);
    }

    std::filesystem::path path;
};

}  // namespace stand_in
