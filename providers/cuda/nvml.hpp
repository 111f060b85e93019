#pragma once

#include <backplane/records.hpp>

#include "common/shared_library.hpp"
#include "cuda/functions.hpp"

namespace backplane::cuda {

/// The driver names one such as "NVIDIA A100-SXM4-40GB MIG 1g.5gb".
inline bool is_mig_instance(const HardwareDevice& device) {
    return device.name.find(" MIG ") != std::string::npos;
}

/// NVIDIA's management library. It leaves out what it cannot tell.
class Nvml : NvmlFunctions {
public:
    static constexpr std::string_view name = "NVML";

    static WantedLibrary wanted();
    /// Fails with `ErrorCode::unavailable`.
    Nvml();
    Nvml(const Nvml&) = delete;
    Nvml& operator=(const Nvml&) = delete;
    ~Nvml() { shut_down(); }

    [[nodiscard]] std::string version() const;
    /// Unlike the driver, it tells the free memory without taking some for a context.
    void add_details(HardwareDevice& device) const;
    [[nodiscard]] Telemetry telemetry(const HardwareDevice& device) const;

private:
    /// By UUID, since its indices ignore CUDA_VISIBLE_DEVICES. Null if it knows no such device.
    [[nodiscard]] Handle find(const HardwareDevice& device) const;
    void check(Result result) const;

    const char* (*text_of_)(Result) = nullptr;
};

}  // namespace backplane::cuda
