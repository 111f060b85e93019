#include "cpu/profiler.hpp"

#include <algorithm>
#include <utility>

namespace backplane::cpu {

void StepProfiler::require_session(std::string_view session) const {
    if (!sessions_.contains(session))
        fail(ErrorCode::not_found, "no profiling session '", session, "' was started");
}

void StepProfiler::start(std::string_view session) {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(sessions_[std::string(session)].running, true)) ++running_;
}

void StepProfiler::stop(std::string_view session) {
    const std::scoped_lock lock(mutex_);
    require_session(session);
    if (std::exchange(sessions_.find(session)->second.running, false)) --running_;
}

ProfileSummary StepProfiler::summary(std::string_view session) const {
    const std::scoped_lock lock(mutex_);
    require_session(session);
    ProfileSummary summary;
    summary.session = session;
    for (const auto& [name, step] : sessions_.find(session)->second.steps) {
        summary.total_ms += step.total_ms;
        summary.operations.push_back(step);
    }
    std::ranges::stable_sort(summary.operations, std::greater(), &OperationProfile::total_ms);
    return summary;
}

void StepProfiler::reset() {
    const std::scoped_lock lock(mutex_);
    sessions_.clear();
    running_ = 0;
}

void StepProfiler::record(const KernelStep& step, double milliseconds) {
    const std::scoped_lock lock(mutex_);
    for (auto& [name, session] : sessions_) {
        if (!session.running) continue;
        OperationProfile& profile = session.steps[step.name];
        if (profile.calls++ == 0) {
            profile.name = step.name;
            profile.nodes = step.nodes;
        }
        profile.total_ms += milliseconds;
    }
}

}  // namespace backplane::cpu
