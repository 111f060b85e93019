#pragma once

#include <backplane/backplane.h>
#include <backplane/boundary.hpp>

#include "runtime/variant_cache.hpp"

namespace backplane::core {

/// The terms of one long call, watched by the caller's monitor.
class WatchedTerms {
public:
    WatchedTerms(CompileTerms::Mode mode, Executor executor, const bp_monitor* watcher) {
        const bp_monitor monitor = read_sized(watcher);
        cancellation_ = {sizeof(bp_cancellation), monitor.context, monitor.is_cancelled};
        progress_ = {sizeof(bp_progress), monitor.context, monitor.progress};
        const Services services{executor,
                                Cancellation(monitor.is_cancelled != nullptr ? &cancellation_ : nullptr),
                                ProgressReporter(monitor.progress != nullptr ? &progress_ : nullptr)};
        terms_ = {mode, services, {}};
        if (monitor.progress != nullptr) terms_.progress = std::bind_front(monitor.progress, monitor.context);
    }
    WatchedTerms(const WatchedTerms&) = delete;
    WatchedTerms& operator=(const WatchedTerms&) = delete;

    [[nodiscard]] const CompileTerms& get() const { return terms_; }

private:
    bp_cancellation cancellation_{};
    bp_progress progress_{};
    CompileTerms terms_;
};

}  // namespace backplane::core
