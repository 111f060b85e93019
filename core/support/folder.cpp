#include "support/folder.hpp"

#include <algorithm>
#include <memory>

#include <dirent.h>

namespace backplane::core {

std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder, std::error_code& error) {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
    error.assign(stream ? 0 : errno, std::generic_category());
    if (error == std::errc::not_enough_memory) throw std::bad_alloc();
    std::vector<std::filesystem::path> paths;
    while (const dirent* entry = stream ? readdir(stream.get()) : nullptr) {
        const std::string_view name = entry->d_name;
        if (name != "." && name != "..") paths.push_back(folder / name);
    }
    std::ranges::sort(paths);
    return paths;
}

}  // namespace backplane::core
