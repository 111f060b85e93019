#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace backplane::cpu_runtime {

using ObjectFile = std::string;

/// A program's functions, ready to be called. Any thread may call them, also at the same time.
class LoadedCode {
public:
    virtual ~LoadedCode() = default;

    /// `buffers` are the host's addresses of the device's memory.
    virtual void call(std::size_t function, std::span<void* const> buffers,
                      std::span<const std::int64_t> scalars) const = 0;
};

using CodeLoader = std::function<std::unique_ptr<const LoadedCode>(std::span<const ObjectFile>)>;

}  // namespace backplane::cpu_runtime
