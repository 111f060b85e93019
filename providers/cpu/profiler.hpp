#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include <backplane/sdk/profiler.hpp>

namespace backplane::cpu {

/// Adds up the times of kernels' steps, as the host's clock sees them.
class StepProfiler final : public HardwareProfiler {
public:
    void start(std::string_view session) override;
    void stop(std::string_view session) override;
    [[nodiscard]] ProfileSummary summary(std::string_view session) const override;
    void reset() override;

    [[nodiscard]] bool is_recording() const { return running_.load(std::memory_order_relaxed) > 0; }
    void record(const KernelStep& step, double milliseconds);

private:
    struct Session {
        bool running = false;
        std::map<std::string, OperationProfile> steps;
    };

    void require_session(std::string_view session) const;

    mutable std::mutex mutex_;
    std::map<std::string, Session, std::less<>> sessions_;
    std::atomic<int> running_ = 0;
};

}  // namespace backplane::cpu
