#pragma once

#include "common/shared_library.hpp"
#include "gpu_runtime/vendor.hpp"

namespace backplane::level_zero {

/// Ends the name of an architecture whose kernels may use 64-bit floats, which some of Intel's GPUs lack.
inline constexpr std::string_view with_fp64 = "+fp64";

/// Comes before a native binary in `Binary::code`, since Level Zero needs to be told.
using BinarySize = std::uint64_t;

/// Intel's compiler from OpenCL C to native binaries. An architecture is what it takes as a device: a name
/// such as "dg2", or a PCI device id such as "0x56a0".
class Ocloc final : public gpu_runtime::Compiler {
public:
    static WantedLibrary wanted();
    Ocloc();

    [[nodiscard]] std::string plugin() const override { return "level_zero"; }
    [[nodiscard]] std::string vendor() const override { return "Intel"; }
    [[nodiscard]] std::string version() const override { return version_; }
    [[nodiscard]] bool offers_graphs() const override { return false; }
    [[nodiscard]] gpu_runtime::Architecture architecture_named(const std::string& name) const override;
    [[nodiscard]] gpu_runtime::Binary compile(const std::string& source, const std::string& architecture,
                                              std::vector<std::string> flags) const override;

private:
    using Files = std::map<std::string, std::string>;

    /// Gives the files that the command would write. Fails with its own words.
    [[nodiscard]] gpu_runtime::Binary compile_with(const std::string& source, const std::string& architecture,
                                                   const std::string& options) const;
    [[nodiscard]] Files invoke(const std::vector<std::string>& words, const std::string& source) const;

    int (*invoke_)(unsigned, const char**, std::uint32_t sources, const char**, const std::uint64_t*,
                   const char** names, std::uint32_t headers, const char**, const std::uint64_t*,
                   const char**, std::uint32_t* outputs, char***, std::uint64_t**, char***) = nullptr;
    int (*free_)(std::uint32_t*, char***, std::uint64_t**, char***) = nullptr;
    std::string version_;
};

}  // namespace backplane::level_zero
