#pragma once

#include <backplane/sdk/kernel.hpp>

#include "common/once.hpp"
#include "tpu/backend.hpp"
#include "tpu/program.hpp"

namespace backplane::tpu {

/// A loaded executable with its weights.
class TpuKernel final : public CustomKernel {
public:
    TpuKernel(std::string name, Backend& backend, Program program, Executable executable,
              const Services& services);

    void execute(const Execution& execution) override;

    [[nodiscard]] std::optional<std::uint64_t> memory_use() const override { return weight_bytes_; }
    [[nodiscard]] KernelInfo info() const override { return program_.describe(name_, &executable_); }
    [[nodiscard]] std::optional<KernelStats> statistics() const override { return runs_.kernel_stats(); }
    [[nodiscard]] std::vector<std::byte> serialize() const override {
        return program_.save(executable_, backend_.kind);
    }

private:
    class Run;
    /// By device, and then by parameter.
    using Arguments = std::vector<std::vector<std::shared_ptr<Array>>>;

    void upload_weights(const Services& services);
    /// Uploads a parameter's bytes to the partitions of one replica.
    void spread(std::size_t parameter, const std::byte* bytes, const std::shared_ptr<const void>& owner,
                std::size_t replica, Uploads& uploads, Arguments& arguments) const;
    /// For profiles. XLA analyses its cost when it is first asked for.
    [[nodiscard]] const OperationProfile& one_launch() const;

    std::string name_;
    Backend& backend_;
    Program program_;
    Executable executable_;
    std::size_t replicas_;
    std::size_t partitions_;
    Tilings tilings_;
    Arguments weights_;               ///< Inputs are null.
    std::uint64_t weight_bytes_ = 0;  ///< On the first device.
    RunStatistics runs_;
    mutable Once describing_launch_;
    mutable OperationProfile one_launch_;
};

}  // namespace backplane::tpu
