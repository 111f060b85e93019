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

/// Machine code for modules from `print_llvm`, loaded into this process for as long as the object lives.
class NativeCode {
public:
    NativeCode(std::span<const std::string> modules, const InstructionSet& instruction_set, int level,
               const Services& services);
    ~NativeCode();

    [[nodiscard]] NativeFunction function(std::size_t module) const { return functions_[module]; }
    [[nodiscard]] std::uint64_t object_bytes() const { return object_bytes_; }

private:
    std::unique_ptr<llvm::orc::LLJIT> jit_;
    std::vector<NativeFunction> functions_;
    std::uint64_t object_bytes_ = 0;
};

}  // namespace backplane::cpu
