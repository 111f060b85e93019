#pragma once

#include <backplane/sdk/kernel.hpp>

namespace backplane {

/// A kernel that can be described and saved, but not run.
class KernelForFile : public CustomKernel {
public:
    KernelForFile(KernelInfo info, std::vector<std::byte> bytes)
        : info_(std::move(info)), bytes_(std::move(bytes)) {}

    void execute(const Execution& /*execution*/) override {
        fail(ErrorCode::unsupported, "a kernel for a target can only be saved");
    }
    [[nodiscard]] KernelInfo info() const override { return info_; }
    [[nodiscard]] std::vector<std::byte> serialize() const override { return bytes_; }

private:
    KernelInfo info_;
    std::vector<std::byte> bytes_;
};

}  // namespace backplane
