#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <backplane/sdk/services.hpp>

#include "cpu/processor.hpp"

namespace llvm::orc {
class LLJIT;
}

namespace backplane::cpu {

using NativeFunction = void (*)(void* const* buffers, const std::int64_t* scalars);

using ObjectFile = std::string;

/// One for each module from `print_llvm`.
std::vector<ObjectFile> compile_modules(std::span<const std::string> modules,
                                        const InstructionSet& instruction_set, int level,
                                        const Services& services);

/// Object files, loaded into this process for as long as this lives.
class NativeCode {
public:
    explicit NativeCode(std::span<const ObjectFile> objects);
    ~NativeCode();

    [[nodiscard]] NativeFunction function(std::size_t module) const { return functions_[module]; }

private:
    std::unique_ptr<llvm::orc::LLJIT> jit_;
    std::vector<NativeFunction> functions_;
};

}  // namespace backplane::cpu
