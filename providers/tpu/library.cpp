#include "tpu/library.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <mutex>

#include "common/shared_library.hpp"
#include "common/sysfs.hpp"

namespace backplane::tpu {
namespace {

namespace fs = std::filesystem;

constexpr const char* library_variable = "BACKPLANE_PJRT_LIBRARY";

std::string variable(const char* name) {
    const char* value = secure_getenv(name);
    return value != nullptr ? value : "";
}

/// Google ships it as a Python package.
std::string find_libtpu() {
    if (std::string named = variable("TPU_LIBRARY_PATH"); !named.empty()) return named;
    const std::string home = variable("HOME");
    for (const fs::path prefix : {variable("VIRTUAL_ENV"), variable("CONDA_PREFIX"),
                                  home.empty() ? "" : home + "/.local", std::string("/usr/local")}) {
        for (const fs::path& python :
             prefix.is_absolute() ? entries_of(prefix / "lib") : std::vector<fs::path>()) {
            for (const char* packages : {"site-packages", "dist-packages"}) {
                const fs::path file = python / packages / "libtpu/libtpu.so";
                if (std::error_code ignored; fs::exists(file, ignored)) return file;
            }
        }
    }
    return "libtpu.so";
}

WantedLibrary wanted_library() {
    return {"a PJRT library", library_variable, {find_libtpu()}, "Install libtpu"};
}

/// Where it finds no TPU, libtpu asks a cloud's metadata server for one. The plugin cannot switch that off
/// itself, since changing the environment is not safe while the host's threads run.
void expect_safe_to_load(bool is_named, bool only_compiles) {
    if (has_tpu()) return;
    if (!is_named && !only_compiles)
        fail(ErrorCode::unavailable,
             "this machine has no TPU. To use another PJRT library, give its path in ", library_variable,
             '.');
    if (variable("TPU_SKIP_MDS_QUERY") != "1")
        fail(ErrorCode::unavailable,
             "this machine has no TPU, so libtpu would contact a cloud's metadata server. Set "
             "TPU_SKIP_MDS_QUERY=1.");
}

void expect_safe_library(bool only_compiles) {
    const std::string named = variable(library_variable);
    if (named.empty() || fs::path(named).filename().string().starts_with("libtpu"))
        expect_safe_to_load(!named.empty(), only_compiles);
}

}  // namespace

bool has_tpu(const fs::path& pci_devices) {
    constexpr unsigned google = 0x1ae0;
    // Its network cards have the same vendor.
    constexpr std::array tpus{0x27U, 0x56U, 0x5eU, 0x62U, 0x63U, 0x6fU, 0x76U};
    const auto hexadecimal_in = [](const fs::path& file) {
        unsigned number = 0;
        std::ifstream(file) >> std::hex >> number;
        return number;
    };
    return std::ranges::any_of(entries_of(pci_devices), [&](const fs::path& device) {
        return hexadecimal_in(device / "vendor") == google &&
               std::ranges::count(tpus, hexadecimal_in(device / "device")) != 0;
    });
}

const Api& open_library(bool only_compiles) {
    expect_safe_library(only_compiles);
    const SharedLibrary library(wanted_library());
    const PJRT_Api* (*get_table)() = nullptr;
    library.find(get_table, "GetPjrtApi");

    static std::mutex mutex;
    static auto& initialised =
        *new std::map<const PJRT_Api*, Api>;  // Objects of the host may outlast static ones.
    const std::scoped_lock lock(mutex);
    const PJRT_Api* table = get_table();
    if (table == nullptr) fail(ErrorCode::unavailable, "the PJRT library gave no table of functions");
    return initialised.try_emplace(table, *table).first->second;
}

Lookup look_for_library() {
    try {
        expect_safe_library(false);
    } catch (const Error& error) {
        return {"a TPU", {pci_folder}, {}, error.what()};
    }
    return look_for(wanted_library());
}

}  // namespace backplane::tpu
