#include "plugins/library.hpp"

#include <cstring>
#include <fstream>

#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>
#include <dlfcn.h>
#include <link.h>

namespace backplane::core {
namespace {

namespace dll = boost::dll;

constexpr const char* entry_name = "backplane_plugin_negotiate";

/// The dynamic loader maps a truncated library without complaint, and then dies of a bus error.
/// Linkers put the section headers last, so their end is the file's.
bool is_truncated(const std::filesystem::path& path) {
    ElfW(Ehdr) header{};
    std::ifstream file(path, std::ios::binary);
    file.read(static_cast<char*>(static_cast<void*>(&header)), sizeof(header));
    const bool is_native =
        std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ehsize == sizeof(header);
    return is_native &&
           std::filesystem::file_size(path) < header.e_shoff + (header.e_shnum * sizeof(ElfW(Shdr)));
}

/// The loader may know this library by a relative path, which is only right until the working
/// directory changes.
const std::filesystem::path folder_at_load = [] {
    std::error_code error;
    const std::filesystem::path file = dll::symbol_location(is_truncated, error);
    return error ? std::filesystem::path() : std::filesystem::canonical(file, error).parent_path();
}();

}  // namespace

Negotiate load_plugin_library(const std::filesystem::path& path) {
    const std::string title = concatenate("its library '", path.string(), "'");
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error)) {
        fail(ErrorCode::unavailable, title, " was not found. Install the plugin again.");
    }
    if (is_truncated(path)) fail(ErrorCode::unavailable, title, " is truncated. Install the plugin again.");

    const auto stay_loaded = static_cast<dll::load_mode::type>(RTLD_NODELETE);
    const dll::shared_library library(path, error,
                                      dll::load_mode::rtld_now | dll::load_mode::rtld_local | stay_loaded);
    if (!library.is_loaded()) {
        const char* cause = dlerror();
        fail(ErrorCode::unavailable, title,
             " cannot be loaded: ", cause != nullptr ? cause : error.message());
    }
    if (!library.has(entry_name)) {
        fail(ErrorCode::unavailable, title, " is not a Backplane plugin: it does not export ", entry_name);
    }
    return &library.get<std::remove_pointer_t<Negotiate>>(entry_name);
}

std::filesystem::path own_folder() {
    return folder_at_load;
}

}  // namespace backplane::core
