#pragma once

#include "vulkan/compiler.hpp"
#include "vulkan/instance.hpp"

namespace backplane::vulkan {

/// The libraries and the instance, which every opened device keeps alive.
struct Driver {
    SharedLibrary loader{wanted_loader()};
    /// Before the instance loads the drivers: one of them could bring a C++ runtime that is too old for
    /// shaderc.
    ShaderCompiler compiler;
    Instance instance{loader};
};

}  // namespace backplane::vulkan
