#pragma once

#include <vector>

#include <shaderc/shaderc.h>

#include "common/shared_library.hpp"

namespace backplane::vulkan {

WantedLibrary wanted_compiler();

using SpirV = std::vector<std::uint32_t>;

/// shaderc, which is opened at run time. Any thread may use it.
class ShaderCompiler {
public:
    /// Fails with `ErrorCode::unavailable` if there is none.
    ShaderCompiler();

    [[nodiscard]] std::string version() const;
    /// See glsl.hpp for `by_address`.
    [[nodiscard]] SpirV compile(const std::string& source, bool by_address) const;

private:
    template <typename Function>
    Function* find(const char* name) const {
        Function* function = nullptr;
        library_.find(function, name);
        return function;
    }

    SharedLibrary library_;
};

}  // namespace backplane::vulkan
