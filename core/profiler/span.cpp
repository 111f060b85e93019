#include "profiler/span.hpp"

#include <backplane/boundary.hpp>

namespace backplane::core {
namespace {

struct Listeners {
    std::mutex mutex;
    std::vector<HostTimerProfiler*> logs;
};

Listeners& listeners() {
    static Listeners& all = *new Listeners();  // Outlives the static objects of callers.
    return all;
}

}  // namespace

void Span::begin(OperationKind kind, std::string name) {
    operation_ = std::make_unique<OperationProfile>(OperationProfile{.name = std::move(name), .kind = kind});
    exceptions_ = std::uncaught_exceptions();
    start_ = HostTimerProfiler::Clock::now();
}

void Span::end() noexcept {
    if (std::uncaught_exceptions() > exceptions_) return;
    operation_->total_ms =
        std::chrono::duration<double, std::milli>(HostTimerProfiler::Clock::now() - start_).count();
    // Work that has succeeded must not fail because there is no memory to record it.
    guarded(nullptr, [&] {
        if (log_ != nullptr) return log_->record(*operation_, start_);
        const std::scoped_lock lock(listeners().mutex);
        for (HostTimerProfiler* log : listeners().logs) log->record(*operation_, start_);
    });
}

ImportListener::ImportListener(HostTimerProfiler& log) : log_(log) {
    const std::scoped_lock lock(listeners().mutex);
    listeners().logs.push_back(&log);
}

ImportListener::~ImportListener() {
    const std::scoped_lock lock(listeners().mutex);
    std::erase(listeners().logs, &log_);
}

}  // namespace backplane::core
