#pragma once

#include <backplane/sdk/kernel.hpp>

/// Does nothing but count its calls, by which the benchmark knows that none was skipped. For one thread at a
/// time.
class IdleKernel final : public backplane::CustomKernel {
public:
    void execute(const backplane::Execution& /*execution*/) override { ++runs_; }
    std::unique_ptr<backplane::KernelState> prepare(std::span<const std::int64_t> /*symbols*/,
                                                    const backplane::Services& /*services*/) override {
        return std::make_unique<backplane::KernelState>();
    }
    [[nodiscard]] std::optional<backplane::KernelStats> statistics() const override {
        return backplane::KernelStats{.runs = runs_};
    }

private:
    std::uint64_t runs_ = 0;
};
