#pragma once

#include <memory>

#include <backplane/sdk/host_timer_profiler.hpp>

namespace backplane::core {

/// Times some of the host's own work, from here to the end of the scope, unless an exception ends that.
class Span {
public:
    /// `log` may be null. Unless it is recording, this costs one load: the name is not even put together.
    Span(HostTimerProfiler* log, OperationKind kind, const auto&... name) : log_(log) {
        if (log != nullptr && log->is_recording()) begin(kind, concatenate(name...));
    }
    /// Models are read without a runtime, so every log that `ImportListener` names gets this one.
    explicit Span(std::string import_step) { begin(OperationKind::import, std::move(import_step)); }
    Span(const Span&) = delete;
    Span& operator=(const Span&) = delete;
    ~Span() {
        if (operation_) end();
    }

    /// To add to what is recorded. Null if nothing is.
    [[nodiscard]] OperationProfile* operation() const { return operation_.get(); }

private:
    void begin(OperationKind kind, std::string name);
    void end() noexcept;

    HostTimerProfiler* log_ = nullptr;
    std::unique_ptr<OperationProfile> operation_;
    HostTimerProfiler::Clock::time_point start_;
    int exceptions_ = 0;
};

/// While it lives, `log` is told of every model that the process reads.
class ImportListener {
public:
    explicit ImportListener(HostTimerProfiler& log);
    ImportListener(const ImportListener&) = delete;
    ImportListener& operator=(const ImportListener&) = delete;
    ~ImportListener();

private:
    HostTimerProfiler& log_;
};

}  // namespace backplane::core
