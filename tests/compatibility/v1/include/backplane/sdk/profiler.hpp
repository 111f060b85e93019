#pragma once

#include <string_view>

#include <backplane/records.hpp>

namespace backplane {

/// Measures a device's work in named sessions, which may overlap. Any thread may call any method.
class HardwareProfiler {
public:
    virtual ~HardwareProfiler() = default;

    /// Starting a stopped session resumes it.
    virtual void start(std::string_view session) = 0;
    virtual void stop(std::string_view session) = 0;
    [[nodiscard]] virtual ProfileSummary summary(std::string_view session) const = 0;
    /// Stops and forgets every session.
    virtual void reset() = 0;

    /// When the session's calls were. It must not grow without bound.
    [[nodiscard]] virtual Timeline timeline(std::string_view /*session*/) const { return {}; }
    /// Lets go of a stopped session.
    virtual void forget(std::string_view /*session*/) {}
};

}  // namespace backplane
