#pragma once

#include "common/shared_library.hpp"
#include "cuda/functions.hpp"
#include "gpu_runtime/multiplier.hpp"

namespace backplane::cuda {

/// NVIDIA's library of matrix products.
class CublasLt : public CublasFunctions {
public:
    static constexpr std::string_view name = "cuBLASLt";

    static WantedLibrary wanted();
    /// Fails with `ErrorCode::unavailable`.
    CublasLt();

    [[nodiscard]] std::string version() const;
    /// For the current device. Null if it does not start, as on a driver that is too old for it.
    [[nodiscard]] std::unique_ptr<gpu_runtime::Multiplier> open() const;
    void check(Result result) const;

private:
    Size (*version_)() = nullptr;
    const char* (*text_of_)(Result) = nullptr;
};

}  // namespace backplane::cuda
